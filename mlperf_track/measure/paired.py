"""Paired measurement: round after round, until each case has a verdict."""

import logging
import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from mlperf_track.evidence.verdicts import all_or_nothing, judged, shows_no_sign
from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.jobs import CompareJob
from mlperf_track.measure.passes import PairedPasses
from mlperf_track.measure.process import CaseTimedOut
from mlperf_track.measure.progress import Budget, Ticker
from mlperf_track.measure.rounds import measure_round
from mlperf_track.measure.runners.in_passes import PassRunner
from mlperf_track.measure.suite import SuiteOptions, Target
from mlperf_track.measure.turns import ORDERS, RoundFailed, Sides
from mlperf_track.measure.verdicts import from_errors, from_timeout, if_too_short, unmeasured
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.comparisons import Comparison, Round, Stop
from mlperf_track.stats.paired import LOOKS, PATIENT_ROUNDS
from mlperf_track.stats.samples import seconds_of_passes

log = logging.getLogger(__name__)

OUTWEIGHED_SHARE = 0.5  # of another statement's change
TIMEOUTS_TO_BELIEVE = 2  # a single one could be a stalled machine


@dataclass
class _Trial:
    target: Target
    so_far: Comparison  # holds the rounds; not judged yet
    timeouts: list[int] = field(default_factory=list)  # the side of each
    is_outweighed: bool = False


def compare(sides: Sides, job: CompareJob) -> Iterator[Comparison]:
    """Measure round after round, and yield each case as soon as its verdict is clear."""
    budget, ticker = Budget(job.seconds), Ticker()
    base_packages, head_packages = (digest(side.installation.dependencies) for side in sides)
    trials = {target.case: _start(job, target, (base_packages, head_packages)) for target in job.targets}
    runner = sides[0].suite.runner
    passes = PairedPasses(sides, runner) if isinstance(runner, PassRunner) else None
    while trials and budget.left:
        for together in [list(trials.values())] if passes else [[trial] for trial in trials.values()]:
            if not budget.left:
                break
            if ticker.is_due():
                number = len(together[0].so_far.rounds) + 1
                log.info("  round %d: %d of %d undecided", number, len(trials), len(job.targets))
            outcomes = _round_in_passes(together, passes) if passes else _round_alone(together[0], sides)
            for case, outcome in outcomes.items():
                if comparison := _advance(trials[case], outcome, job, sides[0].suite):
                    del trials[case]
                    if comparison.verdict.differs and trials:
                        log.info("  %s: %s", comparison.verdict, case.label)
                    if passes:
                        _mark_outweighed(trials.values(), comparison)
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


def _round_alone(trial: _Trial, sides: Sides) -> dict[Case, Round | RoundFailed]:
    so_far = trial.so_far
    try:
        return {so_far.case: measure_round(sides, trial.target, so_far.rounds, so_far.threshold, so_far.family)}
    except RoundFailed as trouble:
        for side in sides:
            side.abandon()
        return {so_far.case: trouble}


def _round_in_passes(trials: Sequence[_Trial], passes: PairedPasses) -> dict[Case, Round | RoundFailed]:
    weighty = (each for each in trials if each.so_far.rounds and not each.is_outweighed)
    judgeable = [each.so_far for each in weighty if not if_too_short(each.target, each.so_far)]
    seconds = max((seconds_of_passes(each.rounds, each.threshold) for each in judgeable), default=0.0)
    return passes.measure_round([trial.target for trial in trials], seconds)


def _mark_outweighed(trials: Iterable[_Trial], decided: Comparison) -> None:
    """Each pass runs the whole script, so a small and noisy statement would hold the answer back for minutes."""
    if not (decided.verdict.differs and decided.timing) or decided.is_import:
        return
    change = abs((decided.after or 0) - (decided.before or 0))
    for trial in trials:
        if trial.so_far.timing and trial.so_far.rounds:
            seconds = statistics.median(max(each.base, each.head) for each in trial.so_far.rounds)
            trial.is_outweighed |= seconds < OUTWEIGHED_SHARE * change


def _advance(trial: _Trial, outcome: Round | RoundFailed, job: CompareJob, suite: SuiteOptions) -> Comparison | None:
    if isinstance(outcome, RoundFailed):
        return _after_trouble(trial, outcome, job, suite.timeout(trial.target.benchmark))
    trial.so_far = replace(trial.so_far, rounds=(*trial.so_far.rounds, outcome))
    if (step := job.steps.get(trial.target.case)) and all_or_nothing(
        estimate := judged(trial.so_far), step
    ) is not None:
        return estimate if estimate.verdict.decides else replace(estimate, stop=Stop.STEERED)
    rounds = len(trial.so_far.rounds)
    if rounds in LOOKS:
        if too_short := if_too_short(trial.target, trial.so_far):
            return too_short
        comparison = judged(trial.so_far)
        if comparison.verdict.decides or comparison.stop is Stop.OUT_OF_ROUNDS:
            return comparison
        if trial.is_outweighed and rounds >= PATIENT_ROUNDS:
            return replace(comparison, stop=Stop.OUTWEIGHED)
    if rounds >= job.tentative.get(trial.target.case, math.inf) and shows_no_sign(trial.so_far):
        return replace(judged(trial.so_far), stop=Stop.NO_SIGN)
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
