"""The samples within one round: how many to take, and what they add up to."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlperf_track.model.comparisons import Round
from mlperf_track.stats.paired import LOOKS, Pair, relative_change, round_levels

# The first round is long, to meet rare slow calls. The cases of a comparison share its time, within these bounds.
SEARCH_SECONDS, SHORTEST_SEARCH, LONGEST_SEARCH = 5.0, 0.5, 2.0
SEARCH_CALLS = 300  # enough, however little time they took
SEARCH_PAIRS, SEARCH_PAIRS_SECONDS = 26, 4.0  # slow calls get this many, if they fit in this time
LEAST_PAIRS, LEAST_PAIRS_SECONDS = 8, 0.4  # likewise, in later rounds
LONGEST_ROUND = 6.0  # seconds, reached only by cases that stay undecided
PRECISION = 0.1  # of the threshold: a round needn't be more precise than this
PASS_PRECISION = 0.55  # likewise, where each sample costs a process, and more rounds do as well as longer ones
ODD_SHARE = 0.25  # of the rounds of passes: those furthest off say little about the noise of the others
SLOW_START = 1.3  # times the later samples


@dataclass(frozen=True)
class Length:
    """When a round has sampled enough. Times are wall seconds for both sides."""

    seconds: float
    least_pairs: int = 0
    patience: float = 0.0  # after this long, the least number is given up
    enough_calls: float = math.inf

    def is_reached(self, seconds: float, pairs: int, calls: int) -> bool:
        has_least = pairs >= self.least_pairs
        is_long_enough = seconds >= self.seconds or calls >= self.enough_calls
        return is_long_enough and (has_least or seconds >= self.patience)

    def scaled(self, factor: float) -> "Length":
        return replace(
            self,
            seconds=self.seconds * factor,
            least_pairs=round(self.least_pairs * factor),
            enough_calls=self.enough_calls * factor,
        )


def first_length(family: int) -> Length:
    seconds = min(max(SEARCH_SECONDS / family, SHORTEST_SEARCH), LONGEST_SEARCH)
    return Length(seconds, SEARCH_PAIRS, SEARCH_PAIRS_SECONDS, SEARCH_CALLS)


def next_length(earlier: Sequence[Round], threshold: float) -> Length:
    """Neyman's allocation: sample longer where samples vary more than processes do, or processes cost more."""
    effects = [math.log(each.head / each.base) for each in earlier if min(each.base, each.head) > 0] or [0.0]
    noise_of_a_second = statistics.fmean(each.noise**2 * each.seconds for each in earlier)
    within = statistics.fmean(each.noise**2 for each in earlier)
    between = statistics.variance(effects) - within if len(effects) > 1 else 0.0
    needed = PRECISION * max(threshold, abs(statistics.median(effects)) / 2)
    overhead = statistics.median(each.overhead for each in earlier)
    seconds = math.sqrt(overhead * noise_of_a_second / max(between, needed**2))
    return Length(min(seconds, _longest(earlier)), LEAST_PAIRS, patience=LEAST_PAIRS_SECONDS)


def seconds_of_passes(earlier: Sequence[Round], threshold: float) -> float:
    """For a case that has one value a process: how long to repeat passes, for rounds that agree well enough."""
    effects = [relative_change(each.base, each.head) for each in earlier]
    if len(effects) < LOOKS[0]:
        return 0.0
    centre = statistics.median(effects)
    squares = sorted((effect - centre) ** 2 * each.seconds for effect, each in zip(effects, earlier, strict=True))
    largest_usual = squares[-1 - int(ODD_SHARE * len(squares))]
    noise_of_a_second = sum(min(square, largest_usual) for square in squares) / (len(squares) - 1)
    needed = PASS_PRECISION * max(threshold, abs(centre) / 2)
    return min(noise_of_a_second / needed**2, _longest(earlier))


def _longest(earlier: Sequence[Round]) -> float:
    return min(LONGEST_ROUND, LONGEST_SEARCH * (1 + len(earlier) // 4))


def slow_start(pairs: Sequence[Pair]) -> int:
    """How many of the first pairs were still warming up, on either side. At most half."""
    half = len(pairs) // 2
    later_base, later_head = (statistics.median(side) for side in zip(*pairs[half:], strict=True))
    for count, (base, head) in enumerate(pairs[:half]):
        if base <= SLOW_START * later_base and head <= SLOW_START * later_head:
            return count
    return half


def summarise(pairs: Sequence[Pair], number: int) -> Round:
    """Of pairs of samples, each of `number` calls."""
    base, head = (statistics.fmean(side) for side in zip(*pairs, strict=True))
    if min(map(min, pairs)) <= 0:
        return Round(base, head, calls=len(pairs) * number)
    typical_base, typical_head = round_levels(pairs)
    residuals = [of_head / head - of_base / base for of_base, of_head in pairs]
    noise = statistics.stdev(residuals) / math.sqrt(len(pairs)) if len(pairs) > 1 else 0.0
    return Round(base, head, typical_head / typical_base, len(pairs) * number, noise=noise)
