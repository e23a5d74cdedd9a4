"""Measure one case at one commit as asv does, so that both tools add to one series."""

import math
import statistics
import time
from dataclasses import replace
from typing import Any

from mlperf_track.measure.process import CaseFailed, CaseSkipped, CaseTimedOut
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Measurement, State
from mlperf_track.store.result_file import MAX_MAGNITUDE


def measure(side: Side, target: Target, *, once: bool = False) -> Measurement:
    """With `once`, a timing is that of a single call."""
    started = time.monotonic()
    try:
        measurement = _try_once(side, target) if once else _measure(side, target)
    except (CaseFailed, CaseSkipped) as error:
        state = State.SKIPPED if isinstance(error, CaseSkipped) else State.FAILED
        measurement = Measurement(target.case, state, reason=str(error), timed_out=isinstance(error, CaseTimedOut))
    return replace(measurement, duration=time.monotonic() - started)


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
