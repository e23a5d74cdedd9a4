"""The report of `run`, and the parts of it that `show` shares."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from mlperf_track.model.benchmarks import State, StoredResult
from mlperf_track.model.failure_text import FailureText
from mlperf_track.model.units import format_value
from mlperf_track.report.terminal import terminal_line, to_terminal
from mlperf_track.report.text import counted, escape_markdown, json_text, markdown_header, markdown_row, one_line

TITLES = ("Commit", "Benchmark", "Result")
MAX_ROWS = 200  # more is for `detect`, the site or JSON
NOTABLE_MEAN = 1.2  # times the median


def render_run(results: Sequence[StoredResult], new: int, output_format: str, *, once: bool = False) -> str:
    if output_format == "json":
        return json_text({"results": list(map(result_json, results)), "new": new})
    with_outcome = [
        result for result in results if result.measurement.state is not State.SKIPPED and not _is_short(result)
    ]
    shown = with_outcome[-MAX_ROWS:]
    hidden = len(with_outcome) - len(shown)
    notes = [f"{counted(hidden, 'earlier row')} not shown."] if hidden else []
    if short := sum(map(_is_short, results)):
        notes.append(f"{short:,} not shown: too short to judge from one call.")
    notes += [*skip_notes(results), _tried_once(results) if once else _summary(results, new)]
    if output_format == "markdown":
        lines = [markdown_header(TITLES), *(markdown_row(map(escape_markdown, row)) for row in _rows(shown))]
        return "\n\n".join(["\n".join(lines), *map(escape_markdown, notes)])
    details = failure_details(shown) if once else ()
    return to_terminal(results_table(shown) if shown else "", *details, "", *map(one_line, notes)).strip("\n")


def results_table(results: Sequence[StoredResult], *, with_commit: bool = True) -> Table:
    first = 0 if with_commit else 1
    table = Table(box=None, pad_edge=False)
    for title in TITLES[first:]:
        table.add_column(title, overflow="fold")
    for row in _rows([result for result in results if result.measurement.state is not State.SKIPPED]):
        table.add_row(*(Text(one_line(cell)) for cell in row[first:]))
    return table


def skip_notes(results: Sequence[StoredResult]) -> list[str]:
    skips = Counter(each.measurement.reason for each in results if each.measurement.state is State.SKIPPED)
    return [f"{count:,} skipped: {reason}" for reason, count in skips.most_common()]


def failure_details(results: Sequence[StoredResult]) -> Iterator[RenderableType]:
    """Each traceback and output once, however many cases share it."""
    cases = defaultdict(list)
    for result in results:
        if result.measurement.state is State.FAILED and "\n" in result.measurement.reason:
            cases[result.measurement.reason].append(result.measurement.case.label)
    for reason, (first, *others) in cases.items():
        heading = f"{first} and {len(others):,} more failed" if others else f"{first} failed"
        yield from ("", terminal_line(heading, style="bold red"))
        yield from (terminal_line(line, indent=2) for line in reason.splitlines()[1:])


def result_json(result: StoredResult) -> dict[str, Any]:
    measurement = result.measurement
    failure = FailureText.parse(measurement.reason)
    return {
        "benchmark": measurement.case.label,
        "commit": result.commit.hash,
        "environment": result.env_name,
        "state": measurement.state.name.lower(),
        "value": measurement.value,
        "mean": measurement.mean,
        "unit": result.unit,
        "reason": measurement.reason,
        "traceback": failure.traceback,
        "output": failure.output,
    }


def _failures(results: Sequence[StoredResult]) -> int:
    return sum(result.measurement.state is State.FAILED for result in results)


def _tried_once(results: Sequence[StoredResult]) -> str:
    tried = f"Tried {counted(len(results), 'case')} once, and {_failures(results) or 'none'} failed."
    return f"{tried} Timings are of a first call. Nothing was stored."


def _is_short(result: StoredResult) -> bool:
    return result.measurement.value is not None and result.measurement.value < result.shortest


def _summary(results: Sequence[StoredResult], new: int) -> str:
    commits = counted(len({result.commit.hash for result in results}), "commit")
    summary = f"{counted(len(results), 'result')} at {commits}, {new:,} of them new."
    if failed := _failures(results):
        return f"{summary} {failed:,} failed: `show COMMIT` gives the tracebacks, and --retry measures those again."
    return summary


def _rows(results: Sequence[StoredResult]) -> Iterator[list[str]]:
    several_environments = len({result.env_name for result in results}) > 1
    for result in results:
        label = result.measurement.case.label
        yield [result.commit.name, f"{label} [{result.env_name}]" if several_environments else label, _outcome(result)]


def _outcome(result: StoredResult) -> str:
    value, mean = result.measurement.value, result.measurement.mean
    if value is None:
        return "failed: " + (FailureText.parse(result.measurement.reason).summary or "no reason was stored")
    text = format_value(value, result.unit, result.ops)
    if mean is not None and mean > NOTABLE_MEAN * value > 0:
        return f"{text}; {format_value(mean, result.unit, result.ops)} with its slow calls"
    return text
