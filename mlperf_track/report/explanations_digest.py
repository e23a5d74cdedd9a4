"""What a report of an explanation says, whatever its format. All text here is plain and unescaped."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.explanations import Difference, Explanation, FunctionChange, PartChange
from mlperf_track.model.units import BYTES, format_value
from mlperf_track.report.text import format_interval, format_levels, format_speedup, shorten

MOST_FUNCTIONS = 8
MOST_OTHERS = 4  # operators, or edited functions
MOST_DIFFERENCES = 20


@dataclass(frozen=True)
class Section:
    """Plain text. The first column names a thing, and the others are right-aligned."""

    title: str
    columns: Sequence[str]
    rows: list[list[str]]
    remarks: list[list[str]]  # for each row
    ending: str  # what the rows leave out


def summary(explanation: Explanation | None) -> str:
    """One plain line for a list of changes; empty if there is nothing to say."""
    if explanation is None:
        return ""
    parts = [f"from {each.hash[:8]} ({shorten(each.subject, 60)})" for each in explanation.source_commits[:2]]
    if named := explanation.modules or explanation.allocations:
        parts.append(f"{'importing' if explanation.modules else 'allocated in'} {named[0].name}")
    elif functions := explanation.functions:
        top, others = functions[0], len(functions) - 1
        share = "" if explanation.explained_share is None else f", {_percent(explanation.explained_share)} explained"
        parts.append(f"{top.name} {_signed(top.difference)} per op" + f" and {others} more" * (others > 0) + share)
    elif explanation.explained_share is not None:
        parts.append("no function stands out")
    if moved := explanation.dependencies:
        first = " ".join(filter(None, (moved[0].name, moved[0].before, "→", moved[0].after or "absent")))
        parts.append(first if len(moved) == 1 else f"{len(moved)} packages moved")
    parts += ["the output changed"] * bool(explanation.output_changed)
    return f"Why: {'; '.join(parts)}" if parts else ""


def measured(evidence: Comparison | None) -> str:
    if evidence is None:
        return ""
    if evidence.before is None or evidence.after is None:
        return evidence.verdict.value
    levels = format_levels(evidence.before, evidence.after, evidence.unit, evidence.ops)
    interval = format_interval(evidence.interval, evidence.unit, evidence.direction)
    size = format_speedup(evidence.speedup, evidence.unit, evidence.direction) + (interval and f" ({interval})")
    return ", ".join(filter(None, (f"{evidence.verdict.value}: {levels}", size)))


def findings(explanation: Explanation) -> Iterator[str]:
    for commit in explanation.source_commits:
        yield f"Caused by {commit.hash[:10]} in the library's repository: {commit.subject}"
    if explanation.profiled and not (explanation.functions or explanation.modules or explanation.allocations):
        yield "No function's own time changed beyond the noise."


def sections(explanation: Explanation) -> list[Section]:
    share = explanation.explained_share
    explained = "" if share is None else f", explaining {_percent(share)} of the change"
    parts = (
        _parts("Time to import", explanation.modules, format_seconds),
        _parts("Allocated at the peak", explanation.allocations, lambda size: format_value(size, BYTES)),
        _times(f"Own time per operation{explained}", explanation.functions, MOST_FUNCTIONS),
        _times("Edited functions, with all that they call", explanation.edited, MOST_OTHERS),
        _times("torch operators", explanation.operators, MOST_OTHERS),
        _versions("Packages that moved", explanation.dependencies, explanation.evidence),
        _versions("Settings and hardware", explanation.system, explanation.evidence),
    )
    return [section for section in parts if section.rows]


def _times(title: str, changes: Sequence[FunctionChange], most: int) -> Section:
    rows, remarks = [], []
    # Where one implementation gave way to another, the newcomer may be far down the list.
    opposite = [change for change in changes if change.difference * changes[0].difference < 0]
    shown = dict.fromkeys([*changes[:most], *opposite[:1]])
    for change in shown:
        before = "new" if change.before is None else format_seconds(change.before)
        after = "gone" if change.after is None else format_seconds(change.after)
        rows.append([change.name, before, after, _signed(change.difference)])
        calls = [
            f"{count:,.0f}" if count >= 100 else f"{count:.3g}" for count in (change.calls_before, change.calls_after)
        ]
        recounted = calls[0] != calls[1] and None not in (change.before, change.after)
        file = change.file + " (changed)" * change.touched
        details = (file, change.native and f"in {change.native}", f"{calls[0]} → {calls[1]} calls" * recounted)
        remarks.append(list(filter(None, details)))
    return Section(title, ("Before", "After", "Change"), rows, remarks, _more(len(changes) - len(shown)))


def _parts(title: str, changes: Sequence[PartChange], show: Callable[[float], str]) -> Section:
    shown = changes[:MOST_FUNCTIONS]
    rows = [
        [
            each.name,
            "new" if each.before is None else show(each.before),
            "gone" if each.after is None else show(each.after),
            ("-" if each.difference < 0 else "+") + show(abs(each.difference)),
        ]
        for each in shown
    ]
    remarks = [[each.place] if each.place else [] for each in shown]
    return Section(title, ("Before", "After", "Change"), rows, remarks, _more(len(changes) - len(shown)))


def _versions(title: str, differences: Sequence[Difference], evidence: Comparison | None) -> Section:
    weighed = evidence is not None and any(each.speedup for each in differences)
    shown, rest = differences[:MOST_DIFFERENCES], differences[MOST_DIFFERENCES:]
    # Many packages that only came or went read better as a list.
    listed = [each for each in shown[1:] if not (each.speedup or (each.before and each.after))]
    listed = listed if len(listed) > MOST_OTHERS else []
    rows = []
    for each in (each for each in shown if each not in listed):
        alone = [format_speedup(each.speedup, evidence.unit, evidence.direction)] if evidence and weighed else []
        rows.append([each.name, each.before or "absent", each.after or "absent", *alone])
    added, removed = (", ".join(each.name for each in listed if bool(each.after) is new) for new in (True, False))
    ending = (added and f"Added: {added}.", removed and f"Removed: {removed}.", _more(len(rest)))
    columns = ("Before", "After", *["Alone"] * weighed)
    return Section(title, columns, rows, [[] for _ in rows], " ".join(filter(None, ending)))


def _more(count: int) -> str:
    return f"… and {count:,} more" if count else ""


def _percent(share: float) -> str:
    return f"{math.floor(100 * share)}%"


def _signed(seconds: float) -> str:
    return ("-" if seconds < 0 else "+") + format_seconds(abs(seconds))


def format_seconds(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    unit, size = next(((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if rounded >= s), ("ns", 1e-9))
    return f"{rounded / size:,.0f} {unit}" if rounded / size >= 99.95 else f"{rounded / size:#.3g} {unit}"
