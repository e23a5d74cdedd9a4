"""Judge paired measurements. The unit of evidence is a round: one fresh pair of processes."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from mlperf_track.model.comparisons import Round

Pair = tuple[float, float]  # base, head

ERROR_RATE = 0.01
# The evidence is judged after these numbers of rounds only, and each look gets an equal share of the
# error rate, so stopping at the first clear one is valid. Below 4 rounds, t has no useful power.
LOOKS = (4, 6, 8, 11, 15, 20, 27, 36)
PATIENT_ROUNDS = 11  # from here on a search takes the estimate as it is: one just under the threshold never clears
FEWEST_CALLS = 10  # from which the noise within rounds can be told
ROOM_FOR_PROCESSES = 0.4  # of the threshold
TRIMMED_SHARE = 0.15  # from each end: now and then a whole process is far off


class Outcome(Enum):
    DIFFERENT = auto()
    SAME = auto()
    UNCLEAR = auto()


@dataclass(frozen=True)
class Estimate:
    outcome: Outcome
    before: float
    after: float
    interval: Pair | None  # of after / before; None with a single round, or values that aren't all positive
    no_sign: bool = False  # estimated inside the threshold: no verdict, but no reason to look further


@dataclass(frozen=True)
class _Effect:
    size: float
    error: float  # standard
    freedom: int


def round_levels(samples: Sequence[Pair]) -> Pair:
    """The typical levels of one round. Their ratio is the median over pairs, in which the machine's pace cancels."""
    base = statistics.median(sample for sample, _ in samples)
    if min(map(min, samples)) <= 0:
        return base, statistics.median(sample for _, sample in samples)
    return base, base * math.exp(statistics.median(math.log(b / a) for a, b in samples))


def relative_change(before: float | None, after: float | None) -> float:
    """The log of the ratio or, where there is no ratio, the difference as a share of the larger value."""
    if before is None or after is None:
        return 0.0
    if before > 0 and after > 0:
        return math.log(after / before)
    return (after - before) / (max(abs(before), abs(after)) or 1)


def judge_means(rounds: Sequence[Round], threshold: float, family: int = 1, *, may_flip: bool = False) -> Estimate:
    """As `judge`, but of the mean cost: a round that is off for a few slow calls counts in full."""
    levels = [(each.base, each.head) for each in rounds]
    may_flip = may_flip or any(each.varied_input for each in rounds)
    typical = [math.log(each.typical_ratio) for each in rounds if each.typical_ratio]
    if len(typical) < max(2, len(rounds)) or min(map(min, levels)) <= 0:
        return judge(levels, threshold, family, may_flip=may_flip)
    levels = _without_odd_processes(levels, typical)
    base_mean, head_mean = (statistics.fmean(side) for side in zip(*levels, strict=True))
    residuals = [head / head_mean - base / base_mean for base, head in levels]
    kept = len(rounds) - 2 * int(TRIMMED_SHARE * len(rounds))
    effect = _Effect(math.log(head_mean / base_mean), _winsorised_error(residuals, kept), kept - 1)
    return _decide(effect, (base_mean, head_mean), len(rounds), threshold, family, may_flip=may_flip, is_ratio=True)


def lie_well_inside(rounds: Sequence[Round], threshold: float) -> bool:
    """For too few rounds to show how processes differ: by the noise of their own samples, and with room for that."""
    if (
        not rounds
        or not all(each.typical_ratio for each in rounds)
        or sum(each.calls for each in rounds) < FEWEST_CALLS
    ):
        return False
    limit, effects = math.log1p(threshold), [math.log(each.head / each.base) for each in rounds]
    error = math.hypot(*(each.noise for each in rounds)) / len(rounds)
    room = max(2 * error, ROOM_FOR_PROCESSES * limit)
    return abs(statistics.fmean(effects)) + room < limit and max(map(abs, effects)) < limit


