"""Paired measurement: two live workers take turns, so that both see the same machine."""

import logging
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from mlperf_track.measure.jobs import CompareJob
from mlperf_track.measure.process import CaseFailed, CaseSkipped, CaseTimedOut
from mlperf_track.measure.progress import Ticker
from mlperf_track.measure.sampling import as_value
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import Target
from mlperf_track.measure.verdicts import NO_SIGN, from_errors, from_estimate, from_timeout
from mlperf_track.model.findings import Comparison
from mlperf_track.stats.paired import LOOKS, Estimate, Outcome, Pair, judge, round_levels

log = logging.getLogger(__name__)
Result = TypeVar("Result")
Sides = tuple[Side, Side]

ORDERS = ((0, 1), (1, 0))
MAX_PAIRS = 24  # beyond this, a process's own bias outweighs the noise of its samples
ROUND_SECONDS = 1.0  # of samples per case: slow calls get fewer pairs
TIMEOUTS_TO_BELIEVE = 2  # a single one could be a stalled machine


class _Trouble(Exception):
    """One side, or both, failed or skipped a step."""

    def __init__(self, errors: list[Exception | None], results: list[Any]) -> None:
        self.errors = errors
        self.results = results


@dataclass
class _Trial:
    target: Target
    rounds: list[Pair] = field(default_factory=list)
    timeouts: list[int] = field(default_factory=list)  # the side of each


def compare(sides: Sides, job: CompareJob) -> Iterator[Comparison]:
    """Measure round after round, and yield each case as soon as its verdict is clear."""
    deadline = time.monotonic() + job.seconds
    trials = [_Trial(target) for target in job.targets]
    ticker = Ticker()
    while trials and time.monotonic() < deadline:
        for trial in list(trials):
            if time.monotonic() >= deadline:
                break
            if ticker.is_due():
                log.info("  round %d: %d of %d undecided", len(trial.rounds) + 1, len(trials), len(job.targets))
            if comparison := _advance(trial, sides, job):
                trials.remove(trial)
                yield comparison
        for side in sides:
            side.end_process()
    for trial in trials:
        estimate = _judge(trial, job) if trial.rounds else None
        yield from_estimate(job, trial.target, estimate, trial.rounds)


def _advance(trial: _Trial, sides: Sides, job: CompareJob) -> Comparison | None:
    try:
        trial.rounds.append(_round(sides, trial.target))
    except _Trouble as trouble:
        for side in sides:
            side.abandon()
        return _after_trouble(trial, trouble, job, sides[0].suite.timeout(trial.target.benchmark))
    if len(trial.rounds) not in LOOKS:
        return None
    estimate = _judge(trial, job)
    comparison = from_estimate(job, trial.target, estimate, trial.rounds)
    if estimate.outcome is not Outcome.UNCLEAR or len(trial.rounds) == LOOKS[-1]:
        return comparison
    return replace(comparison, reason=NO_SIGN) if estimate.no_sign and trial.target.case in job.hunches else None


def _judge(trial: _Trial, job: CompareJob) -> Estimate:
    return judge(trial.rounds, job.threshold, len(job.targets), may_flip=not trial.target.benchmark.is_timing)


def _after_trouble(trial: _Trial, trouble: _Trouble, job: CompareJob, timeout: float) -> Comparison | None:
    """A call that keeps timing out on one side, and takes under half that time on the other, is slower."""
    calls = trial.target.benchmark.entry.get("number") or 1  # a timeout covers a whole sample
    for slow, quick in ORDERS:
        warmed = trouble.results[quick]
        if isinstance(trouble.errors[slow], CaseTimedOut) and isinstance(warmed, dict) and "call_seconds" in warmed:
            trial.timeouts.append(slow)
            if set(trial.timeouts) != {slow} or trial.rounds or warmed["call_seconds"] * calls > timeout / 2:
                break
            if len(trial.timeouts) < TIMEOUTS_TO_BELIEVE:
                return None
            return from_timeout(job, trial.target, slow, warmed["call_seconds"], timeout, calls)
    return from_errors(job, trial.target, trouble.errors)


def _round(sides: Sides, target: Target) -> Pair:
    _on_both(sides, lambda side: side.open(target))
    _on_both(sides, Side.ready)
    if target.benchmark.is_timing:
        levels = round_levels(_sample_pairs(sides))
    else:
        levels = _on_both(sides, lambda side: as_value(side.call("run")))
    _on_both(sides, Side.finish)
    return levels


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
        raise _Trouble(errors, results)
    return results[0], results[1]
