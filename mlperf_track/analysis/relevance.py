"""Which comparisons speak of a series."""

import math
from collections.abc import Iterator
from dataclasses import replace

from mlperf_track.analysis.positions import RowPositions
from mlperf_track.evidence.index import Evidence
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.series import Lane, Series


def comparisons_of(
    series: Series, lane: Lane, evidence: Evidence, threshold: float, positions: RowPositions
) -> list[Comparison]:
    """One for each pair of commits. Of several versions, that of the values around the pair goes first."""
    ranked = sorted(_ranked(series, lane, evidence, threshold, positions), key=lambda entry: entry[0])
    by_pair = {(comparison.base, comparison.head): comparison for _, comparison in ranked}
    return [_in_todays_ops(comparison, series) for comparison in by_pair.values()]


def _ranked(
    series: Series, lane: Lane, evidence: Evidence, threshold: float, positions: RowPositions
) -> Iterator[tuple[tuple[bool, bool, int], Comparison]]:
    for each in evidence.verdicts(series.case, lane.testbeds, threshold):
        if each.unit != series.unit or not positions.lies_in_history(each):
            continue
        rows = math.floor(positions.of[each.base]), math.ceil(positions.of[each.head])
        versions = {series.version_at(row) for row in rows}
        fits = each.version is None or None in versions or each.version in versions
        # The newest version can show a change among older values, but can't refute what those showed.
        if fits or (each.version == series.version and each.verdict.differs):
            yield (each.verdict.decides, fits, each.measured_at), each


def _in_todays_ops(comparison: Comparison, series: Series) -> Comparison:
    """As the series' own older values are, so that ops/s stay true."""
    if comparison.version in (None, series.version) or comparison.before is None or comparison.after is None:
        return comparison
    factor = series.ops / comparison.ops
    levels = (replace(each, base=each.base * factor, head=each.head * factor) for each in comparison.rounds)
    before, after = comparison.before * factor, comparison.after * factor
    return replace(comparison, before=before, after=after, ops=series.ops, rounds=tuple(levels))
