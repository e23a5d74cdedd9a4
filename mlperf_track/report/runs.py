"""The report of `run`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from mlperf_track.model.benchmarks import State, StoredResult
from mlperf_track.model.units import format_value
from mlperf_track.report.terminal import to_terminal
from mlperf_track.report.text import counted, escape_markdown, json_text, markdown_header, markdown_row, one_line

TITLES = ("Commit", "Benchmark", "Result")
MAX_ROWS = 200  # more is for `detect`, the site or JSON


def render_run(results: Sequence[StoredResult], new: int, output_format: str) -> str:
    if output_format == "json":
        return json_text({"results": list(map(_as_json, results)), "new": new})
    shown = [result for result in results if result.measurement.state is not State.SKIPPED]
    several_environments = len({result.env_name for result in results}) > 1
    rows = [_row(result, several_environments) for result in shown[-MAX_ROWS:]]
    notes = [f"{counted(len(shown) - len(rows), 'earlier row')} not shown."] if len(shown) > len(rows) else []
    skips = Counter(r.measurement.reason for r in results if r.measurement.state is State.SKIPPED)
    notes += [f"{count:,} skipped: {reason}" for reason, count in skips.most_common()]
    notes.append(_summary(results, new))
    if output_format == "markdown":
        lines = [markdown_header(TITLES), *(markdown_row(map(escape_markdown, row)) for row in rows)]
        return "\n\n".join(["\n".join(lines), *map(escape_markdown, notes)])
    table = Table(box=None, pad_edge=False)
    for title in TITLES:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    return to_terminal(table if rows else "", "", *map(one_line, notes)).strip("\n")


def _summary(results: Sequence[StoredResult], new: int) -> str:
    commits = counted(len({result.commit.hash for result in results}), "commit")
    summary = f"{counted(len(results), 'result')} at {commits}, {new:,} of them new."
    failed = sum(result.measurement.state is State.FAILED for result in results)
    return f"{summary} {failed:,} failed; --retry measures those again." if failed else summary


def _row(result: StoredResult, with_environment: bool) -> list[str]:
    measurement = result.measurement
    if measurement.value is None:
        outcome = "failed: " + (measurement.reason.partition("\n")[0] or "no reason was stored")
    else:
        outcome = format_value(measurement.value, result.unit, result.ops)
    label = f"{measurement.case.label} [{result.env_name}]" if with_environment else measurement.case.label
    return [result.commit.name, label, outcome]


def _as_json(result: StoredResult) -> dict[str, Any]:
    measurement = result.measurement
    return {
        "benchmark": measurement.case.label,
        "commit": result.commit.hash,
        "environment": result.env_name,
        "state": measurement.state.name.lower(),
        "value": measurement.value,
        "unit": result.unit,
        "reason": measurement.reason,
    }
