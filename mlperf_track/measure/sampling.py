"""Measure one case at one commit as asv does, so that both tools add to one series."""

import math
import statistics
import time
from typing import Any

from mlperf_track.measure.process import CaseFailed, CaseSkipped
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Measurement, State


def measure(side: Side, target: Target) -> Measurement:
    started = time.monotonic()
    samples: list[float] = []
    number = None
    try:
        for _ in range(max(1, int(target.benchmark.entry.get("rounds", 1)))):
            with side.opened(target):
                result = side.call("run")
            if isinstance(result, dict) and {"samples", "number"} <= result.keys():
                samples += result["samples"]
                number = result["number"]
        value = statistics.median(samples) if samples else as_value(result)
    except (CaseFailed, CaseSkipped) as error:
        state = State.SKIPPED if isinstance(error, CaseSkipped) else State.FAILED
        return Measurement(target.case, state, reason=str(error), duration=time.monotonic() - started)
    return Measurement(target.case, State.MEASURED, value, tuple(samples), number, duration=time.monotonic() - started)


def as_value(result: Any) -> float:
    """What a memory or `track_` benchmark returned, as a finite number."""
    if not isinstance(result, int | float) or math.isinf(result):
        raise CaseFailed(f"the benchmark returned {result!r:.80}, which is not a finite number")
    if math.isnan(result):
        raise CaseSkipped("the benchmark returned NaN")
    return float(result)
