"""Let paired comparisons confirm, refute, move and add to the detector's candidates."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mlperf_track.analysis.candidates import LaneFindings, remarks_on
from mlperf_track.analysis.positions import RowPositions
from mlperf_track.model.findings import Change, Comparison, Status, Verdict
from mlperf_track.model.series import Lane, Level
from mlperf_track.model.units import Direction, kind_of

NEARBY_ROWS = 2  # how far noise may move the detector's guess from the true commit
SHORT_SERIES = 12  # with fewer values, a step that the detector missed is most of what it took for noise


@dataclass(frozen=True)
class _Span:
    """A change, between its two positions."""

    start: float
    end: float
    change: Change

    @property
    def rises(self) -> bool:
        return self.change.after > self.change.before

    def holds(self, other: "_Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def gap_to(self, other: "_Span") -> float:
        """Negative where the two overlap."""
        return max(self.start, other.start) - min(self.end, other.end)


def merge_evidence(found: LaneFindings, comparisons: Sequence[Comparison], positions: RowPositions) -> None:
    """Update the changes and levels of every series that has comparisons."""
    if not comparisons:
        return
    for index, own in _by_series(found.lane, comparisons, positions).items():
        threshold, candidates = found.thresholds[index], found.changes.get(index, [])
        spans = [_span(_judge(change, own, threshold), positions) for change in candidates]
        measured = [
            _span(_measured_change(found.lane, index, each, positions), positions) for each in own if _differs(each)
        ]
        measured = _narrowest(measured)
        spans = _confirm(spans, [span for span in measured if span.change.status is Status.CONFIRMED], threshold)
        for span in measured:
            if span.change.status is Status.CANDIDATE:
                spans = _support(spans, span)
        spans = [span for span in spans if span.start >= found.starts[index] and _is_large(span.change, threshold)]
        spans.sort(key=lambda span: span.end)
        found.changes[index] = [span.change for span in spans]
        _refit(found, index, {positions.of[change.commit.hash] for change in candidates}, spans)
        if spans and not candidates and np.isfinite(found.lane.values[:, index]).sum() < SHORT_SERIES:
            found.too_noisy[:] = [each for each in found.too_noisy if each.case != found.lane.series[index].case]
    settled = {(change.case, change.commit.hash) for own in found.changes.values() for change in own}
    found.watch[:] = [watch for watch in found.watch if (watch.case, watch.commit.hash) not in settled]


def _by_series(lane: Lane, comparisons: Sequence[Comparison], positions: RowPositions) -> dict[int, list[Comparison]]:
    """For each pair of commits the newest decisive comparison, or failing that the newest."""
    indices = {(series.case, series.unit): index for index, series in enumerate(lane.series) if not series.muted}
    chosen: dict[int, dict[tuple[str, str], Comparison]] = defaultdict(dict)
    for each in sorted(comparisons, key=lambda each: (_is_decisive(each), each.measured_at)):
        index = indices.get((each.case, each.unit))
        if index is None or not each.paired or (each.machine, each.env_name) not in lane.testbeds:
            continue
        version = lane.series[index].version
        in_order = positions.of.get(each.base, math.inf) < positions.of.get(each.head, -math.inf)
        if in_order and (each.version == version or None in (each.version, version)):
            chosen[index][each.base, each.head] = each
    return {index: list(pairs.values()) for index, pairs in chosen.items()}


def _differs(comparison: Comparison) -> bool:
    return comparison.verdict.differs and comparison.before is not None and comparison.after is not None


def _is_decisive(comparison: Comparison) -> bool:
    return _differs(comparison) or comparison.verdict is Verdict.SAME


def _is_large(change: Change, threshold: float) -> bool:
    """A comparison may have been judged by a lower threshold than today's."""
    if change.evidence is None or change.evidence.threshold >= threshold or not change.speedup:
        return True
    return abs(math.log(change.speedup)) > math.log1p(threshold)


def _span(change: Change, positions: RowPositions) -> _Span:
    return _Span(positions.of[change.previous_commit.hash], positions.of[change.commit.hash], change)


def _judge(candidate: Change, comparisons: list[Comparison], threshold: float) -> Change:
    """Only a comparison of the candidate's own two commits can refute it."""
    for each in comparisons:
        if (each.base, each.head) == (candidate.previous_commit.hash, candidate.commit.hash):
            status = Status.REFUTED if _refutes(each, candidate, threshold) else candidate.status
            return replace(candidate, status=status, evidence=each)
    return candidate


