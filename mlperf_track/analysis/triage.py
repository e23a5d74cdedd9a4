"""Applies maintainers' decisions to detected changes, which new results may have moved since."""

import bisect
import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from mlperf_track.model.benchmarks import Case
from mlperf_track.model.changes import Change, Triage
from mlperf_track.model.series import Lane, Timeline
from mlperf_track.project import Project
from mlperf_track.store.triage import Remark, load_decisions

MAX_SHIFT = 2  # measured commits
# An acceptance holds up to this many times the accepted size, plus a margin. Beyond that, more has changed.
_GROWTH, _MARGIN_PERCENT = 1.5, 5.0


def apply_triage(project: Project, timeline: Timeline, changes: list[Change]) -> list[Change]:
    """Drop the changes of muted benchmarks, and give the others their acceptance and notes."""
    decisions = load_decisions(project.config)
    changes = [change for change in changes if not decisions.mutes(change.case.label)]
    remarks = [(remark, True) for remark in decisions.accept] + [(remark, False) for remark in decisions.note]
    if not remarks:
        return changes
    dates = {commit.hash: commit.date for lane in timeline.lanes for commit in lane.commits}
    dates |= _dates_of_unmeasured(project, [remark for remark, _ in remarks], dates)
    triaged = list(changes)
    for lane in timeline.lanes:
        rows = _Rows(lane, dates)
        by_case: dict[Case, list[int]] = defaultdict(list)
        for index, change in enumerate(changes):
            if change.lane == lane.id:
                by_case[change.case].append(index)
        by_label = {case.label: indices for case, indices in by_case.items()}
        for remark, accepts in remarks:
            for index in _matches(remark, rows, by_label, changes):
                triaged[index] = _with_remark(triaged[index], remark, accepts)
    return triaged


def percent_change(change: Change) -> float:
    """Of the stored value, as the triage file records it."""
    difference = change.after - change.before
    return round(100 * difference / abs(change.before), 1) if change.before else math.copysign(math.inf, difference)


def _dates_of_unmeasured(project: Project, remarks: Sequence[Remark], measured: Mapping[str, int]) -> dict[str, int]:
    missing = [name for remark in remarks for name in (remark.commit, remark.since) if name and name not in measured]
    repository = project.find_repository() if missing else None
    return {} if repository is None else {commit.hash: commit.date for commit in repository.lookup(missing).values()}


class _Rows:
    def __init__(self, lane: Lane, dates: Mapping[str, int]) -> None:
        self.of_hash = {commit.hash: row for row, commit in enumerate(lane.commits)}
        self._lane_dates = sorted(commit.date for commit in lane.commits)
        self._dates = dates

    def find(self, prefix: str) -> int | None:
        """A commit's row or, if the lane lacks it, the row after it. None outside the lane."""
        name = prefix if prefix in self._dates else next((n for n in self._dates if n.startswith(prefix.lower())), None)
        if name is None or name in self.of_hash:
            return None if name is None else self.of_hash[name]
        row = bisect.bisect_left(self._lane_dates, self._dates[name])
        return row if 0 < row < len(self._lane_dates) else None


def _matches(remark: Remark, rows: _Rows, by_label: Mapping[str, list[int]], changes: list[Change]) -> Iterator[int]:
    """In each series that the remark names, the one nearest change that goes the same way."""
    last = rows.find(remark.commit)
    if last is None:
        return
    since = rows.find(remark.since) if remark.since else None
    first = last if since is None else min(since + 1, last)
    # Without a list of benchmarks, a neighbouring commit's changes can't be told from moved ones.
    shift = MAX_SHIFT if remark.benchmarks else 0
    for label in remark.benchmarks or by_label:
        seen = remark.benchmarks.get(label, 0)
        near = []
        for index in by_label.get(label, ()):
            change = changes[index]
            stop = rows.of_hash.get(change.commit.hash)
            if stop is not None and not seen * percent_change(change) < 0:
                start = rows.of_hash.get(change.previous_commit.hash, stop - 1) + 1
                near.append((max(start - last, first - stop, 0), abs(stop - last), index))
        if near and min(near)[0] <= shift:
            yield min(near)[2]


def _with_remark(change: Change, remark: Remark, accepts: bool) -> Change:
    old = change.triage or Triage()
    notes = [old.note, remark.note]
    seen, now = remark.benchmarks.get(change.case.label), percent_change(change)
    if accepts and seen and _has_grown(seen, now):
        accepts = False
        notes.append(f"accepted at {seen:+g}%, but the value has now moved by {now:+g}%")
    note = "; ".join(dict.fromkeys(filter(None, notes)))
    return dataclasses.replace(change, triage=Triage(old.accepted or accepts, note))


def _has_grown(seen: float, now: float) -> bool:
    """As factors, so that falls, which end at -100%, are judged like rises."""
    if min(seen, now) <= -100:
        return now < seen * _GROWTH or seen > -100
    return abs(math.log1p(now / 100)) > _GROWTH * abs(math.log1p(seen / 100)) + math.log1p(_MARGIN_PERCENT / 100)
