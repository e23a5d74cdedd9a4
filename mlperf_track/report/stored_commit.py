"""The report of `show`."""

from collections.abc import Iterator

from rich.console import RenderableType

from mlperf_track.analysis.stored_commit import StoredCommit
from mlperf_track.model.comparisons import Comparison
from mlperf_track.report.comparisons import comparison_json, figures
from mlperf_track.report.explanations import explanation_json
from mlperf_track.report.explanations_digest import summary
from mlperf_track.report.runs import failure_details, result_json, results_table, skip_notes
from mlperf_track.report.terminal import terminal_line, to_terminal
from mlperf_track.report.text import counted, json_text


def render_stored(stored: StoredCommit, output_format: str) -> str:
    if output_format != "json":
        return to_terminal(*_terminal(stored))
    return json_text(
        {
            "commit": stored.commit.hash,
            "results": list(map(result_json, stored.results)),
            "comparisons": [{**comparison_json(one), "base": one.base, "head": one.head} for one in stored.comparisons],
            "explanations": list(map(explanation_json, stored.explanations)),
        }
    )


def _terminal(stored: StoredCommit) -> Iterator[RenderableType]:
    yield terminal_line(f"{stored.commit.name} {stored.commit.subject}", style="bold")
    if not (stored.results or stored.comparisons):
        yield f"Nothing is stored for it. `mlperf-track run '{stored.commit.hash[:12]}^!'` measures it."
    if stored.results:
        yield from ("", results_table(stored.results, with_commit=False))
        yield from map(terminal_line, skip_notes(stored.results))
    if stored.comparisons:
        yield from ("", terminal_line("Paired measurements", style="bold"))
        yield from (terminal_line(_comparison_line(each), indent=2) for each in stored.comparisons)
    for explanation in stored.explanations:
        if why := summary(explanation):
            yield from ("", terminal_line(f"Why {explanation.case.label} changed", style="bold"))
            yield terminal_line(why, indent=2)
    yield from failure_details(stored.results)


def _comparison_line(comparison: Comparison) -> str:
    _, _, change, remarks = figures(comparison)
    rounds = counted(len(comparison.rounds), "round") if comparison.rounds else ""
    details = ", ".join(filter(None, (comparison.verdict.value, change, remarks, rounds)))
    return f"{comparison.case.label}, {comparison.base[:8]} → {comparison.head[:8]}: {details}"
