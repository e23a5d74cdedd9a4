"""Two sides that take turns at each step."""

import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from mlperf_track.measure.process import CaseFailed, CaseSkipped
from mlperf_track.measure.side import Side
from mlperf_track.measure.worker.case import SAMPLE_SECONDS
from mlperf_track.stats.paired import Pair

Result = TypeVar("Result")
Sides = tuple[Side, Side]

ORDERS = ((0, 1), (1, 0))
WARMUP_SECONDS = 0.02  # for each side. Shorter than asv's, since both sides of a pair keep warming at the same pace


class RoundFailed(CaseFailed):
    """One side, or both, failed or skipped a step."""

    def __init__(self, errors: list[Exception | None], results: list[Any]) -> None:
        super().__init__(str(next(filter(None, errors))))
        self.errors = errors
        self._results = results

    def call_seconds(self, side: int) -> float | None:
        """Of a side that worked, if the step was to time a call."""
        match self._results[side]:
            case {"call_seconds": float(seconds)} | [float(seconds), _]:
                return seconds
        return None


@dataclass(frozen=True)
class WarmUp:
    first_call: Pair
    calls: int  # on each side, the first among them
    number: int  # of calls that make a sample
    one_core: bool  # both sides ran on one thread without waiting, and are now held on one core
    is_only_call: bool = False  # the benchmark allows no second one in a process


def on_both(
    sides: Sides, step: Callable[[Side], Result], order: tuple[int, int] | None = None
) -> tuple[Result, Result]:
    """Do a step on one side and then the other, even if the first fails: the verdict depends on both."""
    results: list[Any] = [None, None]
    errors: list[Exception | None] = [None, None]
    for index in order or random.choice(ORDERS):
        try:
            results[index] = step(sides[index])
        except (CaseFailed, CaseSkipped) as error:
            errors[index] = error
    if any(errors):
        raise RoundFailed(errors, results)
    return results[0], results[1]


def warm_up(sides: Sides, least_calls: int = 2) -> WarmUp:
    """Both sides make the same calls, so that neither is further along when timing starts.

    The first call doesn't count towards the time: it may compile, and say nothing of the next ones.
    """
    first = on_both(sides, lambda side: side.call("first_call"))
    if any(side["is_only_call"] for side in first):
        only_call = like_for_like(*([side["seconds"], side["free_seconds"]] for side in first))
        return WarmUp(only_call, 1, 1, one_core=False, is_only_call=True)
    fixed_number, asked = first[0]["fixed_number"], first[0]["warmup_time"]
    seconds = len(sides) * (WARMUP_SECONDS if asked < 0 else asked)
    number, calls = fixed_number or 1, 1
    one_core = all(side["one_core"] for side in first)
    is_slow = min(side["call_seconds"] for side in first) >= max(SAMPLE_SECONDS, seconds)
    deadline = time.monotonic() + seconds
    is_warm = is_slow and calls >= least_calls
    while not is_warm:
        start = time.monotonic()
        samples = _sample_both(sides, number)
        calls += number
        one_core = all(free is not None for _, free in samples)
        is_long_enough = bool(fixed_number) or time.monotonic() - start >= SAMPLE_SECONDS
        is_warm = is_long_enough and calls >= least_calls and time.monotonic() >= deadline
        number *= 1 if is_long_enough else 2
    core = random.choice(list(os.sched_getaffinity(0))) if one_core and sys.platform == "linux" else None
    on_both(sides, lambda side: side.call("end_warm_up", core=core))
    return WarmUp((first[0]["seconds"], first[1]["seconds"]), calls, number, one_core)


def sample_in_turns(sides: Sides, number: int) -> Iterator[tuple[Pair, Pair]]:
    """Without end. Each side goes first once in every two pairs, so that neither gains by its place."""
    while True:
        orders = random.sample(ORDERS, len(ORDERS))
        yield (
            like_for_like(*_sample_both(sides, number, orders[0])),
            like_for_like(*_sample_both(sides, number, orders[1])),
        )


def _sample_both(sides: Sides, number: int, order: tuple[int, int] | None = None) -> tuple[list[Any], list[Any]]:
    return on_both(sides, lambda side: side.call("sample", number=number), order)


def like_for_like(base: list[Any], head: list[Any]) -> Pair:
    """Times on a free core are used only if both sides have one: else a busy machine would favour one side."""
    (base_timed, base_free), (head_timed, head_free) = base, head
    return (base_free, head_free) if base_free and head_free else (base_timed, head_timed)
