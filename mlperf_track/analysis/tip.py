"""How much of each regression is still there at the newest commit."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from mlperf_track.analysis.candidates import LaneFindings
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.changes import Change, Status
from mlperf_track.model.series import Timeline

OLD_AFTER_SECONDS = 90 * 24 * 3600  # longer than any schedule: the machine or the case has been given up


def is_old(commit: Commit, timeline: Timeline) -> bool:
    """A series whose newest result is at such a commit says nothing about the tip. The first lane holds the tip."""
    return timeline.lanes[0].commits[-1].date - commit.date > OLD_AFTER_SECONDS


def with_remaining(
    changes: Mapping[int, Sequence[Change]], found: LaneFindings, timeline: Timeline
) -> Iterator[Change]:
    """`changes` are by the lane's series, oldest first."""
    lane = found.lane
    last_rows = lane.last_rows()
    row_of = {commit.hash: row for row, commit in enumerate(lane.commits)}
    watched = {(watch.case, watch.unit): watch.value for watch in found.watch}
    for column, own in changes.items():
        series, levels = lane.series[column], found.levels[column]
        at_tip = not series.removed and not is_old(lane.commits[last_rows[column]], timeline)
        last_break = series.breaks[-1].row if series.breaks else 0
        newest = watched.get((series.case, series.unit), levels[-1].value if levels else None)
        for index, change in enumerate(own):
            if not change.is_open_regression:
                yield change
                continue
            # A paired measurement's levels are not the history's.
            comparable = change.evidence is None and row_of.get(change.previous_commit.hash, -1) >= last_break
            remaining = _remaining(change, own[index + 1 :], newest if comparable else None) if at_tip else 0.0
            yield change if remaining == change.remaining else replace(change, remaining=remaining)


def _remaining(change: Change, later: Sequence[Change], newest_level: float | None) -> float:
    """What was won back, by later changes or by steps too small to report, is no longer this change's cost."""
    if not change.speedup or change.speedup >= 1:
        return 1.0
    standing = (each for each in later if each.status is not Status.REFUTED and not each.removed)
    steps = (-math.log(each.speedup) for each in standing if each.speedup)
    size = -math.log(change.speedup)
    share = min(accumulate(steps, initial=size)) / size
    if newest_level is not None and min(newest_level, change.before, change.after) > 0:
        share = min(share, math.log(newest_level / change.before) / math.log(change.after / change.before))
    return max(share, 0.0)