def _without_odd_processes(levels: Sequence[Pair], typical: Sequence[float]) -> list[Pair]:
    """Pull an outlying round in, but only as far as its typical call is off too."""
    effects = [math.log(head / base) for base, head in levels]
    pulled = []
    for (base, head), own, of_typical in zip(levels, _excesses(effects), _excesses(typical), strict=True):
        shared = min(own, of_typical, key=abs) if own * of_typical > 0 else 0.0
        pulled.append((base, head / math.exp(shared)) if shared > 0 else (base * math.exp(shared), head))
    return pulled


def _excesses(values: Sequence[float]) -> list[float]:
    """How far each value lies outside those that trimming keeps."""
    ordered, cut = sorted(values), int(TRIMMED_SHARE * len(values))
    low, high = ordered[cut], ordered[-1 - cut]
    return [value - min(max(value, low), high) for value in values]


def judge(rounds: Sequence[Pair], threshold: float, family: int = 1, *, may_flip: bool = False) -> Estimate:
    """`family` is the number of cases compared together: the error rate of DIFFERENT holds for them all at once.

    `may_flip` is for values without a clock's noise, whose rounds can agree exactly by luck.
    """
    before = statistics.median(base for base, _ in rounds)
    positive = min(map(min, rounds)) > 0
    scale = max(abs(statistics.median(side)) for side in zip(*rounds, strict=True)) or 1
    effects = [math.log(b / a) if positive else (b - a) / scale for a, b in rounds]
    effect = _trimmed_mean(effects)
    after = before * math.exp(effect.size) if positive else before + effect.size * scale
    return _decide(effect, (before, after), len(rounds), threshold, family, may_flip=may_flip, is_ratio=positive)


def _decide(
    effect: _Effect, levels: Pair, rounds: int, threshold: float, family: int, *, may_flip: bool, is_ratio: bool
) -> Estimate:
    if effect.freedom < 1:
        return Estimate(Outcome.UNCLEAR, *levels, None)
    margin = effect.error * _t_quantile(effect.freedom, ERROR_RATE / len(LOOKS))
    family_margin = effect.error * _t_quantile(effect.freedom, ERROR_RATE / len(LOOKS) / family)
    size, limit = abs(effect.size), math.log1p(threshold)
    luck = sum(_chance_of_a_streak(look) for look in LOOKS if look >= rounds) if may_flip else 0
    outcome = Outcome.UNCLEAR
    if rounds in LOOKS and size > max(limit, family_margin) and luck <= ERROR_RATE / family:
        outcome = Outcome.DIFFERENT
    elif rounds in LOOKS and size + margin <= limit:
        outcome = Outcome.SAME
    has_interval = is_ratio and rounds >= LOOKS[0]
    interval = (math.exp(effect.size - margin), math.exp(effect.size + margin)) if has_interval else None
    allowance = effect.error if rounds < PATIENT_ROUNDS else 0
    return Estimate(outcome, *levels, interval, no_sign=size + allowance < limit)


def _chance_of_a_streak(rounds: int) -> float:
    """That a value with two equally likely levels differs the same way in every round that trimming keeps."""
    trimmed = int(TRIMMED_SHARE * rounds)
    return 2 * sum(math.comb(rounds, odd) * 0.75**odd * 0.25 ** (rounds - odd) for odd in range(trimmed + 1))


def _trimmed_mean(values: Sequence[float]) -> _Effect:
    ordered = sorted(values)
    cut = int(TRIMMED_SHARE * len(ordered))
    kept = ordered[cut : len(ordered) - cut]
    if len(kept) < 2:
        return _Effect(kept[0], math.inf, 0)
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    return _Effect(statistics.fmean(kept), _winsorised_error(winsorised, len(kept)), len(kept) - 1)


def _winsorised_error(winsorised: Sequence[float], kept: int) -> float:
    """Tukey and McLaughlin's standard error, where `kept` of the values are as they were measured."""
    squares = statistics.variance(winsorised) * (len(winsorised) - 1)
    return math.sqrt(squares / (kept * (kept - 1)))


def _t_quantile(freedom: int, two_sided_rate: float) -> float:
    from scipy.special import stdtrit  # slow to import, and a walk with nothing left to measure doesn't need it

    return float(-stdtrit(freedom, two_sided_rate / 2))
