"""How much of each regression is still there at the newest commit."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.findings import Change, Status
from mlperf_track.model.series import Lane, Level, Timeline
from mlperf_track.model.units import Kind

OLD_AFTER_SECONDS = 90 * 24 * 3600  # longer than any schedule: the machine or the case has been given up


def is_old(commit: Commit, timeline: Timeline) -> bool:
    """A series whose newest result is at such a commit says nothing about the tip. The first lane holds the tip."""
    return timeline.lanes[0].commits[-1].date - commit.date > OLD_AFTER_SECONDS


def with_remaining(
    changes: Iterable[Change], lane: Lane, levels: Sequence[Sequence[Level]], timeline: Timeline
) -> Iterator[Change]:
    """`changes` are the lane's, each series' oldest first."""
    column_of = {(series.case, series.unit): column for column, series in enumerate(lane.series)}
    by_column = defaultdict(list)
    for change in changes:
        by_column[column_of[change.case, change.unit]].append(change)
    last_rows = lane.last_rows()
    row_of = {commit.hash: row for row, commit in enumerate(lane.commits)}
    for column, own in by_column.items():
        series = lane.series[column]
        at_tip = not series.removed and not is_old(lane.commits[last_rows[column]], timeline)
        last_break = series.breaks[-1].row if series.breaks else 0
        for index, change in enumerate(own):
            if change.kind is not Kind.REGRESSION or change.status is Status.REFUTED or change.undone:
                yield change
                continue
            # A paired measurement's levels are not the history's.
            comparable = change.evidence is None and row_of.get(change.previous_commit.hash, -1) >= last_break
            newest = levels[column][-1].value if comparable and levels[column] else None
            yield replace(change, remaining=_remaining(change, own[index + 1 :], newest) if at_tip else 0.0)


def _remaining(change: Change, later: Sequence[Change], newest_level: float | None) -> float:
    """What was won back, by later changes or by steps too small to report, is no longer this change's cost."""
    if not change.speedup or change.speedup >= 1:
        return 1.0
    steps = (-math.log(each.speedup) for each in later if each.speedup and each.status is not Status.REFUTED)
    size = -math.log(change.speedup)
    share = min(accumulate(steps, initial=size)) / size
    if newest_level is not None and newest_level > 0:
        share = min(share, math.log(newest_level / change.before) / math.log(change.after / change.before))
    return max(share, 0.0)
