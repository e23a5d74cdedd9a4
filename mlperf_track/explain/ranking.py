"""Decide which functions changed, and by how much.

Whether one changed is judged on the profiler's raw times, side by side: scaling would let one function's change
move all the others. By how much is then told in unprofiled time.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mlperf_track.explain.profiles import NOT_RUN, Cost, Function, Profile, Round, follow_moves
from mlperf_track.model.explanations import FunctionChange
from mlperf_track.stats.paired import Outcome, Pair, judge

LEAST_CHANGE = 0.10  # of a function's own time. Memory layout alone moves one by several percent
LEAST_SHARE = 0.005  # of the slower side's whole call
MATTERS = 0.25  # doubtful changes are worth more rounds from this share of the sure ones on
MOST_OF_IT = 0.75  # of the change: an error in its size can't put so much on an unchanged function
MOST_EDITED = 5


@dataclass(frozen=True)
class Scale:
    seconds: Pair  # of one unprofiled call
    ops: float = 1.0
    by_shares: bool = False  # `seconds` surely differ, but the sides were profiled too far apart for raw times to tell


@dataclass(frozen=True)
class Ranking:
    sure: list[FunctionChange]  # the largest change first
    doubtful: list[FunctionChange]  # large enough, but not yet told from noise

    @property
    def is_settled(self) -> bool:
        """More rounds would hardly change what is reported."""
        unclear, found = ([abs(change.difference) for change in changes] for changes in (self.doubtful, self.sure))
        return sum(unclear) <= MATTERS * sum(found) and unclear[:1] <= found[:1]


def rank_functions(rounds: Sequence[Round], scale: Scale) -> Ranking:
    rounds = follow_moves(rounds)
    scaled = [(_unprofiled(base, scale.seconds[0]), _unprofiled(head, scale.seconds[1])) for base, head in rounds]
    sizes = {
        function: [(base.get(function, 0.0), head.get(function, 0.0)) for base, head in scaled]
        for function in _functions(rounds)
    }
    return _rank(rounds, sizes, scale)


def rank_operators(rounds: Sequence[Round], scale: Scale) -> list[FunctionChange]:
    """The nameless entry is the rest of the call, which is only there to be scaled with them."""
    return [change for change in rank_functions(rounds, scale).sure if change.name]


def rank_edited(rounds: Sequence[Round], scale: Scale) -> list[FunctionChange]:
    """Functions whose code changed and whose change in time lies mostly in what they call."""
    rounds = follow_moves(rounds)
    wholes = [(_whole(base), _whole(head)) for base, head in rounds]
    edited = []
    for function in _functions(rounds):
        costs = _costs(rounds, function)
        if any(a.code <= b.code or b.code <= a.code for a, b in costs):
            continue
        shares = _medians((a.total / base, b.total / head) for (a, b), (base, head) in zip(costs, wholes, strict=True))
        before, after = (share * seconds for share, seconds in zip(shares, scale.seconds, strict=True))
        steady = all(_moved(a.total, b.total) == _moved(before, after) != 0 for a, b in costs)
        below = statistics.median(abs(b.total - a.total) - 2 * abs(b.own - a.own) for a, b in costs) > 0
        if steady and below and abs(after - before) >= LEAST_SHARE * max(scale.seconds):
            edited.append(_change(function, costs, (before, after), scale.ops, native=""))
    return _largest_first(edited)[:MOST_EDITED]


def explained_share(functions: Sequence[FunctionChange], scale: Scale) -> float:
    before, after = scale.seconds
    return min(1.0, max(0.0, sum(change.difference for change in functions) * scale.ops / (after - before)))


def _rank(rounds: Sequence[Round], sizes: dict[Function, list[Pair]], scale: Scale) -> Ranking:
    least = LEAST_SHARE * max(scale.seconds)
    # Chosen by size, not by change, so that the error rate holds for all that could have been named.
    family = {function: size for function, own in sizes.items() if max(size := _medians(own)) >= least}
    sure: list[FunctionChange] = []
    doubtful: list[FunctionChange] = []
    for function, (before, after) in family.items():
        costs = _costs(rounds, function)
        times, calls = [(a.own, b.own) for a, b in costs], [(a.calls, b.calls) for a, b in costs]
        direction = statistics.median_low(_moved(*pair) for pair in times)
        holds_most = scale.by_shares and (after - before) / (scale.seconds[1] - scale.seconds[0]) >= MOST_OF_IT
        if direction * (after - before) < least and not holds_most:
            continue
        # Calls are counted exactly, so a change in them needs far fewer rounds than one in time.
        counted = _moved(*_medians(calls)) == direction != 0 and (len(set(calls)) == 1 or _differs(calls, len(family)))
        change = _change(function, costs, (before, after), scale.ops, _native(costs[0], before, after))
        by_share = holds_most and judge(sizes[function], 0, len(family)).outcome is Outcome.DIFFERENT
        (sure if counted or by_share or _differs(times, len(family)) else doubtful).append(change)
    return Ranking(_largest_first(sure), _largest_first(doubtful))


def _unprofiled(profile: Profile, seconds: float) -> dict[Function, float]:
    own = {each: cost.own * (1 - cost.overhead) for each, cost in profile.items()}
    factor = seconds / (sum(own.values()) or math.inf)
    return {function: time * factor for function, time in own.items()}


def _change(
    function: Function, costs: Sequence[tuple[Cost, Cost]], size: Pair, ops: float, native: str
) -> FunctionChange:
    calls = _medians((a.calls, b.calls) for a, b in costs)
    before, after = (seconds / ops if count else None for seconds, count in zip(size, calls, strict=True))
    return FunctionChange(
        function.name, function.file, before, after, False, calls[0] / ops, calls[1] / ops, native=native
    )


def _native(costs: tuple[Cost, Cost], before: float, after: float) -> str:
    base, head = (cost.native for cost in costs)
    parts = {
        name: (head.get(name, 0) * after - base.get(name, 0) * before) / (after - before) for name in {*base, *head}
    }
    return max((name for name in parts if parts[name] > 0.5), key=parts.__getitem__, default="")


def _differs(pairs: Sequence[Pair], family: int) -> bool:
    return judge(pairs, LEAST_CHANGE, family).outcome is Outcome.DIFFERENT


def _moved(before: float, after: float) -> int:
    """1 for up, -1 for down, and 0 for less than the least change."""
    return (after > before * (1 + LEAST_CHANGE)) - (before > after * (1 + LEAST_CHANGE))


def _medians(pairs: Iterable[Pair]) -> Pair:
    before, after = map(statistics.median, zip(*pairs, strict=True))
    return before, after


def _whole(profile: Profile) -> float:
    return sum(cost.own for cost in profile.values()) or math.inf


def _functions(rounds: Sequence[Round]) -> set[Function]:
    return {function for pair in rounds for profile in pair for function in profile}


def _costs(rounds: Sequence[Round], function: Function) -> list[tuple[Cost, Cost]]:
    return [(base.get(function, NOT_RUN), head.get(function, NOT_RUN)) for base, head in rounds]


def _largest_first(changes: Iterable[FunctionChange]) -> list[FunctionChange]:
    return sorted(changes, key=lambda change: (-abs(change.difference), change.file, change.name))