def _refutes(comparison: Comparison, candidate: Change, threshold: float) -> bool:
    if comparison.verdict.differs and comparison.before is not None and comparison.after is not None:
        return (comparison.after > comparison.before) != (candidate.after > candidate.before)
    if comparison.verdict is not Verdict.SAME:
        return False
    if comparison.threshold <= threshold or comparison.interval is None or candidate.speedup is None:
        return True
    return not comparison.interval[0] <= candidate.speedup <= comparison.interval[1]  # `same` by a looser standard


def _measured_change(lane: Lane, index: int, comparison: Comparison, positions: RowPositions) -> Change:
    assert comparison.before is not None and comparison.after is not None
    series, base, head = lane.series[index], positions.commits[comparison.base], positions.commits[comparison.head]
    kind = kind_of(comparison.before, comparison.after, series.direction)
    speedup, interval, lower = comparison.speedup, comparison.interval, Direction.LOWER_IS_BETTER
    if speedup and (series.direction is lower) != (comparison.direction is lower):  # the direction was set since
        speedup, interval = 1 / speedup, interval and (1 / interval[1], 1 / interval[0])
    between = positions.unmeasured(base, head)
    adjacent = comparison.adjacent and not between  # a backported release may have come between them since
    return Change(
        case=series.case,
        lane=lane.id,
        commit=head,
        previous_commit=base,
        kind=kind,
        status=Status.CONFIRMED if adjacent else Status.CANDIDATE,
        before=comparison.before,
        after=comparison.after,
        unit=series.unit,
        ops=series.ops,
        speedup=speedup,
        interval=interval,
        unmeasured=0 if adjacent else between,
        evidence=comparison,
        details=remarks_on(series),
    )


def _narrowest(measured: list[_Span]) -> list[_Span]:
    """Those that no narrower one accounts for, as a merged commit accounts for its merge."""
    kept = [
        span
        for span in measured
        if not any(other is not span and other.rises == span.rises and span.holds(other) for other in measured)
    ]
    return sorted(kept, key=lambda span: span.end - span.start)


def _confirm(candidates: list[_Span], confirmed: list[_Span], threshold: float) -> list[_Span]:
    """Each confirmed change replaces the nearest candidate that may be the same step."""
    replaced = []
    for span in confirmed:
        nearby = [each for each in candidates if each.rises == span.rises and each.gap_to(span) < NEARBY_ROWS]
        nearest = min(nearby, key=span.gap_to, default=None)
        if nearest is not None and not _drifts_beyond(nearest.change, span.change, threshold):
            replaced.append(nearest)
    return [each for each in candidates if not any(each is gone for gone in replaced)] + confirmed


def _drifts_beyond(candidate: Change, step: Change, threshold: float) -> bool:
    if not (candidate.drift and candidate.speedup and step.speedup):
        return False
    return abs(math.log(candidate.speedup)) - abs(math.log(step.speedup)) > math.log1p(threshold)


def _support(spans: list[_Span], measured: _Span) -> list[_Span]:
    """A difference across several commits backs the changes inside it, narrows one around it, or is a new one."""
    same = [
        each
        for each in spans
        if each.rises == measured.rises and each.gap_to(measured) < 0 and each.change.status is not Status.REFUTED
    ]
    if not same:
        return [*spans, measured]
    if len(same) > 1 or same[0].change.status is Status.CONFIRMED:
        return spans
    (old,) = same
    if old.holds(measured) and not old.change.drift:
        change = replace(measured.change, confidence=old.change.confidence)
        new = replace(measured, change=change)
    else:
        new = replace(old, change=replace(old.change, evidence=old.change.evidence or measured.change.evidence))
    return [new if each is old else each for each in spans]


def _refit(found: LaneFindings, index: int, old_ends: set[float], spans: list[_Span]) -> None:
    """Levels end where the changes that stand do, and at breaks."""
    column = found.lane.values[:, index]
    cuts = {level.start for level in found.levels[index]} - old_ends
    cuts |= {math.ceil(span.end) for span in spans if span.change.status is not Status.REFUTED}
    levels = []
    for start, stop in pairwise(sorted({0, len(column), *cuts})):
        rows = start + np.flatnonzero(np.isfinite(column[start:stop]))
        if len(rows):
            levels.append(Level(int(rows[0]), int(rows[-1]) + 1, float(np.median(column[rows]))))
    found.levels[index] = levels
