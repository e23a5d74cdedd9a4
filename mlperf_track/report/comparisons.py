"""The report of `compare`. Its Markdown is a pull request comment."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rich.table import Table
from rich.text import Text

from mlperf_track.model.comparisons import Comparison, Stop, Verdict
from mlperf_track.model.explanations import Explanation
from mlperf_track.model.units import SECONDS, format_value
from mlperf_track.report.explanations import explanation_json, folded_markdown
from mlperf_track.report.explanations_digest import summary
from mlperf_track.report.first_calls import first_call_lines
from mlperf_track.report.reasons import reason_of
from mlperf_track.report.terminal import to_terminal
from mlperf_track.report.text import (
    TEXT_WIDTH,
    counted,
    escape_markdown,
    fit_to_limit,
    format_interval,
    format_speedup,
    json_text,
    markdown_header,
    markdown_row,
    one_line,
    shorten,
)
from mlperf_track.stats.paired import relative_change

# What a reader must see comes first; the rest is folded away, and cut first.
PROMINENT = (Verdict.SLOWER, Verdict.FAILED, Verdict.CHANGED, Verdict.FASTER)
ORDER = (*PROMINENT, Verdict.INCONCLUSIVE, Verdict.ADDED, Verdict.REMOVED, Verdict.SAME)
COLOURS = {Verdict.SLOWER: "red", Verdict.FAILED: "red", Verdict.FASTER: "green", Verdict.SAME: "dim"}
TITLES = ("Benchmark", "Verdict", "Before", "After", "Change", "Interval or reason", "Calls")
NUMERIC = ("Before", "After", "Change", "Calls")


@dataclass(frozen=True)
class ComparisonReport:
    base: str  # as shown
    head: str
    comparisons: Sequence[Comparison]
    threshold: float
    explanations: Sequence[Explanation] = ()  # of some changed rows, the most important first

    @property
    def results(self) -> list[Comparison]:
        results = [result for result in self.comparisons if not _is_folded(result)]
        return sorted(results, key=_importance)

    @property
    def measured(self) -> list[Comparison]:
        return [result for result in self.results if result.measured]

    @property
    def skipped(self) -> list[Comparison]:
        return [result for result in self.comparisons if _is_folded(result)]

    @property
    def paired(self) -> bool:
        return all(result.paired for result in self.comparisons)


def _importance(result: Comparison) -> tuple[object, ...]:
    return ORDER.index(result.verdict), not result.measured, result.is_import, -_size(result), result.case


def _is_folded(result: Comparison) -> bool:
    return result.verdict is Verdict.SKIPPED or result.stop is Stop.TOO_SHORT


def render_comparison(report: ComparisonReport, output_format: str) -> str:
    if output_format == "json":
        return json_text(_as_json(report))
    return _markdown(report) if output_format == "markdown" else _terminal(report)


def comparison_json(result: Comparison) -> dict[str, Any]:
    first_call = result.first_call
    return {
        "benchmark": result.case.label,
        "verdict": result.verdict.value,
        "measured": result.measured,
        "speedup": result.speedup,
        "interval": result.interval,
        "before": result.before,
        "after": result.after,
        "unit": result.unit,
        "environment": result.env_name,
        "reason": reason_of(result),
        "threshold": result.threshold,
        "calls": result.calls,
        "first_call": first_call and {"before": first_call[0], "after": first_call[1]},
    }


def figures(result: Comparison) -> list[str]:
    """Before, after, the change, and its interval with any reason."""
    levels = [
        "" if value is None else format_value(value, result.unit, result.ops) for value in (result.before, result.after)
    ]
    remarks = (format_interval(result.interval, result.unit, result.direction), reason_of(result))
    return [*levels, format_speedup(result.speedup, result.unit, result.direction), "; ".join(filter(None, remarks))]


def _size(result: Comparison) -> float:
    return abs(relative_change(result.before, result.after))


def _as_json(report: ComparisonReport) -> dict[str, Any]:
    return {
        "results": [{**comparison_json(result), "is_import": result.is_import} for result in report.results],
        "skipped": [{"benchmark": result.case.label, "reason": reason_of(result)} for result in report.skipped],
        "explanations": list(map(explanation_json, report.explanations)),
        "paired": report.paired,
        "threshold": report.threshold,
    }


def _headline(report: ComparisonReport) -> str:
    counts = Counter(result.verdict for result in report.measured)
    unreached = len(report.results) - counts.total()
    if not unreached:
        return _tally(counts)
    if not counts:
        return f"No change in {counted(unreached, 'benchmark')}: none is reached, so none was measured"
    return f"{_tally(counts)}; {unreached:,} not reached"


def _tally(counts: Counter[Verdict]) -> str:
    if not counts:
        return "Nothing was compared"
    if counts.keys() == {Verdict.SAME}:
        return f"No change in {counted(counts[Verdict.SAME], 'benchmark')}"
    tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in ORDER if counts[verdict])
    return tally if counts.keys() & PROMINENT else f"No sure change: {tally}"


def _method(report: ComparisonReport) -> str:
    how = "Paired measurement" if report.paired else "Unpaired: from stored runs, so the machine may have changed too"
    text = f"{report.head} against {report.base}. {how}; threshold {report.threshold * 100:g}%"
    exceptions = sum(result.threshold != report.threshold for result in report.results)
    return f"{text}, and the config's own for {counted(exceptions, 'benchmark')}." if exceptions else f"{text}."


def _notes(report: ComparisonReport) -> list[str]:
    reasons = Counter(map(reason_of, report.skipped))
    skips = [f"{count:,} skipped: {shorten(reason, TEXT_WIDTH)}" for reason, count in reasons.most_common(5)]
    unreached = len(report.results) - len(report.measured)
    if unreached:
        skips.insert(0, f"{unreached:,} not reached by the change, and not measured. --measure-all measures them.")
    return [*first_call_lines(report.results), *skips]


def _rows(results: Sequence[Comparison]) -> list[list[str]]:
    several_environments = len({result.env_name for result in results}) > 1
    rows = []
    for result in results:
        name = f"{result.case.label} [{result.env_name}]" if several_environments else result.case.label
        words = {} if result.unit == SECONDS else {Verdict.SLOWER: "worse", Verdict.FASTER: "better"}
        calls = f"{result.calls:,}" if result.calls else ""
        cells = [name, words.get(result.verdict, result.verdict.value), *figures(result), calls]
        rows.append([shorten(cell, TEXT_WIDTH) for cell in cells])
    return rows


def _table(first_title: str, results: Sequence[Comparison]) -> Table:
    table = Table(box=None, pad_edge=False)
    for title in (first_title, *TITLES[1:]):
        table.add_column(title, justify="right" if title in NUMERIC else "left", overflow="fold")
    for result, row in zip(results, _rows(results), strict=True):
        table.add_row(*(Text(one_line(cell)) for cell in row), style=COLOURS.get(result.verdict))
    return table


def _terminal(report: ComparisonReport) -> str:
    imports = [result for result in report.measured if result.is_import]
    others = [result for result in report.measured if not result.is_import]
    tables: list[Table | str] = [_table(TITLES[0], others) if others else ""]
    tables += ["", _table("Import", imports)] if imports else []
    headline, notes = Text(_headline(report), style="bold"), map(one_line, _notes(report))
    whys = [(each.case.label, why) for each in report.explanations if (why := summary(each))]
    causes = [line for label, why in whys for line in ("", one_line(label), f"  {one_line(why)}")]
    return to_terminal(headline, one_line(_method(report)), "", *tables, *causes, *notes)


def _markdown(report: ComparisonReport) -> str:
    results = report.measured
    rows = [markdown_row(map(escape_markdown, row)) for row in _rows(results)]
    prominent = sum(result.verdict in PROMINENT for result in results)
    header = markdown_header(TITLES, NUMERIC)
    opening = [f"**{_headline(report)}**", escape_markdown(_method(report))]
    notes = list(map(escape_markdown, _notes(report)))
    causes = [folded_markdown(each, report.explanations) for each in report.explanations]

    def render(items: int) -> str:
        # Changed rows are kept longest, then their explanations, then the other rows.
        explained = causes[: max(0, items - prominent)]
        shown = items - len(explained)
        blocks = list(opening)
        if changes := rows[: min(shown, prominent)]:
            blocks.append("\n".join([header, *changes]))
        blocks += explained
        if rest := rows[prominent:shown]:
            fold = f"<details><summary>{counted(len(rest), 'benchmark')} with no sure change</summary>"
            blocks += [fold, "\n".join([header, *rest]), "</details>"]
        if shown < len(rows):
            blocks.append(f"{counted(len(rows) - shown, 'more row')} left out to fit a comment.")
        return "\n\n".join([*blocks, *notes])

    return fit_to_limit(render, len(rows) + len(causes))
