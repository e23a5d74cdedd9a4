"""Rounds for cases that get their values together, from whole passes.

A machine's pace changes within milliseconds. So passes that use one thread run at once on one core, where the scheduler
makes them take turns that often, and each is charged only its own time. Other passes run one after the other.
"""

import logging
import math
import os
import random
import sys
import time
from collections.abc import Mapping, Sequence

import psutil

from mlperf_track.measure.process import CaseFailed
from mlperf_track.measure.runners.in_passes import Hold, Pass, PassRunner, Reading, finish_in_turns
from mlperf_track.measure.suite import Target
from mlperf_track.measure.turns import ORDERS, RoundFailed, Sides, like_for_like, on_both
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.comparisons import Round
from mlperf_track.stats.paired import round_levels

log = logging.getLogger(__name__)

Readings = tuple[Reading, Reading]
Passes = tuple[Pass, Pass]

# Code that runs until a clock says so gets half as far on a shared core, and would seem twice as fast.
LEAST_SHARE = 0.75  # of its quickest time alone
TIME_SLICE = 0.001  # seconds. What is shorter is hardly interrupted
TRIES_TO_SHARE = 3
MEMORY_SHARE = 0.5  # of what is available. A container's own limit may be lower


class PairedPasses:
    def __init__(self, sides: Sides, runner: PassRunner) -> None:
        self._sides = sides
        self._runner = runner
        self._is_warm = False
        self._single_threaded_from: int | None = None
        self._quickest_alone: dict[tuple[int, Case], float] = {}  # by side
        self._tries_left = TRIES_TO_SHARE if sys.platform == "linux" else 0

    def measure_round(self, targets: Sequence[Target], seconds: float) -> dict[Case, Round | RoundFailed]:
        """One pass on each side, and more while they fit in `seconds`."""
        failures: dict[Case, RoundFailed] = {}
        if not self._is_warm:  # the first pass compiles bytecode and fills caches, which one side may have already
            self._pair(targets, failures)
            self._is_warm = True
        start, elapsed = time.monotonic(), 0.0
        pairs: list[dict[Case, Readings]] = []
        while (left := [each for each in targets if each.case not in failures]) and _has_time(pairs, elapsed, seconds):
            pairs.append(self._pair(left, failures))
            elapsed = time.monotonic() - start
        return {**{each.case: _round([pair[each.case] for pair in pairs], elapsed) for each in left}, **failures}

    def _pair(self, targets: Sequence[Target], failures: dict[Case, RoundFailed]) -> dict[Case, Readings]:
        passes = self._passes(targets)
        readings = {}
        for target in targets:
            base, head = (each.results[target.case] for each in passes)
            if isinstance(base, Reading) and isinstance(head, Reading):
                readings[target.case] = base, head
            else:
                failures[target.case] = _failure(target, (base, head))
        return readings

    def _passes(self, targets: Sequence[Target]) -> Passes:
        if self._single_threaded_from is None or self._tries_left <= 0:
            return self._one_after_the_other(targets)
        shared = self._on_one_core(targets, self._single_threaded_from)
        if not self._are_as_alone(shared):
            alone = self._one_after_the_other(targets)  # which also tells if the machine has only become quicker
            if not self._are_as_alone(shared):
                log.debug("The passes behave otherwise on a shared core, so this pair ran one after the other")
                self._tries_left -= 1
                return alone
        self._tries_left += 1
        return shared

    def _on_one_core(self, targets: Sequence[Target], first_step: int) -> Passes:
        hold = Hold(random.choice(list(os.sched_getaffinity(0))), first_step)
        order = random.choice(ORDERS)
        passes = finish_in_turns([self._runner.pass_in_steps(self._sides[index], targets, hold) for index in order])
        return passes[order.index(0)], passes[order.index(1)]

    def _one_after_the_other(self, targets: Sequence[Target]) -> Passes:
        passes = on_both(self._sides, lambda side: self._runner.make_pass(side, targets))
        steps = [each.single_threaded_from for each in passes if each.single_threaded_from is not None]
        both_fit = sum(each.peak_bytes for each in passes) <= MEMORY_SHARE * psutil.virtual_memory().available
        self._single_threaded_from = max(steps) if len(steps) == len(passes) and both_fit else None
        for key, seconds in _free_times(passes).items():
            self._quickest_alone[key] = min(seconds, self._quickest_alone.get(key, math.inf))
        return passes

    def _are_as_alone(self, shared: Passes) -> bool:
        """A failure doesn't count either: the sides may have wanted the same port, or too much memory."""
        results = (result for each in shared for result in each.results.values())
        if any(each.is_disturbed for each in shared) or any(isinstance(result, CaseFailed) for result in results):
            return False
        alone = self._quickest_alone
        return all(free + TIME_SLICE >= LEAST_SHARE * alone.get(key, 0) for key, free in _free_times(shared).items())


def _free_times(passes: Passes) -> dict[tuple[int, Case], float]:
    return {
        (side, case): result.free
        for side, made in enumerate(passes)
        for case, result in made.results.items()
        if isinstance(result, Reading) and result.free
    }


def _has_time(pairs: Sequence[Mapping[Case, Readings]], elapsed: float, seconds: float) -> bool:
    return not pairs or elapsed + elapsed / len(pairs) <= seconds


def _failure(target: Target, results: Sequence[Reading | Exception]) -> RoundFailed:
    errors = [each if isinstance(each, Exception) else None for each in results]
    is_timing = target.benchmark.is_timing
    times = [{"call_seconds": each.value} if isinstance(each, Reading) and is_timing else None for each in results]
    return RoundFailed(errors, times)


def _round(pairs: Sequence[Readings], seconds: float) -> Round:
    """Each reading is of a whole process, so one that is far off is the machine's doing, like an odd round."""
    levels = round_levels([like_for_like([base.value, base.free], [head.value, head.free]) for base, head in pairs])
    first_calls = [(base.first_call, head.first_call) for base, head in pairs if base.first_call and head.first_call]
    return Round(
        *levels,
        calls=sum(min(base.calls, head.calls) for base, head in pairs),
        warmup_calls=len(first_calls),
        first_call=round_levels(first_calls) if first_calls else None,
        seconds=seconds,
        one_at_a_time=True,
    )
