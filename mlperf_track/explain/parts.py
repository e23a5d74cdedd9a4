"""The modules behind a changed import, and the functions behind a changed peak of memory."""

import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import Target
from mlperf_track.measure.turns import Sides, on_both
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.explanations import PartChange

IMPORT_ROUNDS = 3
LEAST_SHARE = 0.05  # of the measured change
ImportTimes = Mapping[str, Sequence[Any]]  # module → its own seconds, and the module that imported it


def changed_modules(sides: Sides, target: Target, evidence: Comparison) -> tuple[PartChange, ...]:
    """Raises CaseFailed."""
    rounds = [_ask_both(sides, target, "imports") for _ in range(IMPORT_ROUNDS)]
    return rank_modules(rounds, (evidence.before or 0, evidence.after or 0))


def changed_allocations(sides: Sides, target: Target, evidence: Comparison) -> tuple[PartChange, ...]:
    """Raises CaseFailed."""
    modules = sorted({name for side in sides for name in side.installation.expected})
    sizes: list[Counter[tuple[str, str]]] = [Counter(), Counter()]
    largest_lines: dict[tuple[str, str], int] = {}
    for own, entries in zip(sizes, _ask_both(sides, target, "allocations", modules=modules), strict=True):
        for entry in sorted(entries, key=lambda entry: entry["bytes"]):
            own[entry["file"], entry["name"]] += entry["bytes"]
            largest_lines[entry["file"], entry["name"]] = entry["line"]
    changes = (
        PartChange(name, f"{file}:{line}", *(own.get((file, name)) for own in sizes))
        for (file, name), line in largest_lines.items()
    )
    return _largest(changes, (evidence.after or 0) - (evidence.before or 0))


def rank_modules(
    rounds: Sequence[tuple[ImportTimes, ImportTimes]], seconds: tuple[float, float]
) -> tuple[PartChange, ...]:
    """One that only one side imports counts with all that it brings along. Times are scaled to the measured ones."""
    shared = rounds[0][0].keys() & rounds[0][1].keys()
    grouped = [[_grouped(times, shared, whole) for times, whole in zip(pair, seconds, strict=True)] for pair in rounds]
    changes = []
    for name in {name for pair in grouped for times in pair for name in times}:
        levels = [(base.get(name, 0.0), head.get(name, 0.0)) for base, head in grouped]
        if len({head > base for base, head in levels}) == 1:  # else it is the machine's noise
            before, after = (statistics.median(side) or None for side in zip(*levels, strict=True))
            importer = next(times[name][1] for pair in rounds for times in reversed(pair) if name in times)
            place = f"imported by {importer}" if importer and name not in shared else ""
            changes.append(PartChange(name, place, before, after))
    return _largest(changes, seconds[1] - seconds[0])


def _grouped(times: ImportTimes, shared: set[str], whole: float) -> dict[str, float]:
    scale = whole / (sum(own for own, _ in times.values()) or 1)
    one_sided = times.keys() - shared
    grouped: dict[str, float] = {}
    for name, (own, _) in times.items():
        seen = {name}
        while name in one_sided and (importer := times[name][1]) in one_sided and importer not in seen:
            seen.add(name := importer)
        grouped[name] = grouped.get(name, 0.0) + own * scale
    return grouped


def _ask_both(sides: Sides, target: Target, method: str, **arguments: Any) -> tuple[Any, Any]:
    def ask(side: Side) -> Any:
        try:
            with side.opened(target):
                return side.call(method, **arguments)
        finally:
            side.end_process()

    return on_both(sides, ask)


def _largest(changes: Iterable[PartChange], whole: float) -> tuple[PartChange, ...]:
    large = (each for each in changes if abs(each.difference) >= LEAST_SHARE * abs(whole) and each.difference)
    return tuple(sorted(large, key=lambda each: (-abs(each.difference), each.name)))
