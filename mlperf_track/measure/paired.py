"""Paired measurement: round after round, until each case has a verdict."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mlperf_track.measure.jobs import CompareJob
from mlperf_track.measure.process import CaseTimedOut
from mlperf_track.measure.progress import Ticker
from mlperf_track.measure.rounds import ORDERS, RoundFailed, Sides, measure_round
from mlperf_track.measure.suite import Target
from mlperf_track.measure.verdicts import NO_SIGN, from_errors, from_estimate, from_timeout
from mlperf_track.model.findings import Comparison, Round
from mlperf_track.stats.paired import LOOKS, Estimate, Outcome, judge_means

log = logging.getLogger(__name__)

TIMEOUTS_TO_BELIEVE = 2  # a single one could be a stalled machine


@dataclass
class _Trial:
    target: Target
    rounds: list[Round] = field(default_factory=list)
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
        trial.rounds.append(measure_round(sides, trial.target, trial.rounds, job.threshold))
    except RoundFailed as trouble:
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
    return judge_means(trial.rounds, job.threshold, len(job.targets), may_flip=not trial.target.benchmark.is_timing)


def _after_trouble(trial: _Trial, trouble: RoundFailed, job: CompareJob, timeout: float) -> Comparison | None:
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
