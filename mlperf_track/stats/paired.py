"""Judge paired measurements. The unit of evidence is a round: one fresh pair of processes."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

Pair = tuple[float, float]  # base, head

ERROR_RATE = 0.01
# The evidence is judged after these numbers of rounds only, and each look gets an equal share of the
# error rate, so stopping at the first clear one is valid. Below 4 rounds, t has no useful power.
LOOKS = (4, 6, 8, 11, 15, 20, 27, 36)
PATIENT_ROUNDS = 11  # from here on a search takes the estimate as it is: one just under the threshold never clears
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


def round_levels(samples: Sequence[Pair]) -> Pair:
    """The two levels of one round. Their ratio is the median over pairs, in which the machine's pace cancels."""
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


def judge(rounds: Sequence[Pair], threshold: float, family: int = 1, *, may_flip: bool = False) -> Estimate:
    """`family` is the number of cases compared together: the error rate of DIFFERENT holds for them all at once.

    `may_flip` is for values without a clock's noise, whose rounds can agree exactly by luck.
    """
    before = statistics.median(base for base, _ in rounds)
    positive = min(map(min, rounds)) > 0
    scale = max(abs(statistics.median(side)) for side in zip(*rounds, strict=True)) or 1
    effects = [math.log(b / a) if positive else (b - a) / scale for a, b in rounds]
    effect, error, freedom = _trimmed_mean(effects)
    after = before * math.exp(effect) if positive else before + effect * scale
    if freedom < 1:
        return Estimate(Outcome.UNCLEAR, before, after, None)

    margin = error * _t_quantile(freedom, ERROR_RATE / len(LOOKS))
    family_margin = error * _t_quantile(freedom, ERROR_RATE / len(LOOKS) / family)
    limit = math.log1p(threshold)
    outcome = Outcome.UNCLEAR
    luck = sum(_chance_of_a_streak(look) for look in LOOKS if look >= len(rounds)) if may_flip else 0
    if len(rounds) in LOOKS and abs(effect) > max(limit, family_margin) and luck <= ERROR_RATE / family:
        outcome = Outcome.DIFFERENT
    elif len(rounds) in LOOKS and abs(effect) + margin <= limit:
        outcome = Outcome.SAME
    doubt = error if len(rounds) < PATIENT_ROUNDS else 0
    bounded = positive and len(rounds) >= LOOKS[0]
    interval = (math.exp(effect - margin), math.exp(effect + margin)) if bounded else None
    return Estimate(outcome, before, after, interval, no_sign=abs(effect) + doubt < limit)


def _chance_of_a_streak(rounds: int) -> float:
    """That a value with two equally likely levels differs the same way in every round that trimming keeps."""
    trimmed = int(TRIMMED_SHARE * rounds)
    return 2 * sum(math.comb(rounds, odd) * 0.75**odd * 0.25 ** (rounds - odd) for odd in range(trimmed + 1))


def _trimmed_mean(values: Sequence[float]) -> tuple[float, float, int]:
    """With Tukey and McLaughlin's standard error and degrees of freedom."""
    ordered = sorted(values)
    cut = int(TRIMMED_SHARE * len(ordered))
    kept = ordered[cut : len(ordered) - cut]
    if len(kept) < 2:
        return kept[0], math.inf, 0
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    squares = statistics.variance(winsorised) * (len(winsorised) - 1)
    return statistics.fmean(kept), math.sqrt(squares / (len(kept) * (len(kept) - 1))), len(kept) - 1


def _t_quantile(freedom: int, two_sided_rate: float) -> float:
    from scipy.special import stdtrit  # slow to import, and a walk with nothing left to measure doesn't need it

    return float(-stdtrit(freedom, two_sided_rate / 2))
