"""From a release to its commit: bisect the library's repository between the two releases' tags."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mlperf_track.explain.packages import responsible_packages
from mlperf_track.explain.tags import release_ref
from mlperf_track.history.git import Repository
from mlperf_track.measure.envs.library import builds_library
from mlperf_track.measure.session import Session, open_sessions
from mlperf_track.measure.suite import Target
from mlperf_track.model.addresses import is_url
from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.bisections import Bisection, Culprit, Obstacle, Unresolved
from mlperf_track.model.errors import TrackError
from mlperf_track.model.explanations import Difference, Explanation
from mlperf_track.project import Project
from mlperf_track.report.reasons import why_unresolved
from mlperf_track.report.text import counted
from mlperf_track.search.bisect import commits_between, descend_into_merges
from mlperf_track.search.coverage import record_culprits
from mlperf_track.search.spans import change_in
from mlperf_track.search.steps import Changes, Step, changes_of, find_steps, for_main_steps

log = logging.getLogger(__name__)


@dataclass
class Traced:
    """What the repository says of one case."""

    culprits: list[Culprit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_cut_short: bool = False  # by the budget


def trace_to_source(
    session: Session, found: Sequence[Explanation], targets: Sequence[Target], source_repo: str | None = None
) -> list[Explanation]:
    """For explanations of the same two commits. `source_repo` stands in for the configured repository."""
    by_case = {target.case: target for target in targets}
    groups: dict[Difference, list[tuple[Target, float]]] = {}
    for each in found:
        if each.evidence and (package := _release_behind(session.project, each)):
            groups.setdefault(replace(package, speedup=None), []).append((by_case[each.case], change_in(each.evidence)))
    traced: dict[Case, Traced] = {}
    for package, changes in groups.items():
        try:
            traced |= _trace(session, package, changes, source_repo)
        except TrackError as error:
            note = f"The commits of {package.name} were not bisected: {error}"
            traced |= {target.case: Traced(notes=[note]) for target, _ in changes}
    return [_with_culprits(each, traced[each.case]) if each.case in traced else each for each in found]


def commits_between_releases(repository: Repository, package: Difference) -> list[Commit]:
    """The two ends bear the names of their tags, whatever other tags they have."""
    refs = [release_ref(repository, package.name, str(version)) for version in (package.before, package.after)]
    good, bad = (replace(repository.resolve(ref), tags=(ref.removeprefix("refs/tags/"),)) for ref in refs)
    if good.hash == bad.hash:
        raise TrackError(f"{good.name} and {bad.name} are one commit: look at the packaging")
    return [good, *commits_between(repository, f"{good.hash}..{bad.hash}")[1:-1], bad]


def bisect_tags(session: Session, commits: Sequence[Commit], changes: Changes) -> dict[Case, Traced]:
    """`changes` are those that the releases showed. The tags must show them too."""
    good, bad = commits[0], commits[-1]
    size = f"{counted(len(commits) - 1, 'commit')}, about {math.ceil(math.log2(len(commits))) + 2} comparisons"
    log.info("Bisecting the repository between %s and %s: %s", good.name, bad.name, size)
    traced = {target.case: Traced() for target, _ in changes}
    # What only the older release's branch holds, the newer release has lost.
    if at_fork := _follow(session, commits, changes, traced):
        branch = commits_between(session.project.repository, f"{commits[1].hash}..{good.hash}")
        _follow(session, branch, [(target, -change) for target, change in changes_of(at_fork)], traced)
        only_there = {commit.hash for commit in branch}
        for each in traced.values():
            lost = (c.commit for c in each.culprits if (c.merged_by or c.commit).hash in only_there)
            each.notes += (f"{c.hash[:8]} is on the branch of {good.name} only: {bad.name} lacks it." for c in lost)
    for each in traced.values():
        if not (each.culprits or each.notes):
            remedy = "look at the packaging"
            each.notes.append(f"Built from the repository, {good.name} and {bad.name} don't show the change: {remedy}.")
    return traced


def _follow(session: Session, commits: Sequence[Commit], changes: Changes, traced: dict[Case, Traced]) -> list[Step]:
    """Returns the steps that lie between the first commit and the point where its branch forked."""
    steps = find_steps(session, commits, changes, established=False)
    is_forked = commits[0].hash not in session.project.repository.parents(commits[1].hash)
    at_fork = [step for step in steps.found if is_forked and step.after == commits[1]]
    merges = Bisection(tuple(Culprit(step.after, step.evidence) for step in steps.found if step.evidence.adjacent))
    targets = [target for target, _ in changes]
    for culprit in descend_into_merges(for_main_steps(session, changes), merges, targets).culprits:
        traced[culprit.evidence.case].culprits.append(culprit)
    undivided = [step for step in steps.found if not step.evidence.adjacent and step not in at_fork]
    unusable = (
        Unresolved(each.target.case, each.before, each.after, 0, Obstacle.UNUSABLE_COMMITS) for each in undivided
    )
    for left in (*steps.unresolved, *unusable):
        note = f"Bisecting stopped between {left.good.name} and {left.bad.name}: {why_unresolved(left)}."
        traced[left.case].notes.append(note)
        traced[left.case].is_cut_short = not session.options.budget.left
    return at_fork


def _release_behind(project: Project, explanation: Explanation) -> Difference | None:
    """The one package whose step from a version to another holds the change."""
    if explanation.evidence is None or not explanation.evidence.verdict.differs:
        return None
    moved = explanation.dependencies
    unweighed = [each for each in moved if each.speedup is None]
    tracked = [each for each in unweighed if project.releases and each.name == project.name]
    suspects = (
        responsible_packages(explanation)
        or tracked
        or (unweighed if len(moved) == 1 and not builds_library(project) else [])
    )
    return next((each for each in suspects if each.before and each.after), None)


def _configured_repo(project: Project, package: str) -> str | None:
    repo = project.source_repo(package)
    return repo if repo is None or is_url(repo) or repo.startswith("~") else str(project.config.folder / repo)


def _trace(session: Session, package: Difference, changes: Changes, source_repo: str | None) -> dict[Case, Traced]:
    if (location := source_repo or _configured_repo(session.project, package.name)) is None:
        raise TrackError("name its repository in the config's source_repos, or with explain --source-repo")
    if not session.options.budget.left:
        raise TrackError("the budget is spent")
    source = session.project.of_repo(location)
    commits = commits_between_releases(source.repository, package)
    with open_sessions(source, session.options) as sessions:
        own = next((each for each in sessions if each.env_name == session.env_name), sessions[0])
        own.require_installation()
        traced = bisect_tags(own, commits, changes)
        targets = [target for target, _ in changes]
        own.discovery.store([target.benchmark for target in targets], is_whole_suite=False)
        record_culprits(own, [culprit for each in traced.values() for culprit in each.culprits], targets)
    return traced


def _with_culprits(explanation: Explanation, traced: Traced) -> Explanation:
    commits = tuple(dict.fromkeys(culprit.commit for culprit in traced.culprits))
    return replace(explanation, source_commits=commits, notes=(*explanation.notes, *traced.notes))
