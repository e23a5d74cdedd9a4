"""Rounds for cases that get their values together: each side makes a whole pass, and ends before the other starts."""

import os
import random
import sys
import time
from collections.abc import Mapping, Sequence

from mlperf_track.measure.runners.in_passes import Hold, PassRunner, Reading
from mlperf_track.measure.suite import Target
from mlperf_track.measure.turns import RoundFailed, Sides, like_for_like, on_both
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.comparisons import Round
from mlperf_track.stats.paired import round_levels

Readings = tuple[Reading, Reading]


class PairedPasses:
    def __init__(self, sides: Sides, runner: PassRunner) -> None:
        self._sides = sides
        self._runner = runner
        self._is_warm = False
        self._single_threaded_from: int | None = None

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
        hold = None
        if self._single_threaded_from is not None and sys.platform == "linux":
            hold = Hold(random.choice(list(os.sched_getaffinity(0))), self._single_threaded_from)
        passes = on_both(self._sides, lambda side: self._runner.make_pass(side, targets, hold))
        steps = [each.single_threaded_from for each in passes if each.single_threaded_from is not None]
        self._single_threaded_from = max(steps) if len(steps) == len(passes) else None
        readings = {}
        for target in targets:
            base, head = (each.results[target.case] for each in passes)
            if isinstance(base, Reading) and isinstance(head, Reading):
                readings[target.case] = base, head
            else:
                failures[target.case] = _failure(target, (base, head))
        return readings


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
