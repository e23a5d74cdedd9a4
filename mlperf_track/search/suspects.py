"""Where stored values suggest a change, or show a failure. Only paired measurement decides on a change."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from mlperf_track.analysis.rules import Rules
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Case, Commit, Measurement, State
from mlperf_track.model.changes import Status
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.series import Analysis
from mlperf_track.search.spans import LEAD_SHARE, Piece, Span, change_in
from mlperf_track.stats.paired import relative_change

# From this many values on, a series shows its own noise and the detector has power. A jump between
# neighbours then has to stand out, or a dense history would cost a comparison at every other commit.
DENSE_SERIES = 30
NOISE_MULTIPLE = 4  # of the median jump: about 2.7 standard deviations
FEWEST_MEANS = 4  # from which their noise can be told from one step
MEAN_THRESHOLDS = 3  # a mean that jumps by this many thresholds is a suspect in any short series
Levels = Mapping[int, float]  # by position, in order


def find(session: Session, commits: Sequence[Commit], targets: Sequence[Target], analysis: Analysis) -> list[Span]:
    """One span for each case and pair of ends. The detector's go before the tentative ones."""
    spans = list(_from_values(session, commits, targets))
    spans += _from_detector(session, analysis, commits, targets)
    return list({(span.target.case, span.ends, span.failing): span for span in spans}.values())


def cases_changed_at(analysis: Analysis, commit: Commit) -> set[Case]:
    at_commit = (change for change in analysis.changes if change.commit.hash == commit.hash)
    return {change.case for change in at_commit if change.status is not Status.REFUTED}


def _from_detector(
    session: Session, analysis: Analysis, commits: Sequence[Commit], targets: Sequence[Target]
) -> Iterator[Span]:
    ours = session.comparer.testbeds
    lanes = {lane.id for lane in analysis.timeline.lanes if lane.testbeds & ours}
    positions = {commit.hash: position for position, commit in enumerate(commits)}
    by_case = {target.case: target for target in targets}
    for change in analysis.changes:
        low, high = positions.get(change.previous_commit.hash), positions.get(change.commit.hash)
        wanted = change.status is Status.CANDIDATE and change.lane in lanes and change.case in by_case
        if wanted and low is not None and high is not None and low < high:
            yield Span(by_case[change.case], low, high, relative_change(change.before, change.after))


def _from_values(session: Session, commits: Sequence[Commit], targets: Sequence[Target]) -> Iterator[Span]:
    """Jumps between one stored value and the next, which is all that a sparse history has to offer."""
    results: defaultdict[Case, dict[int, Measurement]] = defaultdict(dict)
    for position, commit in enumerate(commits):
        for case, result in session.measurer.stored(commit, targets).items():
            results[case][position] = result
    positions = {commit.hash: position for position, commit in enumerate(commits)}
    rules, testbeds = Rules.of(session.project.config, None), session.comparer.testbeds
    for target in targets:
        own = results[target.case]
        yield from _failure(target, own)
        if None in rules.first_commits_for(target.case.label):  # none of its changes would be reported
            continue
        threshold = session.thresholds.for_case(target.case.label)
        compared = {
            (positions[each.base], positions[each.head]): each
            for each in session.comparer.evidence.verdicts(target.case, testbeds, threshold)
            if each.version == target.benchmark.version and each.base in positions and each.head in positions
        }
        series = _Series(target, math.log1p(threshold), compared)
        best, means = _levels(own, session.local.suite.timeout(target.benchmark), target.benchmark.is_timing)
        yield from series.suspects(best, means)


def _failure(target: Target, results: Mapping[int, Measurement]) -> Iterator[Span]:
    """Where the present run of failures began. Reports show no earlier one."""
    working = [position for position, result in results.items() if result.state is not State.FAILED]
    failing = [position for position in results if working and position > working[-1]]
    if failing and failing[0] - working[-1] > 1:
        yield Span(target, working[-1], failing[0], failing=True)


def _levels(results: Mapping[int, Measurement], timeout: float, is_timing: bool) -> tuple[Levels, Levels]:
    """The best samples, which a busy machine disturbed least; and the same with what rare slow calls add to a mean."""
    best, means = {}, {}
    for position, result in results.items():
        if result.timed_out and is_timing:
            best[position] = timeout
        elif result.value is not None:
            best[position] = min(result.samples, default=result.value)
        if result.mean is not None and result.value:
            means[position] = best[position] * result.mean / result.value
    return best, means


