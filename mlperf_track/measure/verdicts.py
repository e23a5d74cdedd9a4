"""Turn what happened to a pair into a comparison."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from mlperf_track.measure.jobs import CompareJob
from mlperf_track.measure.process import CaseSkipped, CaseTimedOut
from mlperf_track.measure.suite import Target
from mlperf_track.model.comparisons import SIDE_NAMES, Comparison, Estimator, Stop, Verdict


def unmeasured(job: CompareJob, target: Target) -> Comparison:
    """As every comparison starts, and as it stays if the budget ends before its first round."""
    benchmark = target.benchmark
    return Comparison(
        target.case,
        job.base,
        job.head,
        Verdict.INCONCLUSIVE,
        unit=benchmark.unit,
        direction=benchmark.direction,
        ops=target.ops,
        version=benchmark.version,
        threshold=job.thresholds.for_case(target.case.label),
        stop=Stop.OUT_OF_TIME,
        estimator=Estimator.MEAN,
        family=len(job.targets),
        timing=benchmark.is_timing,
        is_import=bool(benchmark.entry.get("is_import")),
    )


def from_identical_files(job: CompareJob, target: Target) -> Comparison:
    return replace(unmeasured(job, target), verdict=Verdict.SAME, stop=Stop.IDENTICAL_FILES)


def if_too_short(target: Target, so_far: Comparison) -> Comparison | None:
    """`same`, so that a search can go on to the commit at which it grew. Its rounds are no evidence, and go."""
    before = statistics.median(each.base for each in so_far.rounds)
    after = statistics.median(each.head for each in so_far.rounds)
    if max(before, after) >= target.benchmark.shortest:
        return None
    return replace(so_far, verdict=Verdict.SAME, stop=Stop.TOO_SHORT, before=before, after=after, rounds=())


def from_unreached(job: CompareJob, target: Target) -> Comparison:
    blank = unmeasured(job, target)
    return replace(blank, verdict=Verdict.SAME, speedup=1.0, interval=(1.0, 1.0), stop=Stop.UNREACHED)


def from_timeout(
    job: CompareJob, target: Target, slow: int, quick_seconds: float, timeout: float, calls: int
) -> Comparison:
    """The timeout, shared among a sample's calls, stands in for the slow side's level, which is at least that."""
    slow_seconds = timeout / calls
    before, after = (quick_seconds, slow_seconds) if slow else (slow_seconds, quick_seconds)
    verdict = Verdict.SLOWER if slow else Verdict.FASTER
    blank = unmeasured(job, target)
    return replace(blank, verdict=verdict, before=before, after=after, stop=Stop.TIMED_OUT, timeout=timeout)


def from_errors(job: CompareJob, target: Target, errors: Sequence[Exception | None]) -> Comparison:
    """`errors` holds the base's and the head's, or None for a side that worked."""
    base_failed, head_failed = (error is not None and not isinstance(error, CaseSkipped) for error in errors)
    if base_failed or head_failed:
        verdict = Verdict.FAILED
    elif all(errors):
        verdict = Verdict.SKIPPED
    else:
        verdict = Verdict.ADDED if errors[0] else Verdict.REMOVED
    summaries = [str(error).partition("\n")[0] if error else "" for error in errors]
    named = [f"{name}: {summary}" for name, summary in zip(SIDE_NAMES, summaries, strict=True) if summary]
    reason = summaries[0] if summaries[0] == summaries[1] else "; ".join(named)
    # Two timeouts are equally slow, so a search can still use both commits.
    both_slow = all(isinstance(error, CaseTimedOut) for error in errors)
    commits = zip((job.base, job.head), errors, strict=True)
    unusable = () if both_slow else tuple(commit for commit, error in commits if error)
    blank = unmeasured(job, target)
    return replace(blank, verdict=verdict, stop=None, reason=reason, unusable=unusable, head_failed=head_failed)
