"""An analysis, indexed in the ways that the site's pages look things up."""

from collections import defaultdict
from functools import reduce
from typing import NamedTuple

import numpy as np

from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.changes import Change
from mlperf_track.model.comparisons import Comparison, Verdict
from mlperf_track.model.explanations import Explanation
from mlperf_track.model.series import Analysis, Lane
from mlperf_track.report.site.listing import Entries, sweeps_of
from mlperf_track.report.site.records import ChangeRecord, change_record
from mlperf_track.report.site.sparklines import Sparklines
from mlperf_track.store.triage import Decisions


class LaneIndex:
    def __init__(self, lane: Lane) -> None:
        self.lane = lane
        self.row_of = {commit.hash: row for row, commit in enumerate(lane.commits)}
        # A case whose unit changed has two series, and the current one is the later.
        self.column_of = {(series.case, series.unit): column for column, series in enumerate(lane.series)}
        last_rows = lane.last_rows()
        self.newest_states: list[int] = lane.states[last_rows, np.arange(len(last_rows))].tolist()
        self.sparklines = Sparklines(lane)
        self.series_sparklines = self.sparklines.of_all_series()
        self.sparkline_of = dict(zip((series.case for series in lane.series), self.series_sparklines, strict=True))


class PlacedChange(NamedTuple):
    change: Change
    column: int
    row: int
    record: ChangeRecord


class Contents:
    def __init__(self, analysis: Analysis, decisions: Decisions, entries: Entries) -> None:
        self.analysis, self.decisions, self.entries = analysis, decisions, entries
        self.sweeps = sweeps_of(entries)
        self.lanes = {lane.id: LaneIndex(lane) for lane in analysis.timeline.lanes}
        self.commits: list[Commit] = reduce(merge_orders, (lane.commits for lane in analysis.timeline.lanes), [])
        self.changes = [self._place(change) for change in analysis.changes]
        self.comparisons = [one for one in _loose_comparisons(analysis) if not decisions.mutes(one.case.label)]
        self.explanations = [one for one in _all_explanations(analysis) if not decisions.mutes(one.case.label)]
        self._add_sparklines()

    def _place(self, change: Change) -> PlacedChange:
        index = self.lanes[change.lane]
        column = index.column_of[change.case, change.unit]
        record = change_record(change, index.lane.series[column].direction)
        return PlacedChange(change, column, _row_of(change, index), record)

    def _add_sparklines(self) -> None:
        groups = defaultdict(list)
        for placed in self.changes:
            groups[placed.change.lane, placed.change.drift].append(placed)
        for (lane_id, drift), changes in groups.items():
            sparklines = self.lanes[lane_id].sparklines
            columns, rows = [placed.column for placed in changes], [placed.row for placed in changes]
            if drift:  # too slow to show in a few values
                for placed, picture in zip(changes, sparklines.of_stretches(columns, rows), strict=True):
                    placed.record.spark = picture
            else:
                for placed, (picture, step) in zip(changes, sparklines.around(columns, rows), strict=True):
                    placed.record.spark, placed.record.step = picture, step


def _loose_comparisons(analysis: Analysis) -> list[Comparison]:
    """The newest of each comparison that is no change's evidence. Cases that both sides skipped say nothing."""

    def key(one: Comparison) -> tuple[object, ...]:
        return one.case, one.base, one.head, one.machine, one.env_name

    shown = {key(change.evidence) for change in analysis.changes if change.evidence}
    newest = {key(one): one for one in analysis.timeline.comparisons if key(one) not in shown}
    return [one for one in newest.values() if one.verdict is not Verdict.SKIPPED]


def _all_explanations(analysis: Analysis) -> list[Explanation]:
    """The newest for each case, environment and pair of commits."""
    attached = [change.explanation for change in analysis.changes if change.explanation]
    found = analysis.timeline.explanations + attached
    return list({(one.case, one.base, one.head, one.evidence and one.evidence.env_name): one for one in found}.values())


def _row_of(change: Change, index: LaneIndex) -> int:
    """A paired measurement can pin a change on a commit without a row. It then shows at the next one."""
    commit, commits = change.commit, index.lane.commits
    if (row := index.row_of.get(commit.hash)) is not None:
        return row
    if (row := index.row_of.get(change.previous_commit.hash)) is not None:
        return min(row + 1, len(commits) - 1)
    return next((row for row, later in enumerate(commits) if later.date >= commit.date), len(commits) - 1)


def merge_orders(first: list[Commit], second: list[Commit]) -> list[Commit]:
    """One order that keeps both. Dates decide only what they leave open: a backport is newer than its successor."""
    shared = {commit.hash for commit in first} & {commit.hash for commit in second}
    merged: dict[str, Commit] = {}
    left, right = first[::-1], second[::-1]
    while left and right:
        if (left[-1].hash in shared) != (right[-1].hash in shared):
            source = right if left[-1].hash in shared else left
        else:
            source = left if left[-1].date <= right[-1].date else right
        commit = source.pop()
        merged[commit.hash] = commit
        shared.discard(commit.hash)
        for rest in (left, right):
            while rest and rest[-1].hash in merged:
                rest.pop()
    return list((merged | {commit.hash: commit for commit in reversed(left + right)}).values())
