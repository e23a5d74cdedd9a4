"""Profiles as plain data, and how the functions of two commits correspond."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mlperf_track.stats.paired import Pair, round_levels

TICK = 1e-9  # seconds: a call too short for the clock has still run
LEAST_KEPT = 0.1  # of a raw time, when the profiler's estimated overhead is taken off
PREEMPTED = 2.0  # times a function's best: more than a change of the machine's pace


class Function(NamedTuple):
    file: str  # from its import root; empty for an operator
    name: str  # qualified


@dataclass(frozen=True)
class Cost:
    """What a function took of one timed call, under the profiler."""

    own: float = 0.0  # seconds, with the built-ins that it calls
    calls: float = 0.0
    total: float = 0.0  # with everything that it calls
    overhead: float = 0.0  # the share of `own` that the profiler added
    native: Mapping[str, float] = field(default_factory=dict)  # each built-in's share of the rest
    code: frozenset[str] = frozenset()  # digests: a property's getter and setter, or two lambdas, share a name


Profile = dict[Function, Cost]
Round = tuple[Profile, Profile]  # base and head, from one fresh pair of processes
NOT_RUN = Cost()


def from_entries(entries: Iterable[Mapping[str, Any]]) -> Profile:
    """From the worker's. A comprehension adds to its function's own time, but is no call of it."""
    groups = defaultdict(list)
    for entry in entries:
        groups[Function(entry["file"], entry["name"])].append(entry)
    profile = {}
    for function, parts in groups.items():
        outer = [part for part in parts if not part["inner"]] or parts
        own = sum(part["own"] for part in parts) or TICK
        overhead = min(1 - LEAST_KEPT, sum(part["overhead"] for part in parts) / own)
        native: defaultdict[str, float] = defaultdict(float)
        for part in parts:
            for name, seconds in part["native"].items():
                native[name] += min(1.0, seconds / own / (1 - overhead))
        profile[function] = Cost(
            own=own,
            calls=sum(part["calls"] for part in outer),
            total=sum(part["total"] for part in outer),
            overhead=overhead,
            native=native,
            code=frozenset(part["code"] for part in outer),
        )
    return profile


def from_operators(operators: Mapping[str, Sequence[float]]) -> Profile:
    return {Function("", name): Cost(seconds, calls) for name, (seconds, calls) in operators.items()}


def typical(turns: Sequence[Round], with_builtins: Round) -> Round:
    """One round from the turns that its two processes took. The machine's pace cancels within a turn."""
    merged: Round = ({}, {})
    for function in {function for turn in turns for profile in turn for function in profile}:
        costs = [(base.get(function, NOT_RUN), head.get(function, NOT_RUN)) for base, head in turns]
        # A median would drop a function that runs only now and then, such as a flush.
        is_occasional = any(len({bool(cost.calls) for cost in of_side}) > 1 for of_side in zip(*costs, strict=True))
        levels = _means if is_occasional else _levels
        own = levels([(a.own, b.own) for a, b in costs])
        total = levels([(a.total, b.total) for a, b in costs])
        for side, profile in enumerate(merged):
            counts = [pair[side].calls for pair in costs]
            if calls := statistics.fmean(counts) if is_occasional else statistics.median_low(counts):
                ran = [pair[side] for pair in costs if pair[side].calls]
                overhead = statistics.median(cost.overhead for cost in ran)
                native = with_builtins[side].get(function, NOT_RUN).native
                profile[function] = Cost(own[side], calls, total[side], overhead, native, ran[0].code)
    return merged


def _means(times: Sequence[Pair]) -> Pair:
    base, head = map(statistics.fmean, zip(*times, strict=True))
    return base, head


def _levels(times: Sequence[Pair]) -> Pair:
    """A preemption lands whole in one function, and often in the same one each turn: such turns are left out."""
    best = tuple(min((pair[side] for pair in times if pair[side]), default=0.0) for side in (0, 1))
    calm = [(a, b) for a, b in times if a <= PREEMPTED * best[0] and b <= PREEMPTED * best[1]]
    return round_levels(calm) if calm else (best[0], best[1])


def follow_moves(rounds: Sequence[Round]) -> list[Round]:
    """Give the head's name to a function that only moved to another file, or was only renamed."""
    before, after = ({function: cost for pair in rounds for function, cost in pair[side].items()} for side in (0, 1))
    moves: dict[Function, Function] = {}
    likenesses: tuple[Callable[[Function, Cost], Hashable], ...] = (
        lambda function, _: function.name,
        lambda _, cost: cost.code,
    )
    for likeness in likenesses:
        gone = {each: likeness(each, before[each]) for each in before.keys() - after.keys() - moves.keys()}
        new = {each: likeness(each, after[each]) for each in after.keys() - before.keys() - set(moves.values())}
        new_by_likeness = _unambiguous(new)
        moves |= {old: new_by_likeness[key] for key, old in _unambiguous(gone).items() if key in new_by_likeness}
    return [({moves.get(function, function): cost for function, cost in base.items()}, head) for base, head in rounds]


def _unambiguous(keys: Mapping[Function, Hashable]) -> dict[Hashable, Function]:
    counts = Counter(keys.values())
    return {key: function for function, key in keys.items() if key and counts[key] == 1}
