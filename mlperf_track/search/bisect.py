"""Find the commits between two refs that changed the speed."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mlperf_track.history.git import Repository
from mlperf_track.measure.session import Options, Session, open_sessions
from mlperf_track.measure.suite import Target
from mlperf_track.measure.targets import unmuted
from mlperf_track.model.benchmarks import Commit, Selection
from mlperf_track.model.bisections import Bisection, Culprit
from mlperf_track.model.comparisons import Verdict
from mlperf_track.model.errors import TrackError
from mlperf_track.project import Project
from mlperf_track.search.coverage import discover_targets, record_culprits, with_baseline
from mlperf_track.search.narrowing import narrow
from mlperf_track.search.spans import Span

log = logging.getLogger(__name__)


def commits_between(repository: Repository, commit_range: str) -> list[Commit]:
    """From GOOD to BAD, both included. A GOOD on a release branch is followed by the point where that forked."""
    good_ref, dots, bad_ref = commit_range.partition("..")
    if not (good_ref and dots) or bad_ref.startswith("."):
        raise TrackError(f"bisect needs a range GOOD..BAD, such as v1.0..main, not {commit_range!r}")
    good, bad = repository.resolve(good_ref), repository.resolve(bad_ref or "HEAD")
    commits = with_baseline(repository, repository.commits(f"{good.hash}..{bad.hash}"))
    if not commits:
        raise TrackError(f"{commit_range} holds no commit: the older one comes first")
    return commits if commits[0].hash == good.hash else [good, *commits]


def bisect(
    project: Project, commit_range: str, selection: Selection, options: Options, *, descend: bool = True
) -> Bisection:
    with open_sessions(project, options) as sessions:
        commits = commits_between(project.repository, commit_range)
        return sum((_bisect(session, commits, selection, descend) for session in sessions), Bisection())


def _bisect(session: Session, commits: Sequence[Commit], selection: Selection, descend: bool) -> Bisection:
    session.require_installation()
    targets = discover_targets(session, commits, selection)
    targets = unmuted(session.project.config, targets) or targets  # whoever selects only muted cases means it
    log.info("Bisecting %d commits: about %d comparisons a culprit", len(commits) - 1, math.log2(len(commits)) + 2)
    found = _search(session, commits, targets)
    ends = [session.comparer.known(commits[0], commits[-1], target) for target in targets]
    if all(end is not None and end.verdict is Verdict.SKIPPED for end in ends):
        raise TrackError(f"every selected case is skipped: {ends[0] and ends[0].reason}")
    found += _search_before_failures(session, commits, targets, found)
    record_culprits(session, found.culprits, targets)
    return descend_into_merges(session, found, targets) if descend else found


def _search(session: Session, commits: Sequence[Commit], targets: Sequence[Target]) -> Bisection:
    return narrow(session, commits, [Span(target, 0, len(commits) - 1) for target in targets])


def _search_before_failures(
    session: Session, commits: Sequence[Commit], targets: Sequence[Target], found: Bisection
) -> Bisection:
    """A case that fails at the end may also have changed while it still worked."""
    last_working = {failure.case: commits.index(failure.since) - 1 for failure in found.failures if failure.since}
    spans = [Span(target, 0, last_working[target.case]) for target in targets if last_working.get(target.case)]
    return narrow(session, commits, spans) if spans else Bisection()


def descend_into_merges(session: Session, found: Bisection, targets: Sequence[Target]) -> Bisection:
    """Replace each merge by its branch's own culprits. It stays where the branch alone shows no such change."""
    repository = session.project.repository
    by_commit: defaultdict[Commit, list[Culprit]] = defaultdict(list)
    for culprit in found.culprits:
        by_commit[culprit.commit].append(culprit)
    culprits: list[Culprit] = []
    for merge, outer in by_commit.items():
        mainline, *branches = repository.parents(merge.hash)
        cases = {culprit.evidence.case for culprit in outer}
        inner: list[Culprit] = []
        for tip in branches:
            if len(commits := with_baseline(repository, repository.commits(f"{mainline}..{tip}"))) > 1:
                log.info("Descending into the %d commits that %s merged", len(commits) - 1, merge.name)
                within = _search(session, commits, [target for target in targets if target.case in cases])
                own = tuple(c for c in within.culprits if not _merges_from(repository, c.commit, mainline))
                inner += descend_into_merges(session, Bisection(own), targets).culprits
        for culprit in outer:
            wanted = (culprit.evidence.case, culprit.evidence.verdict)
            causes = [replace(c, merged_by=merge) for c in inner if (c.evidence.case, c.evidence.verdict) == wanted]
            culprits += causes or [culprit]
    return replace(found, culprits=tuple(culprits))


def _merges_from(repository: Repository, commit: Commit, mainline: str) -> bool:
    """Such a commit only brings the main line's older changes into the branch."""
    return any(not repository.commits(f"{mainline}..{parent}") for parent in repository.parents(commit.hash)[1:])
