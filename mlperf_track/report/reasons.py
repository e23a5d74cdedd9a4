"""In words: why a comparison ended as it did, and why a search left a range open."""

from mlperf_track.model.bisections import Obstacle, Unresolved
from mlperf_track.model.comparisons import Comparison, Stop, Verdict

_STOPS = {
    Stop.OUT_OF_TIME: "the budget ran out",
    Stop.OUT_OF_ROUNDS: "still unclear after {rounds} pairs of processes",
    Stop.NO_SIGN: "no sign of a change, so the search moved on",
    Stop.STEERED: "enough to show a search its way",
    Stop.OUTWEIGHED: "unclear, but small beside another statement's change",
    Stop.OTHER_THRESHOLD: "measured for another threshold",
    Stop.TIMED_OUT: "{slow_side} timed out after {timeout:g} s",
    Stop.IDENTICAL_FILES: "both commits install the same files",
    Stop.UNREACHED: "the change can't reach it",
    Stop.MUTED: "muted",
    Stop.TOO_SHORT: "too short to judge from one call, unless %timeit repeats it",
}
_OBSTACLES = {
    Obstacle.OUT_OF_TIME: _STOPS[Stop.OUT_OF_TIME],
    Obstacle.UNUSABLE_COMMITS: "the commits between don't build, or fail the benchmark",
    Obstacle.NOT_ITS_PARENT: "the two differ, but the first is not the second's parent",
    Obstacle.SMALL_STEPS: "the ends differ, but no single commit reaches the threshold",
}


def reason_of(comparison: Comparison) -> str:
    if comparison.stop is None:
        return comparison.reason
    slow_side = "head" if comparison.verdict is Verdict.SLOWER else "base"
    wording = _STOPS[comparison.stop]
    return wording.format(rounds=len(comparison.rounds), slow_side=slow_side, timeout=comparison.timeout)


def why_unresolved(left: Unresolved) -> str:
    if left.cause is Obstacle.OUT_OF_TIME and left.ratio:
        return f"{_OBSTACLES[left.cause]}, but a call takes about {left.ratio:.3g} times as long after this range"
    return _OBSTACLES[left.cause] if isinstance(left.cause, Obstacle) else reason_of(left.cause)
