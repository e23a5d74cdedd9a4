"""Turn what happened to a pair into a comparison."""

from collections.abc import Sequence
from typing import Any

from mlperf_track.measure.jobs import CompareJob
from mlperf_track.measure.process import CaseSkipped, CaseTimedOut
from mlperf_track.measure.suite import Target
from mlperf_track.model.findings import Comparison, Round, Verdict
from mlperf_track.model.units import Direction, Kind, kind_of
from mlperf_track.stats.paired import LOOKS, Estimate, Outcome

OUT_OF_TIME = "the budget ran out"
NO_SIGN = "no sign of a change, so the search moved on"
IDENTICAL_FILES = "both commits install the same files"
SIDE_NAMES = ("base", "head")
_VERDICTS = {Kind.REGRESSION: Verdict.SLOWER, Kind.IMPROVEMENT: Verdict.FASTER, Kind.CHANGED: Verdict.CHANGED}


def found_nothing(comparison: Comparison) -> bool:
    return comparison.verdict is Verdict.SAME or comparison.reason == NO_SIGN


def from_estimate(job: CompareJob, target: Target, estimate: Estimate | None, rounds: Sequence[Round]) -> Comparison:
    if estimate is None:
        return _comparison(job, target, Verdict.INCONCLUSIVE, reason=OUT_OF_TIME)
    before, after, interval = estimate.before, estimate.after, estimate.interval
    verdict, reason = Verdict.SAME, ""
    if estimate.outcome is Outcome.DIFFERENT:
        verdict = _VERDICTS[kind_of(before, after, target.benchmark.direction)]
    elif estimate.outcome is Outcome.UNCLEAR:
        verdict = Verdict.INCONCLUSIVE
        reason = f"still unclear after {len(rounds)} pairs of processes" if len(rounds) >= LOOKS[-1] else OUT_OF_TIME
    speedup = after / before if min(before, after) > 0 else None
    if target.benchmark.direction is Direction.LOWER_IS_BETTER:
        speedup = speedup and 1 / speedup
        interval = interval and (1 / interval[1], 1 / interval[0])
    levels = tuple((each.base, each.head) for each in rounds)
    figures = {"before": before, "after": after, "speedup": speedup, "interval": interval, "rounds": levels}
    return _comparison(job, target, verdict, reason=reason, **figures)


def from_identical_files(job: CompareJob, target: Target) -> Comparison:
    return _comparison(job, target, Verdict.SAME, reason=IDENTICAL_FILES)


def from_timeout(
    job: CompareJob, target: Target, slow: int, quick_seconds: float, timeout: float, calls: int
) -> Comparison:
    """The timeout, shared among a sample's calls, stands in for the slow side's level, which is at least that."""
    before, after = (quick_seconds, timeout / calls) if slow else (timeout / calls, quick_seconds)
    reason = f"{SIDE_NAMES[slow]} timed out after {timeout:g} s"
    verdict = Verdict.SLOWER if slow else Verdict.FASTER
    return _comparison(job, target, verdict, before=before, after=after, reason=reason)


def from_errors(job: CompareJob, target: Target, errors: Sequence[Exception | None]) -> Comparison:
    """`errors` holds the base's and the head's, or None for a side that worked."""
    failures = [error is not None and not isinstance(error, CaseSkipped) for error in errors]
    if any(failures):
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
    return _comparison(job, target, verdict, reason=reason, unusable=unusable)


def _comparison(job: CompareJob, target: Target, verdict: Verdict, **fields: Any) -> Comparison:
    benchmark = target.benchmark
    return Comparison(
        target.case,
        job.base,
        job.head,
        verdict,
        unit=benchmark.unit,
        direction=benchmark.direction,
        ops=target.ops,
        version=benchmark.version,
        threshold=job.threshold,
        **fields,
    )
