"""Which cases fail, and since when. Every report takes its failures from here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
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
    failures: list[Failure] = []
    for lane in timeline.lanes:
        newest = lane.last_rows()
        fails = lane.states[newest, np.arange(len(newest))] == State.FAILED.value
        wanted = [column for column in np.flatnonzero(fails).tolist() if not lane.series[column].removed]
        rows = set(newest[wanted].tolist())
        for row, columns, since, previous in _failing_rows(lane, wanted):
            if row in rows:
                last = newest[columns] == row
                failures += _grouped(timeline, lane, _FailingRow(row, columns[last], since[last], previous[last]))
    return sorted(failures, key=lambda failure: (failure.old, -failure.since.date, -len(failure.cases)))


def failures_at_each_commit(timeline: Timeline) -> Iterator[Failure]:
    """Those that have ended since, too."""
    for lane in timeline.lanes:
        for failing in _failing_rows(lane, range(len(lane.series))):
            yield from _grouped(timeline, lane, failing)


def _failing_rows(lane: Lane, wanted: Iterable[int]) -> Iterator[_FailingRow]:
    columns = np.array([column for column in wanted if not lane.series[column].muted], np.intp)
    states = lane.states.take(columns, axis=1)
    measured, failed = states == State.MEASURED.value, states == State.FAILED.value
    since, previous = np.full((2, len(columns)), _NONE, np.intp)
    for row, has_failures in enumerate(failed.any(axis=1).tolist()):
        previous[measured[row]] = row
        if has_failures:
            failing = np.flatnonzero(failed[row])
            since[failing[since[failing] <= previous[failing]]] = row
            yield _FailingRow(row, columns[failing], since[failing], previous[failing])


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
