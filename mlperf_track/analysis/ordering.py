"""Puts measured commits in order: by the repository where it knows them, else by date."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlperf_track.history.git import Repository
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.errors import TrackError
from mlperf_track.store.runs import Run

_SHORTEST_PREFIX = 4  # as in git
_NAMED_COMMITS = 3


@dataclass(frozen=True)
class CommitOrder:
    commits: dict[str, Commit]  # by the hash that the results give
    ranks: dict[str, int]  # likewise
    positions: dict[str, int]  # in the first-parent history, by full hash
    warnings: list[str]


def order_commits(runs: Sequence[Run], repository: Repository | None, described: Mapping[str, Commit]) -> CommitOrder:
    """`described` gives subjects and authors for commits that no repository knows."""
    by_date = sorted(runs, key=lambda run: (run.header.date, run.header.started_at, run.header.commit))
    stored = {
        header.commit: described.get(header.commit) or Commit(header.commit, header.date)
        for header in (run.header for run in by_date)
    }
    problem = "is not at hand"
    if repository is not None:
        try:
            return _by_repository(stored, repository)
        except TrackError as error:  # such as one without a commit yet
            problem = f"can't be read ({error})"
    warnings = [f"The repository {problem}, so commits are ordered by date"] if stored else []
    return CommitOrder(stored, {name: rank for rank, name in enumerate(stored)}, {}, warnings)


def _by_repository(stored: dict[str, Commit], repository: Repository) -> CommitOrder:
    positions, known = repository.mainline, repository.lookup(stored)
    by_hash = {commit.hash: commit for commit in known.values()}
    ordered = [by_hash[name] for name in repository.order(by_hash)]
    unknown = [commit for name, commit in stored.items() if name not in known]
    warnings = [_unknown_warning(unknown, repository)] if unknown else []
    aside = [commit for commit in ordered if commit.hash not in positions and not commit.tags]
    if aside:
        warnings.append(f"{_counted(aside)} not on the tracked branch's first-parent line, and shown all the same")

    ranks = {commit.hash: rank for rank, commit in enumerate(_merged_by_date(ordered, unknown))}
    commits = stored | known
    return CommitOrder(commits, {name: ranks[commit.hash] for name, commit in commits.items()}, positions, warnings)


def _merged_by_date(ordered: list[Commit], unknown: list[Commit]) -> list[Commit]:
    """A history's dates are not in order, so each unknown commit goes where the fewest of them contradict it."""
    dates = np.array([commit.date for commit in ordered])
    agreements = (np.cumsum(np.r_[0, np.where(dates <= commit.date, 1, -1)]) for commit in unknown)
    places = [len(dates) - int(agreement[::-1].argmax()) for agreement in agreements]
    placed = [*zip(places, unknown, strict=True), *enumerate(ordered)]
    return [commit for _, commit in sorted(placed, key=lambda pair: pair[0])]


def hashes_in_range(commit_range: str, order: CommitOrder, repository: Repository | None) -> set[str]:
    """Full hashes. Without the repository, a range can only run between stored commits."""
    if repository is not None:
        return set(repository.hashes(commit_range))
    start, _, stop = commit_range.partition("..") if ".." in commit_range else ("", "", commit_range)
    first = order.ranks[_find_stored(start, order.commits)] if start else -1
    last = order.ranks[_find_stored(stop, order.commits)] if stop else len(order.ranks)
    return {name for name, rank in order.ranks.items() if first < rank <= last}


def resolve_commit(ref: str, stored: Collection[str], repository: Repository | None) -> str:
    """The hash for a name that the repository knows, or for the start of a stored hash."""
    if repository is None:
        return _find_stored(ref, stored)
    try:
        return repository.resolve(ref).hash
    except TrackError as unknown:
        try:
            return _find_stored(ref, stored)
        except TrackError:
            raise unknown from None


def _find_stored(prefix: str, hashes: Collection[str]) -> str:
    matches = [name for name in hashes if len(prefix) >= _SHORTEST_PREFIX and name.startswith(prefix.lower())]
    if len(matches) > 1:
        raise TrackError(f"{prefix!r} is the start of {len(matches)} stored commits: give more of the hash")
    if not matches:
        raise TrackError(f"{prefix!r} is not the hash of a stored commit, and other names need the repository")
    return matches[0]


def _unknown_warning(unknown: list[Commit], repository: Repository) -> str:
    remedy = "git fetch --unshallow" if repository.is_shallow else f"git fetch origin {unknown[-1].hash}"
    return f"{_counted(unknown)} not in the repository, and placed by date. To get what is missing: {remedy}"


def _counted(commits: list[Commit]) -> str:
    names = ", ".join(commit.name for commit in commits[-_NAMED_COMMITS:])
    if len(commits) == 1:
        return f"1 measured commit ({names}) is"
    return f"{len(commits)} measured commits ({'…, ' if len(commits) > _NAMED_COMMITS else ''}{names}) are"
