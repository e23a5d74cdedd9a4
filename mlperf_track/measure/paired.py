"""Paired measurement: round after round, until each case has a verdict."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mlperf_track.evidence.verdicts import judged, shows_no_sign
from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.jobs import CompareJob
from mlperf_track.measure.process import CaseTimedOut
from mlperf_track.measure.progress import Budget, Ticker
from mlperf_track.measure.rounds import measure_round
from mlperf_track.measure.suite import Target
from mlperf_track.measure.turns import ORDERS, RoundFailed, Sides
from mlperf_track.measure.verdicts import from_errors, from_timeout, unmeasured
from mlperf_track.model.findings import Comparison, Stop
from mlperf_track.stats.paired import LOOKS

log = logging.getLogger(__name__)

TIMEOUTS_TO_BELIEVE = 2  # a single one could be a stalled machine


@dataclass
class _Trial:
    target: Target
    so_far: Comparison  # holds the rounds; not judged yet
    timeouts: list[int] = field(default_factory=list)  # the side of each


def compare(sides: Sides, job: CompareJob) -> Iterator[Comparison]:
    """Measure round after round, and yield each case as soon as its verdict is clear."""
    budget, ticker = Budget(job.seconds), Ticker()
    base_packages, head_packages = (digest(side.installation.dependencies) for side in sides)
    trials = {target.case: _start(job, target, (base_packages, head_packages)) for target in job.targets}
    while trials and budget.left:
        for case, trial in list(trials.items()):
            if not budget.left:
                break
            if ticker.is_due():
                log.info("  round %d: %d of %d undecided", len(trial.so_far.rounds) + 1, len(trials), len(job.targets))
            if comparison := _advance(trial, sides, job):
                del trials[case]
                yield comparison
        for side in sides:
            side.end_process()
    for trial in trials.values():
        yield judged(trial.so_far) if trial.so_far.rounds else trial.so_far


def _start(job: CompareJob, target: Target, packages: tuple[str, str]) -> _Trial:
    """Only now are the sides installed, so only now can their packages be checked against the earlier rounds'."""
    start = replace(unmeasured(job, target), packages=packages)
    earlier = job.earlier.get(target.case)
    if earlier is not None and earlier.packages == packages:
        log.debug("%s goes on after %d stored rounds", target.case.label, len(earlier.rounds))
        start = replace(start, rounds=earlier.rounds, family=max(start.family, earlier.family))
    return _Trial(target, start)


def _advance(trial: _Trial, sides: Sides, job: CompareJob) -> Comparison | None:
    rounds = trial.so_far.rounds
    try:
        new = measure_round(sides, trial.target, rounds, trial.so_far.threshold, trial.so_far.family)
    except RoundFailed as trouble:
        for side in sides:
            side.abandon()
        return _after_trouble(trial, trouble, job, sides[0].suite.timeout(trial.target.benchmark))
    trial.so_far = replace(trial.so_far, rounds=(*rounds, new))
    if len(trial.so_far.rounds) not in LOOKS:
        return None
    comparison = judged(trial.so_far)
    if comparison.verdict.decides or comparison.stop is Stop.OUT_OF_ROUNDS:
        return comparison
    if trial.target.case in job.tentative and shows_no_sign(comparison):
        return replace(comparison, stop=Stop.NO_SIGN)
    return None


def _after_trouble(trial: _Trial, trouble: RoundFailed, job: CompareJob, timeout: float) -> Comparison | None:
    """A call that keeps timing out on one side, and takes under half that time on the other, is slower."""
    calls = trial.target.benchmark.entry.get("number") or 1  # a timeout covers a whole sample
    for slow, quick in ORDERS:
        quick_seconds = trouble.call_seconds(quick)
        if not isinstance(trouble.errors[slow], CaseTimedOut) or quick_seconds is None:
            continue
        trial.timeouts.append(slow)
        every_time = set(trial.timeouts) == {slow} and not trial.so_far.rounds
        if not every_time or quick_seconds * calls > timeout / 2:
            break
        if len(trial.timeouts) < TIMEOUTS_TO_BELIEVE:
            return None
        return from_timeout(job, trial.target, slow, quick_seconds, timeout, calls)
    return from_errors(job, trial.target, trouble.errors)
