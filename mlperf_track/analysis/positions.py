"""Where commits lie among the rows of a lane."""

import functools
import logging
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from mlperf_track.history.git import Repository
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.errors import TrackError
from mlperf_track.model.series import Lane

log = logging.getLogger(__name__)


class RowPositions:
    """A row's position is its number. A commit of the tracked history that was only compared lies between two rows."""

    def __init__(
        self, lane: Lane, comparisons: Sequence[Comparison], repository: Repository | None, commit_range: str | None
    ) -> None:
        self._repository = repository
        self._rows = [commit.hash for commit in lane.commits]
        self._in_history = dict(zip(self._rows, lane.positions.tolist(), strict=True))
        self._first_commits: dict[str, float] = {}
        self._outside: set[str] = set()  # bases that lie before the range, or on another branch
        self.commits = {commit.hash: commit for commit in lane.commits}
        self.of: dict[str, float] = {commit: row for row, commit in enumerate(self._rows)}
        # A range names the commits that count.
        self.removed = _removed(lane, repository) if repository is not None and commit_range is None else set()
        pairs = {(each.base, each.head) for each in comparisons if each.testbed in lane.testbeds}
        if repository is not None and any(end not in self.of for pair in pairs for end in pair):
            with suppress(TrackError):  # without the tracked branch, only rows have a position
                self._add_compared(repository, pairs, commit_range)

    def lies_in_history(self, comparison: Comparison) -> bool:
        """Else the difference that it shows could be the doing of commits that the report is not about."""
        in_order = self.of.get(comparison.base, math.inf) < self.of.get(comparison.head, -math.inf)
        is_removed = comparison.base in self.removed or comparison.head in self.removed
        return in_order and not is_removed and (comparison.adjacent or comparison.base not in self._outside)

    def unmeasured(self, previous: Commit, commit: Commit) -> int | None:
        start, end = self._in_history.get(previous.hash, -1), self._in_history.get(commit.hash, -1)
        return end - start - 1 if 0 <= start < end else None

    def of_first_commit(self, ref: str | None) -> float:
        """For asv's `regressions_first_commits`: changes count only after this position."""
        if ref is None:
            return math.inf
        if ref not in self._first_commits:
            self._first_commits[ref] = self._find(ref)
        return self._first_commits[ref]

    def _find(self, ref: str) -> float:
        for row, commit in enumerate(self._rows):
            if commit.startswith(ref) or ref in self.commits[commit].tags:
                return row
        if self._repository is not None:
            with suppress(TrackError):
                commit = self._repository.resolve(ref).hash
                return self._between_rows(self._repository, [commit])[commit]
        log.warning("regressions_first_commits names %r, which is no known commit", ref)
        return -math.inf

    def _add_compared(self, repository: Repository, pairs: set[tuple[str, str]], commit_range: str | None) -> None:
        history = {name: index for index, name in enumerate(repository.hashes(commit_range))}
        if not history:
            return
        known = repository.lookup({end for pair in pairs for end in pair} - self.of.keys())
        first, tip = next(iter(history)), next(reversed(history))

        @functools.cache
        def is_tracked(commit: str) -> bool:
            """A merged branch counts. An open pull request or an uncommitted tree doesn't."""
            if commit in self.of or commit in history:
                return True
            return commit in known and _reaches(repository, commit, tip) and not _reaches(repository, commit, first)

        heads = {head for head in {head for _, head in pairs} if is_tracked(head)}
        wanted = {end for pair in pairs if pair[1] in heads for end in pair} & known.keys()
        self._outside = {end for end in wanted if not is_tracked(end)} - set(repository.parents(first)[:1])
        self.commits |= known
        self.of |= self._between_rows(repository, wanted)
        self._in_history = history

    def _between_rows(self, repository: Repository, commits: Iterable[str]) -> dict[str, float]:
        rows = {commit: row for row, commit in enumerate(self._rows)}
        ordered = repository.order(repository.lookup([*rows, *commits]))
        positions, position = {}, -1.0
        for commit in ordered:
            position = positions[commit] = rows.get(commit, position + 1 / (len(ordered) + 1))
        return positions


def _removed(lane: Lane, repository: Repository) -> set[str]:
    """The rows whose commit a force-push removed: a fresh clone lacks it, and an older one has it under no ref."""
    aside = {commit.hash for commit, position in zip(lane.commits, lane.positions, strict=True) if position < 0}
    if len(aside) in (0, len(lane.commits)):  # with no row on the branch, the results are another history's
        return set()
    known = repository.lookup(aside)
    tips = "".join(f"{commit.hash}\n" for commit in known.values())
    unreachable = set(repository.git("rev-list", "--stdin", "--not", "--all", stdin=tips).split())
    absent = set() if repository.is_shallow else aside - known.keys()
    return absent | (aside & unreachable)


def _reaches(repository: Repository, ancestor: str, commit: str) -> bool:
    try:
        return repository.merge_base(ancestor, commit) == ancestor
    except TrackError:
        return False
