"""A verdict is a pure function of a comparison and a threshold."""

import math
from dataclasses import replace

from mlperf_track.model.comparisons import Comparison, Estimator, Stop, Verdict
from mlperf_track.model.units import as_speedup
from mlperf_track.stats.paired import LOOKS, Estimate, Outcome, judge_means, lie_well_inside, relative_change

LARGE_STEP = math.log(1.8)  # it shows in a single round
STEP_SHARE = 0.25  # a step under this share of a change is not its cause


def at_threshold(comparison: Comparison, threshold: float) -> Comparison:
    """A comparison carries its verdict for the threshold that it was measured for. This gives it for any."""
    if threshold == comparison.threshold:
        return comparison
    if comparison.estimator is Estimator.MEAN and comparison.rounds:
        return judged(replace(comparison, threshold=threshold))
    return _from_figures(comparison, threshold)


def judged(comparison: Comparison) -> Comparison:
    """By its rounds. The first look that decides counts, so more rounds never overturn a verdict."""
    count = len(comparison.rounds)
    looks = [look for look in LOOKS if look < count]
    for rounds in (*looks, count):
        estimate = _estimate(comparison, rounds)
        if estimate.outcome is not Outcome.UNCLEAR:
            break
    direction = comparison.direction
    ratio = estimate.after / estimate.before if min(estimate.before, estimate.after) > 0 else None
    speedup, interval = as_speedup(ratio, estimate.interval, direction)
    figures = replace(comparison, before=estimate.before, after=estimate.after, speedup=speedup, interval=interval)
    if estimate.outcome is Outcome.DIFFERENT:
        return replace(figures, verdict=Verdict.of_difference(estimate.before, estimate.after, direction), stop=None)
    if estimate.outcome is Outcome.SAME:
        return replace(figures, verdict=Verdict.SAME, stop=None)
    return replace(figures, verdict=Verdict.INCONCLUSIVE, stop=_why_undecided(comparison))


def shows_no_sign(comparison: Comparison) -> bool:
    """The estimate lies inside the threshold: no verdict, but no reason for a search to look further."""
    count = len(comparison.rounds)
    if count < LOOKS[0]:
        return lie_well_inside(comparison.rounds, comparison.threshold)
    return count in LOOKS and _estimate(comparison, count).no_sign


def all_or_nothing(comparison: Comparison, step: float) -> float | None:
    """`step` or 0 if the change is near one of them, itself if it lies far outside both, and else None.

    That is no verdict: only a search's way may depend on it.
    """
    if abs(step) < LARGE_STEP or min(comparison.before or 0, comparison.after or 0) <= 0:
        return None
    change = relative_change(comparison.before, comparison.after)
    if not min(0, step) - LARGE_STEP < change < max(0, step) + LARGE_STEP:
        return change
    tolerance = min(STEP_SHARE * abs(step), LARGE_STEP)
    return next((level for level in (0.0, step) if abs(change - level) <= tolerance), None)


def can_go_on(comparison: Comparison) -> bool:
    """Whether more rounds could decide it. Rounds of two estimators are never pooled."""
    has_room = 0 < len(comparison.rounds) < LOOKS[-1]
    return comparison.verdict is Verdict.INCONCLUSIVE and comparison.estimator is Estimator.MEAN and has_room


def _estimate(comparison: Comparison, rounds: int) -> Estimate:
    may_flip = not comparison.timing
    return judge_means(comparison.rounds[:rounds], comparison.threshold, comparison.family, may_flip=may_flip)


def _why_undecided(comparison: Comparison) -> Stop:
    if len(comparison.rounds) >= LOOKS[-1]:
        return Stop.OUT_OF_ROUNDS
    if comparison.stop is Stop.OUT_OF_TIME or (comparison.stop is Stop.NO_SIGN and shows_no_sign(comparison)):
        return comparison.stop
    return Stop.OTHER_THRESHOLD


def _from_figures(comparison: Comparison, threshold: float) -> Comparison:
    """For what can't be estimated again: a timeout, or an older estimator's record, which lacks its family."""
    verdict, limit = comparison.verdict, math.log1p(threshold)
    size = abs(relative_change(comparison.before, comparison.after))
    has_figures = comparison.before is not None and comparison.after is not None
    still_differs = verdict.differs and size > limit
    still_same = verdict is Verdict.SAME and threshold > comparison.threshold
    if not has_figures or still_differs or still_same:
        return replace(comparison, threshold=threshold)
    interval = comparison.interval
    if interval is not None and 1 / (1 + threshold) <= interval[0] and interval[1] <= 1 + threshold:
        return replace(comparison, threshold=threshold, verdict=Verdict.SAME, stop=None)
    return replace(comparison, threshold=threshold, verdict=Verdict.INCONCLUSIVE, stop=Stop.OTHER_THRESHOLD)
