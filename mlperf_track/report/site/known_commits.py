"""Every commit that the site names, and what the repository says about it."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from mlperf_track.history.git import Repository
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.errors import TrackError
from mlperf_track.report.site.contents import Contents
from mlperf_track.report.site.records import Record
from mlperf_track.report.site.unreached import UnreachedCommits


class KnownCommits:
    """The measured ones come first, in order. Tags count too, so that a reader who types one gets an answer."""

    def __init__(self, contents: Contents, repository: Repository | None) -> None:
        analysis = contents.analysis
        self._commits = {commit.hash: commit for commit in contents.commits}
        for change in analysis.changes:
            self._commits.setdefault(change.commit.hash, change.commit)
            self._commits.setdefault(change.previous_commit.hash, change.previous_commit)
        self._in_repository = {
            commit.hash
            for lane in analysis.timeline.lanes
            for commit, position in zip(lane.commits, lane.positions.tolist(), strict=True)
            if position >= 0
        }
        pairs = [(one.base, one.head) for one in contents.comparisons]
        pairs += [(one.base, one.head) for one in contents.explanations]
        self.unreached = UnreachedCommits(analysis.timeline, repository)
        others = {
            *self._commits,
            *self.unreached.counts,
            *(end for pair in pairs for end in pair),
        } - self._in_repository
        found: dict[str, Commit] = {}
        self.branch_tips: set[str] = set()  # compared, but not in the history: pull requests, above all
        if repository is not None:
            with suppress(TrackError):  # a repository without the tracked branch
                found = repository.lookup(others.union(repository.git("rev-list", "--no-walk", "--tags").split()))
                self.branch_tips = _unmerged_tips(repository, {head for _, head in pairs if head in found})
        self._in_repository |= found.keys()
        for name in sorted((others | found.keys()) - self._commits.keys()):
            self._commits[name] = found.get(name, Commit(name, date=0))

    def __iter__(self) -> Iterator[str]:
        return iter(self._commits)

    def record(self, commit_hash: str) -> Record:
        """No command can measure a commit that is `foreign` to the repository."""
        foreign = {} if commit_hash in self._in_repository else {"foreign": True}
        return vars(self._commits[commit_hash]) | foreign | self.unreached.record(commit_hash)


def _unmerged_tips(repository: Repository, heads: Collection[str]) -> set[str]:
    """Without those on the way to another, which may be the steps of a bisection."""
    if not (outside := [head for head in heads if head not in repository.mainline]):
        return set()
    revisions = "".join(f"{name}\n" for name in (*outside, f"^{next(reversed(repository.mainline))}"))
    graph = [line.split() for line in repository.git("rev-list", "--parents", "--stdin", stdin=revisions).splitlines()]
    return {name for name, *_ in graph} - {parent for _, *parents in graph for parent in parents}
