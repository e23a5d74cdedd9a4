"""Which cases fail, and since when. Every report takes its failures from here."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlperf_track.analysis.tip import is_old
from mlperf_track.model.benchmarks import Case, Commit, State
from mlperf_track.model.series import Lane, Timeline

_NONE = -1


@dataclass(frozen=True)
class Failure:
    """Cases of one lane that fail at one commit, for one reason and since the same commit."""

    cases: list[Case]
    lane: str
    commit: Commit
    since: Commit  # the first commit of this run of failures. Only a value ends a run, a skip doesn't
    previous_commit: Commit | None  # the last with a value before it
    unmeasured: int | None  # commits between those two, any of which may be the first to fail; None if unknown
    reason: str  # at `commit`: a summary line, then any detail
    old: bool  # `commit` lies far behind the tip

    @property
    def summary(self) -> str:
        return self.reason.partition("\n")[0]


class _FailingRow(NamedTuple):
    """The arrays have an entry for each series that fails in the row."""

    row: int
    columns: NDArray[np.intp]
    since: NDArray[np.intp]
    previous: NDArray[np.intp]


def failures_of(timeline: Timeline) -> list[Failure]:
    """The series of the suite whose newest result is a failure. The most recent to begin come first."""
    failures = []
    for lane in timeline.lanes:
        newest = np.where([series.removed for series in lane.series], _NONE, lane.last_rows())
        for row, columns, since, previous in _failing_rows(lane):
            last = newest[columns] == row
            failures += _grouped(timeline, lane, _FailingRow(row, columns[last], since[last], previous[last]))
    return sorted(failures, key=lambda failure: (failure.old, -failure.since.date, -len(failure.cases)))


def failures_at_each_commit(timeline: Timeline) -> Iterator[Failure]:
    """Those that have ended since, too."""
    for lane in timeline.lanes:
        for failing in _failing_rows(lane):
            yield from _grouped(timeline, lane, failing)


def _failing_rows(lane: Lane) -> Iterator[_FailingRow]:
    unmuted = np.array([not series.muted for series in lane.series], bool)
    since, previous = np.full((2, len(lane.series)), _NONE, np.intp)
    for row, states in enumerate(lane.states):
        previous[states == State.MEASURED.value] = row
        columns = np.flatnonzero((states == State.FAILED.value) & unmuted)
        if columns.size:
            since[columns[since[columns] <= previous[columns]]] = row
            yield _FailingRow(row, columns, since[columns], previous[columns])


def _grouped(timeline: Timeline, lane: Lane, failing: _FailingRow) -> Iterator[Failure]:
    reasons = lane.failure_reasons.get(failing.row, {})
    groups: dict[tuple[int, int, str], list[Case]] = defaultdict(list)
    runs = zip(failing.columns.tolist(), failing.since.tolist(), failing.previous.tolist(), strict=True)
    for column, since, previous in runs:
        groups[since, previous, reasons.get(column, "")].append(lane.series[column].case)
    commit = lane.commits[failing.row]
    for (since, previous, reason), cases in groups.items():
        start, end = (_NONE if previous == _NONE else lane.positions[previous]), lane.positions[since]
        yield Failure(
            cases=cases,
            lane=lane.id,
            commit=commit,
            since=lane.commits[since],
            previous_commit=None if previous == _NONE else lane.commits[previous],
            unmeasured=int(end - start - 1) if 0 <= start < end else None,
            reason=reason,
            old=is_old(commit, timeline),
        )
