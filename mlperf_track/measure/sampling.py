"""Measure one case at one commit as asv does, so that both tools add to one series."""

import math
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mlperf_track.measure.process import CaseFailed, CaseSkipped, CaseTimedOut
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.runners.in_passes import PassRunner, Reading
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Case, Measurement, State
from mlperf_track.store.result_file import MAX_MAGNITUDE

# For cases that get one value a pass: the most passes, and how many are enough once that many seconds have gone
MOST_PASSES = 7
ENOUGH_PASSES = ((3, 3.0), (1, 60.0))


def measure_all(
    side: Side, targets: Sequence[Target], budget: Budget, *, once: bool = False
) -> Iterator[tuple[Target, Measurement]]:
    runner = side.suite.runner
    if isinstance(runner, PassRunner):
        yield from _in_passes(side, runner, targets, once)
        return
    for target in targets:
        yield target, measure(side, target, once=once)
        if not budget.left:
            return


def measure(side: Side, target: Target, *, once: bool = False) -> Measurement:
    """With `once`, a timing is that of a single call."""
    started = time.monotonic()
    try:
        measurement = _try_once(side, target) if once else _measure(side, target)
    except (CaseFailed, CaseSkipped) as error:
        measurement = _from_error(target, error)
    return replace(measurement, duration=time.monotonic() - started)


def _from_error(target: Target, error: Exception) -> Measurement:
    state = State.SKIPPED if isinstance(error, CaseSkipped) else State.FAILED
    return Measurement(target.case, state, reason=str(error), timed_out=isinstance(error, CaseTimedOut))


def _in_passes(
    side: Side, runner: PassRunner, targets: Sequence[Target], once: bool
) -> Iterator[tuple[Target, Measurement]]:
    """The first pass compiles bytecode and fills caches, so it counts only if it is the only one."""
    started = time.monotonic()
    readings: dict[Case, list[Reading]] = {target.case: [] for target in targets}
    left, passes = list(targets), 0
    while left and not (passes if once else _are_enough(passes - 1, time.monotonic() - started)):
        results, passes = runner.make_pass(side, left).results, passes + 1
        for target in list(left):
            if isinstance(result := results[target.case], Reading):
                readings[target.case].append(result)
            else:
                left.remove(target)
                yield target, _from_error(target, result)
    duration = (time.monotonic() - started) / len(targets)
    for target in left:
        yield target, replace(_from_readings(target, readings[target.case][0 if once else 1 :]), duration=duration)


def _are_enough(passes: int, seconds: float) -> bool:
    return passes >= MOST_PASSES or any(passes >= least and seconds >= spent for least, spent in ENOUGH_PASSES)


def _from_readings(target: Target, readings: Sequence[Reading]) -> Measurement:
    samples = tuple(each.value for each in readings)
    mean = statistics.fmean(samples) if target.benchmark.is_timing else None
    number = min(each.calls for each in readings)
    return Measurement(target.case, State.MEASURED, statistics.median(samples), samples, number, mean=mean)


def _try_once(side: Side, target: Target) -> Measurement:
    with side.opened(target):
        value = side.call("first_call")["seconds"] if target.benchmark.is_timing else as_value(side.call("run"))
    return Measurement(target.case, State.MEASURED, value)


def _measure(side: Side, target: Target) -> Measurement:
    rounds = max(1, int(target.benchmark.entry.get("rounds", 1)))
    samples: list[float] = []
    for number in range(1, rounds + 1):
        with side.opened(target):
            result = side.call("run", with_mean=number == rounds)
        samples += _samples(result)
    if not samples:
        return Measurement(target.case, State.MEASURED, _as_number(result))
    median, ratio = statistics.median(samples), result.get("mean_over_median")
    mean = median * ratio if ratio else statistics.fmean(samples)
    return Measurement(target.case, State.MEASURED, median, tuple(samples), result["number"], mean=mean)


def as_value(result: Any) -> float:
    """What a memory or `track_` benchmark returned, as one finite number."""
    return statistics.fmean(samples) if (samples := _samples(result)) else _as_number(result)


def _samples(result: Any) -> list[float]:
    """Of a timing, or of a `track_` benchmark that returns the same dict."""
    if not (isinstance(result, dict) and isinstance(result.get("samples"), list) and "number" in result):
        return []
    if not isinstance(result["number"], int) or not 0 < result["number"] < MAX_MAGNITUDE:
        raise CaseFailed(f"the benchmark returned samples with the number {result['number']!r:.80}, which is no count")
    return list(map(_as_number, result["samples"]))


def _as_number(result: Any) -> float:
    if isinstance(result, float) and math.isnan(result):
        raise CaseSkipped("the benchmark returned NaN")
    if not isinstance(result, int | float) or abs(result) > MAX_MAGNITUDE:
        raise CaseFailed(f"the benchmark returned {result!r:.80}, which is no number within ±{MAX_MAGNITUDE:g}")
    return float(result)
