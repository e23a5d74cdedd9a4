"""One round: a case in a fresh pair of processes, which take turns so that both see the same machine."""

import logging
import random
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from mlperf_track.measure.sampling import as_value
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import Target
from mlperf_track.measure.turns import RoundFailed, Sides, on_both, sample_in_turns, warm_up
from mlperf_track.model.comparisons import Round
from mlperf_track.stats.paired import Pair
from mlperf_track.stats.samples import Length, first_length, next_length, slow_start, summarise

log = logging.getLogger(__name__)

_OUT_OF_MEMORY = re.compile(r"(?i)out ?of ?memory|ResourceExhausted|RESOURCE_EXHAUSTED|ALLOC_FAILED")


def measure_round(sides: Sides, target: Target, earlier: Sequence[Round], threshold: float, family: int = 1) -> Round:
    """Raises RoundFailed. `earlier` rounds, the threshold and the number of cases decide how long it samples."""
    varied_input = _prepare_input(sides, target)
    if not any(each.one_at_a_time for each in earlier):
        try:
            return replace(_together(sides, target, earlier, threshold, family), varied_input=varied_input)
        except RoundFailed as failure:
            summaries = (str(error).partition("\n")[0] for error in failure.errors if error)
            if not any(map(_OUT_OF_MEMORY.search, summaries)):
                raise
    measured = replace(_one_at_a_time(sides, target), varied_input=varied_input)
    if not any(each.one_at_a_time for each in earlier):
        log.warning("%s: both sides don't fit in memory at once, so whole processes take turns", target.case.label)
    return measured


def _prepare_input(sides: Sides, target: Target) -> bool:
    """Whether the sides' input differs. It is then made anew for each round, so that its luck counts as noise."""
    base, head = on_both(sides, lambda side: side.inputs.of(target))
    if base is None or head is None:
        return False
    differs = base.digest != head.digest
    if differs and target.case in base.used_by:
        for side, shared in zip(sides, (base, head), strict=True):
            side.inputs.discard(shared)
        _prepare_input(sides, target)
    base.used_by.add(target.case)
    return differs


def _together(sides: Sides, target: Target, earlier: Sequence[Round], threshold: float, family: int) -> Round:
    start = time.monotonic()
    if sides[0].preloaded != sides[1].preloaded:  # an import can set threads or precision for all later cases
        for side in sides:
            side.end_process()
    on_both(sides, lambda side: side.open(target))
    on_both(sides, Side.ready)
    if target.benchmark.is_timing:
        measured = _timed(sides, earlier, next_length(earlier, threshold) if earlier else first_length(family))
    else:
        measured = Round(*on_both(sides, lambda side: as_value(side.call("run"))))
    on_both(sides, Side.finish)
    return replace(measured, overhead=time.monotonic() - start - measured.seconds)


def _timed(sides: Sides, earlier: Sequence[Round], length: Length) -> Round:
    warmed = warm_up(sides, least_calls=earlier[0].warmup_calls if earlier else 1)
    if warmed.is_only_call:
        return Round(*warmed.first_call)
    # Rounds start at the same call, so equal lengths would meet a periodic slow call equally often, whatever its share.
    length = length.scaled(random.uniform(0.8, 1.25))
    pairs: list[Pair] = []
    start = time.monotonic()
    for two_pairs in sample_in_turns(sides, warmed.number):
        pairs += two_pairs
        if length.is_reached(time.monotonic() - start, len(pairs), len(pairs) * warmed.number):
            break
    seconds = time.monotonic() - start
    skipped = 0 if earlier else slow_start(pairs)
    return replace(
        summarise(pairs[skipped:], warmed.number),
        warmup_calls=warmed.calls + skipped * warmed.number,
        first_call=warmed.first_call,
        seconds=seconds,
    )


def _one_at_a_time(sides: Sides, target: Target) -> Round:
    """Each side's process ends before the other's starts."""

    for side in sides:
        side.abandon()  # unlike a kill, it returns only when the memory is free
        side.end_process()

    def alone(side: Side) -> tuple[float, int]:
        with side.opened(target):
            result = side.call("run")
        side.end_process()
        calls = len(result["samples"]) * result["number"] if target.benchmark.is_timing else 1
        return as_value(result), calls

    (base, base_calls), (head, head_calls) = on_both(sides, alone)
    return Round(base, head, calls=min(base_calls, head_calls), one_at_a_time=True)
