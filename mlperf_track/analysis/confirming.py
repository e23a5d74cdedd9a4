"""Let paired comparisons confirm, refute, move and add to the detector's candidates."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mlperf_track.analysis.candidates import LaneFindings, remarks_on
from mlperf_track.analysis.positions import RowPositions
from mlperf_track.analysis.relevance import comparisons_of
from mlperf_track.evidence.index import Evidence
from mlperf_track.model.changes import Change, Status
from mlperf_track.model.comparisons import Comparison, Verdict
from mlperf_track.model.series import Lane, Level
from mlperf_track.model.units import as_speedup, kind_of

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


def merge_evidence(found: LaneFindings, evidence: Evidence, positions: RowPositions) -> None:
    """Update the changes and levels of every series that has comparisons."""
    for index, series in enumerate(found.lane.series):
        if series.muted or not evidence.keys(series.case):
            continue
        threshold, candidates = found.thresholds[index], found.changes.get(index, [])
        if not (own := comparisons_of(series, found.lane, evidence, threshold, positions)):
            continue
        spans = [_span(_judge(change, own), positions) for change in candidates]
        differing = [_measured_change(found.lane, index, each, positions) for each in own if _differs(each)]
        measured = [_span(change, positions) for change in differing]
        measured = _narrowest(measured)
        spans = _confirm(spans, [span for span in measured if span.change.status is Status.CONFIRMED], threshold)
        for span in measured:
            if span.change.status is Status.CANDIDATE:
                spans = _support(spans, span)
        spans = [span for span in spans if span.start >= found.starts[index]]
        spans.sort(key=lambda span: span.end)
        found.changes[index] = [span.change for span in spans]
        _refit(found, index, {positions.of[change.commit.hash] for change in candidates}, spans)
        if spans and not candidates and np.isfinite(found.lane.values[:, index]).sum() < SHORT_SERIES:
            found.too_noisy[:] = [each for each in found.too_noisy if each.case != found.lane.series[index].case]
    if found.watch:
        settled = {(change.case, change.commit.hash) for own in found.changes.values() for change in own}
        found.watch[:] = [watch for watch in found.watch if (watch.case, watch.commit.hash) not in settled]


def _differs(comparison: Comparison) -> bool:
    return comparison.verdict.differs and comparison.before is not None and comparison.after is not None


def _span(change: Change, positions: RowPositions) -> _Span:
    return _Span(positions.of[change.previous_commit.hash], positions.of[change.commit.hash], change)


def _judge(candidate: Change, comparisons: list[Comparison]) -> Change:
    """Only a comparison of the candidate's own two commits can refute it."""
    for each in comparisons:
        if (each.base, each.head) == (candidate.previous_commit.hash, candidate.commit.hash):
            status = Status.REFUTED if _refutes(each, candidate) else candidate.status
            return replace(candidate, status=status, evidence=each)
    return candidate


def _refutes(comparison: Comparison, candidate: Change) -> bool:
    if comparison.verdict.differs and comparison.before is not None and comparison.after is not None:
        return (comparison.after > comparison.before) != (candidate.after > candidate.before)
    return comparison.verdict is Verdict.SAME


def _measured_change(lane: Lane, index: int, comparison: Comparison, positions: RowPositions) -> Change:
    assert comparison.before is not None and comparison.after is not None
    series, base, head = lane.series[index], positions.commits[comparison.base], positions.commits[comparison.head]
    kind = kind_of(comparison.before, comparison.after, series.direction)
    speedup, interval = comparison.speedup, comparison.interval
    if comparison.direction is not series.direction:  # it was set since
        ratio, bounds = as_speedup(speedup, interval, comparison.direction)
        speedup, interval = as_speedup(ratio, bounds, series.direction)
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
