"""Steps that rest on a commit which a force-push removed. They stay on record, but are nobody's to mend."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mlperf_track.analysis.candidates import LaneFindings
from mlperf_track.model.changes import Change
from mlperf_track.stats.paired import relative_change

REMARK = "It rests on a commit that no branch or tag holds any more, so it counts as no open regression."


def mark_removed(found: LaneFindings, removed: Collection[str]) -> None:
    if not removed:
        return
    row_of = {commit.hash: row for row, commit in enumerate(found.lane.commits)}
    is_kept = np.array([commit.hash not in removed for commit in found.lane.commits])
    for index, changes in found.changes.items():
        kept_rows = np.flatnonzero(is_kept & np.isfinite(found.lane.values[:, index]))
        for place, change in enumerate(changes):
            if change.commit.hash not in removed and change.previous_commit.hash not in removed:
                continue
            earlier = kept_rows[kept_rows <= row_of[change.previous_commit.hash]]
            later = kept_rows[kept_rows >= row_of[change.commit.hash]]
            if not (len(earlier) and len(later) and _shows(found, index, earlier[-1], later[0], change)):
                changes[place] = replace(change, removed=True, details={**change.details, "removed": REMARK})


def _shows(found: LaneFindings, index: int, earlier: int, later: int, change: Change) -> bool:
    """Whether two rows that remain show the step too, as when a rewritten commit brought it back."""
    before, after = (
        next((level.value for level in found.levels[index] if level.start <= row < level.stop), None)
        for row in (earlier, later)
    )
    size = relative_change(before, after)
    return (size if change.after > change.before else -size) > math.log1p(found.thresholds[index])
