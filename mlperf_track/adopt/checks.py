"""The lines of `doctor`'s report."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from mlperf_track.report.text import escape_markdown, json_text, markdown_header, markdown_row, one_line


@dataclass(frozen=True)
class Check:
    topic: str
    name: str
    finding: str
    remedy: str = ""  # empty where all is well


@dataclass(frozen=True)
class Outcome:
    """One line of the self-check."""

    device: str
    name: str
    status: str  # pass, fail or skip
    detail: str

    @property
    def line(self) -> str:
        return one_line(f"{self.status}  {self.device:4}  {self.name:18}  {self.detail}")


def render_outcomes(outcomes: Sequence[Outcome], output_format: str) -> str:
    """For the terminal only the totals, since each line was shown as it came."""
    if output_format == "json":
        return json_text({"results": [asdict(outcome) for outcome in outcomes]})
    if output_format == "markdown":
        return _markdown(["Device", "Name", "Status", "Detail"], outcomes)
    counts = Counter(outcome.status for outcome in outcomes)
    return f"{counts['pass']} passed, {counts['fail']} failed, {counts['skip']} skipped."


def _markdown(titles: Sequence[str], entries: Sequence[Check | Outcome]) -> str:
    rows = (markdown_row(map(escape_markdown, asdict(entry).values())) for entry in entries)
    return "\n".join([markdown_header(titles), *rows])


def render_checks(checks: Sequence[Check], output_format: str) -> str:
    if output_format == "json":
        return json_text({"checks": [asdict(check) for check in checks]})
    if output_format == "markdown":
        return _markdown(["Topic", "Name", "Finding", "Remedy"], checks)
    # Unlike a table, plain lines never wrap a command that is there to be copied.
    width = max(len(check.name) for check in checks)
    lines = []
    for topic, group in itertools.groupby(checks, key=lambda check: check.topic):
        lines.append(topic)
        for check in group:
            lines.append(f"  {'!' if check.remedy else ' '} {check.name:{width}}  {one_line(check.finding)}")
            lines += [f"    {'':{width}}  → {one_line(check.remedy)}"] if check.remedy else []
    return "\n".join(lines)