def _typical_jump(levels: Levels) -> float:
    return statistics.median(abs(relative_change(*pair)) for pair in pairwise(levels.values()))


class _Series:
    """One case's stored values, in the light of what was compared already."""

    def __init__(self, target: Target, limit: float, compared: Mapping[Piece, Comparison]) -> None:
        self._target = target
        self._limit = limit
        self._compared = compared
        self._links = {ends: compared[ends] for ends in sorted(compared) if compared[ends].found_nothing}

    def suspects(self, best: Levels, means: Levels) -> list[Span]:
        jumps = self._jumps(best, LEAD_SHARE * self._limit)
        of_means = self._jumps(means, self._floor_for_means(means))
        creeps = list(self._creeps(best, jumps)) if 0 < len(best) < DENSE_SERIES else []
        spans = list({span.ends: span for span in (*of_means, *jumps)}.values())
        return [span for span in (*self._without_returns(spans), *creeps) if not self._is_confirmed(span)]

    def _floor_for_means(self, means: Levels) -> float:
        """A busy machine moves a mean far more than a best sample, so even in a short series it has to stand out."""
        noise = NOISE_MULTIPLE * _typical_jump(means) if len(means) >= FEWEST_MEANS else 0
        return min(max(noise, self._limit), MEAN_THRESHOLDS * self._limit)

    def _jumps(self, levels: Levels, floor: float) -> list[Span]:
        cutoff = max(floor, NOISE_MULTIPLE * _typical_jump(levels)) if len(levels) >= DENSE_SERIES else floor
        jumps = []
        for left, right in pairwise(self._plateaus(levels)):
            before, after = (min(levels[position] for position in plateau) for plateau in (left, right))
            change = relative_change(before, after)
            known = self._compared.get((left[-1], right[0]))
            beside_refuted = len(left) > 1 or len(right) > 1
            if abs(change) > (floor if beside_refuted else cutoff) or (known is not None and known.verdict.differs):
                jumps.append(Span(self._target, left[-1], right[0], change, tentative=True))
        return jumps

    def _plateaus(self, levels: Levels) -> list[list[int]]:
        """Neighbours shown to be the same share their best level: one slow run can't then hide the step beside it."""
        plateaus: list[list[int]] = []
        for position in levels:
            if plateaus and self._shown_same(plateaus[-1][-1], position):
                plateaus[-1].append(position)
            else:
                plateaus.append([position])
        return plateaus

    def _shown_same(self, low: int, high: int) -> bool:
        """Directly, or by a chain of comparisons such as a bisection leaves, whose small changes don't add up."""
        if direct := self._compared.get((low, high)):
            return direct.found_nothing
        change_up_to = {low: 0.0}
        for (start, end), link in self._links.items():
            if start in change_up_to and start < end:
                change_up_to.setdefault(end, change_up_to[start] + change_in(link))
        return high in change_up_to and abs(change_up_to[high]) < LEAD_SHARE * self._limit

    def _creeps(self, levels: Levels, jumps: Sequence[Span]) -> Iterator[Span]:
        """Stretches between jumps, in which small steps may add up."""
        starts = [min(levels), *(jump.high for jump in jumps)]
        ends = [*(jump.low for jump in jumps), max(levels)]
        for low, high in zip(starts, ends, strict=True):
            change = relative_change(levels[low], levels[high])
            if abs(change) > self._limit and not self._shown_same(low, high):
                yield Span(self._target, low, high, change, tentative=True)

    def _without_returns(self, jumps: Sequence[Span]) -> list[Span]:
        """One slow run makes a jump up and a jump back. Refuting the first removes both, so the second waits for it."""
        peaks = {jump.high for jump in jumps if jump.change > 0 and jump.ends not in self._compared}
        return [jump for jump in jumps if not (jump.low in peaks and jump.change < 0)]

    def _is_confirmed(self, span: Span) -> bool:
        known = self._compared.get(span.ends)
        return known is not None and known.verdict.differs and known.adjacent and span.high - span.low == 1
