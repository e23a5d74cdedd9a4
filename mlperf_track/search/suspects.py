"""Where stored values suggest a change. Only paired measurement decides."""

import math
import statistics
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.measure.verdicts import found_nothing
from mlperf_track.model.benchmarks import Commit, Measurement, State
from mlperf_track.model.findings import Status
from mlperf_track.model.series import Analysis
from mlperf_track.search.narrowing import LEAD_SHARE, Span
from mlperf_track.stats.paired import relative_change

# From this many values on, a series shows its own noise and the detector has power. A jump between
# neighbours then has to stand out, or a dense history would cost a comparison at every other commit.
DENSE_SERIES = 30
NOISE_MULTIPLE = 4  # of the median jump: about 2.7 standard deviations


def from_detector(
    session: Session, analysis: Analysis, commits: Sequence[Commit], targets: Sequence[Target]
) -> Iterator[Span]:
    ours = session.testbed_names
    lanes = {lane.id for lane in analysis.timeline.lanes if lane.testbeds & ours}
    positions = {commit.hash: position for position, commit in enumerate(commits)}
    by_case = {target.case: target for target in targets}
    for change in analysis.changes:
        low, high = positions.get(change.previous_commit.hash), positions.get(change.commit.hash)
        wanted = change.status is Status.CANDIDATE and change.lane in lanes and change.case in by_case
        if wanted and low is not None and high is not None and low < high:
            yield Span(by_case[change.case], low, high, relative_change(change.before, change.after))


def from_neighbours(session: Session, commits: Sequence[Commit], targets: Sequence[Target]) -> Iterator[Span]:
    """Jumps between one stored value and the next, which is all that a sparse history has to offer."""
    stored = [session.stored(commit, targets) for commit in commits]
    for target in targets:
        results = ((position, cases.get(target.case)) for position, cases in enumerate(stored))
        levels = {
            position: level for position, result in results if (level := _level(session, target, result)) is not None
        }
        jumps = list(_jumps(session, commits, target, levels))
        yield from jumps
        if 0 < len(levels) < DENSE_SERIES:
            yield from _creeps(session, target, levels, jumps)


def _creeps(session: Session, target: Target, levels: dict[int, float], jumps: Sequence[Span]) -> Iterator[Span]:
    """Stretches between jumps, in which small steps may add up."""
    starts, ends = [min(levels), *(jump.high for jump in jumps)], [*(jump.low for jump in jumps), max(levels)]
    for low, high in zip(starts, ends, strict=True):
        change = relative_change(levels[low], levels[high])
        if abs(change) > math.log1p(session.threshold):
            yield Span(target, low, high, change, hunch=True)


def _level(session: Session, target: Target, result: Measurement | None) -> float | None:
    if result is None:
        return None
    if result.state is State.FAILED and result.reason.startswith("timed out"):
        return session.local.suite.timeout(target.benchmark) if target.benchmark.is_timing else None
    # A busy machine only ever adds time, so the best sample is the one least disturbed.
    return min(result.samples) if result.samples else result.value


def _jumps(session: Session, commits: Sequence[Commit], target: Target, levels: dict[int, float]) -> Iterator[Span]:
    # Neighbours shown to be the same share their best level: one slow run can't then hide the step beside it.
    plateaus: list[list[int]] = []
    for position in levels:
        known = session.known(commits[plateaus[-1][-1]], commits[position], target) if plateaus else None
        if known is not None and found_nothing(known):
            plateaus[-1].append(position)
        else:
            plateaus.append([position])
    floor = cutoff = LEAD_SHARE * math.log1p(session.threshold)
    if len(levels) >= DENSE_SERIES:
        typical = statistics.median(abs(relative_change(*pair)) for pair in pairwise(levels.values()))
        cutoff = max(floor, NOISE_MULTIPLE * typical)
    for left, right in pairwise(plateaus):
        change = relative_change(*(min(levels[position] for position in plateau) for plateau in (left, right)))
        known = session.known(commits[left[-1]], commits[right[0]], target)
        beside_refuted = len(left) > 1 or len(right) > 1
        if abs(change) > (floor if beside_refuted else cutoff) or (known is not None and known.verdict.differs):
            yield Span(target, left[-1], right[0], change, hunch=True)
