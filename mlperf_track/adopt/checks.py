"""The lines of `doctor`'s report."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from mlperf_track.report.text import escape_markdown, json_text, markdown_header, markdown_row, one_line


@dataclass(frozen=True)
class Check:
    topic: str
    name: str
    finding: str
    remedy: str = ""  # empty where all is well


def render_checks(checks: Sequence[Check], output_format: str) -> str:
    if output_format == "json":
        return json_text({"checks": [asdict(check) for check in checks]})
    if output_format == "markdown":
        rows = (markdown_row(map(escape_markdown, asdict(check).values())) for check in checks)
        return "\n".join([markdown_header(["Topic", "Name", "Finding", "Remedy"]), *rows])
    # Unlike a table, plain lines never wrap a command that is there to be copied.
    width = max(len(check.name) for check in checks)
    lines = []
    for topic, group in itertools.groupby(checks, key=lambda check: check.topic):
        lines.append(topic)
        for check in group:
            lines.append(f"  {'!' if check.remedy else ' '} {check.name:{width}}  {one_line(check.finding)}")
            lines += [f"    {'':{width}}  → {one_line(check.remedy)}"] if check.remedy else []
    return "\n".join(lines)
