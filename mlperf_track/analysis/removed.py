"""Changes at commits that a force-push removed. They stay on record, but are nobody's to mend."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mlperf_track.analysis.candidates import LaneFindings
from mlperf_track.history.git import Repository
from mlperf_track.model.errors import TrackError
from mlperf_track.model.findings import Change, Status

REMARK = "No branch or tag holds this commit any more, so it counts as no open regression."


def mark_removed(found: LaneFindings, repository: Repository) -> None:
    lane = found.lane
    on_branch = lane.positions >= 0
    if on_branch.all() or not on_branch.any() or not found.changes:  # with none, the results are another history's
        return
    row_of = {commit.hash: row for row, commit in enumerate(lane.commits) if not on_branch[row]}
    removed = _removed(row_of, repository)

    def goes_on(index: int, change: Change) -> bool:
        """A candidate only names the first value of a level. A rewritten commit may have brought it to the branch."""
        row = row_of[change.commit.hash]
        stop = next((level.stop for level in found.levels[index] if level.start <= row < level.stop), row)
        has_value = np.isfinite(lane.values[row:stop, index])
        return change.status is Status.CANDIDATE and bool((has_value & on_branch[row:stop]).any())

    for index, changes in found.changes.items():
        for place, change in enumerate(changes):
            if change.commit.hash in removed and not goes_on(index, change):
                changes[place] = replace(change, removed=True, details={**change.details, "removed": REMARK})


def _removed(commits: Iterable[str], repository: Repository) -> set[str]:
    """A fresh clone lacks such a commit, and an older one still has it, under no ref."""
    commits = set(commits)
    with suppress(TrackError):
        known = repository.lookup(commits)
        tips = "".join(f"{commit.hash}\n" for commit in known.values())
        unreachable = set(repository.git("rev-list", "--stdin", "--not", "--all", stdin=tips).split())
        absent = set() if repository.is_shallow else commits - known.keys()
        return absent | (commits & unreachable)
    return set()
