"""One round: two live workers take turns, so that both see the same machine."""

import os
import random
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from mlperf_track.measure.process import CaseFailed, CaseSkipped
from mlperf_track.measure.sampling import as_value
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import Target
from mlperf_track.model.findings import Round
from mlperf_track.stats.paired import Pair, round_levels

Result = TypeVar("Result")
Sides = tuple[Side, Side]

ORDERS = ((0, 1), (1, 0))
MAX_PAIRS = 24  # beyond this, a process's own bias outweighs the noise of its samples
ROUND_SECONDS = 1.0  # of samples per case: slow calls get fewer pairs


class RoundFailed(Exception):
    """One side, or both, failed or skipped a step."""

    def __init__(self, errors: list[Exception | None], results: list[Any]) -> None:
        self.errors = errors
        self.results = results


def measure_round(sides: Sides, target: Target, earlier: Sequence[Round], threshold: float) -> Round:
    """Raises RoundFailed. `earlier` rounds and `threshold` decide how long it samples."""
    _on_both(sides, lambda side: side.open(target))
    _on_both(sides, Side.ready)
    if target.benchmark.is_timing:
        levels = round_levels(_sample_pairs(sides))
    else:
        levels = _on_both(sides, lambda side: as_value(side.call("run")))
    _on_both(sides, Side.finish)
    return Round(*levels)


def _sample_pairs(sides: Sides) -> list[Pair]:
    warmed = _on_both(sides, lambda side: side.call("warm_up"))
    if sys.platform == "linux" and all(side["one_core"] for side in warmed):
        core = random.choice(list(os.sched_getaffinity(0)))
        _on_both(sides, lambda side: side.call("hold_core", core=core))
    number = min(side["number"] for side in warmed)
    pair_seconds = number * sum(side["call_seconds"] for side in warmed)
    repeats = max(1, min(MAX_PAIRS, int(ROUND_SECONDS / pair_seconds)) // len(ORDERS))
    orders = list(ORDERS) * repeats
    random.shuffle(orders)
    return [
        _like_for_like(*_on_both(sides, lambda side: side.call("sample", number=number), order)) for order in orders
    ]


def _like_for_like(base: list[Any], head: list[Any]) -> Pair:
    """Times on a free core are used only if both sides have one: else a busy machine would favour one side."""
    (base_timed, base_free), (head_timed, head_free) = base, head
    return (base_free, head_free) if base_free and head_free else (base_timed, head_timed)


def _on_both(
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
