"""The last rungs: from a release to its commit, and from either to the functions."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from mlperf_track.blame.origin import Origin, origin_of, package_folder
from mlperf_track.blame.pins import held_at
from mlperf_track.blame.ranges import ReleaseRange
from mlperf_track.blame.statements import statement_of
from mlperf_track.blame.workspace import Row, Workspace
from mlperf_track.explain.pair import Depth, explain_pair
from mlperf_track.explain.source import Traced, bisect_tags, commits_between_releases
from mlperf_track.measure.progress import Budget, format_duration
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.model.addresses import github_commit_url
from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.blame import Cause
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.model.explanations import Difference, Explanation
from mlperf_track.report.blame_digest import commit_line
from mlperf_track.search.steps import Step, changes_of

log = logging.getLogger(__name__)

UNKNOWN_REPO = "PATH_OR_URL"
EXPLAINING = Depth(patience=90, stacks=False)  # the function is part of the answer, and no site shows the stacks


class _Postponed(TrackError):
    """Another command can go on, with this repository."""

    def __init__(self, reason: str, repo: str | None) -> None:
        super().__init__(reason)
        self.repo = repo


def causes_in_release(workspace: Workspace, row: Row, releases: ReleaseRange, steps: Sequence[Step]) -> list[Cause]:
    """For steps between the same two releases."""
    package, before, after = releases.package, steps[0].before, steps[0].after
    with row.session.local.side(after.hash) as side:
        origin = origin_of(side.installation, package)
    url = github_commit_url(workspace.request.repo_of(package) or "") or github_commit_url(origin.url or "")
    blank = {
        step.target.case: Cause(statement_of(step.target), package, before.name, after.name, step.evidence, None, url)
        for step in steps
    }
    causes: list[Cause] = []
    try:
        source, traced = _trace(workspace, row, releases, steps, origin)
    except TrackError as error:
        command = _next_command(workspace, steps[0], package, error.repo) if isinstance(error, _Postponed) else ""
        note = f"The commits were not bisected: {error}."
        log.info("%s", note)
        blank = {case: replace(cause, notes=(note,), next_command=command) for case, cause in blank.items()}
    else:
        for case, each in traced.items():
            command = _next_command(workspace, steps[0], package, workspace.request.repo_of(package))
            blank[case] = replace(blank[case], notes=tuple(each.notes), next_command=command * each.is_cut_short)
            causes += (replace(blank[case], culprit=culprit) for culprit in each.culprits)
        for cause in causes:
            log.info("%s", commit_line(cause))
        causes = _explained_at_commits(source, causes, {step.target.case: step.target for step in steps})
    left = [step for step in steps if all(cause.evidence.case != step.target.case for cause in causes)]
    found = explanations(row.session, before, after, [(step.target, step.evidence) for step in left])
    return [*causes, *(replace(blank[step.target.case], explanation=found[step.target.case]) for step in left)]


def explanations(
    session: Session, base: Commit, head: Commit, evidence: Sequence[tuple[Target, Comparison]]
) -> dict[Case, Explanation]:
    """One that is stored for the very same rounds serves again."""
    rounds = {(each.case, each.base, each.head, each.rounds) for _, each in evidence}
    stored = {
        each.case: each
        for each in session.project.store.explanations()
        if each.profiled and each.evidence and (each.case, each.base, each.head, each.evidence.rounds) in rounds
    }
    new = [(target, each) for target, each in evidence if target.case not in stored]
    return stored | {each.case: each for each in (explain_pair(session, base, head, new, EXPLAINING) if new else ())}


def _explained_at_commits(session: Session, causes: Sequence[Cause], targets: Mapping[Case, Target]) -> list[Cause]:
    by_pair = defaultdict(list)
    for cause in causes:
        by_pair[cause.narrowest.base, cause.narrowest.head].append(cause)
    explained: list[Cause] = []
    for pair, own in by_pair.items():
        base, head = map(session.project.repository.resolve, pair)
        found = explanations(session, base, head, [(targets[each.evidence.case], each.narrowest) for each in own])
        explained += (replace(each, explanation=found[each.evidence.case]) for each in own)
    return explained


def _trace(
    workspace: Workspace, row: Row, releases: ReleaseRange, steps: Sequence[Step], origin: Origin
) -> tuple[Session, dict[Case, Traced]]:
    request, package, before, after = workspace.request, releases.package, steps[0].before, steps[0].after
    given = request.repo_of(package)
    if (location := given or origin.url) is None:
        raise _Postponed(f"the metadata of {package} names no repository", UNKNOWN_REPO)
    if not (request.bisect and request.options.budget.left):
        raise _Postponed("the budget is spent" if request.bisect else "--no-bisect was given", given)
    surroundings = held_at(row, after, package)
    try:
        repository = workspace.repository(package, location, surroundings).repository
    except TrackError as error:
        raise _Postponed(str(error), UNKNOWN_REPO) from None
    ends = Difference(package, _as_published(releases, before.name), _as_published(releases, after.name))
    commits = commits_between_releases(repository, ends)
    builds = math.ceil(math.log2(len(commits) - 1)) + 2
    if origin.compiled_bytes:
        _state_cost(
            package, builds, origin.build_seconds, "by its size, a build may take", request.options.budget, given
        )
    subdir = package_folder(repository, commits[-1].hash, package)
    session = workspace.session(workspace.repository(package, location, surroundings, subdir))
    seconds = _first_build(session, commits[-1], origin)
    if origin.compiled_bytes:
        _state_cost(package, builds - 1, seconds, "the first build took", request.options.budget, given)
    return session, bisect_tags(session, commits, changes_of(steps))


def _as_published(releases: ReleaseRange, name: str) -> str:
    """With any local part, which names a nightly's commit."""
    release = next(each for each in releases.releases if each.version == Version(name))
    return min(release.spellings, key=len)


def _state_cost(package: str, builds: int, seconds: float, basis: str, budget: Budget, repo: str | None) -> None:
    cost = f"{basis} {format_duration(seconds)}, so up to {builds} need about {format_duration(builds * seconds)}"
    if builds * seconds > budget.left:
        raise _Postponed(f"the builds would overrun the budget. {package} is compiled: {cost}", repo)
    log.info("%s is compiled: %s. --no-bisect or --budget ends at the release", package, cost)


def _first_build(session: Session, commit: Commit, origin: Origin) -> float:
    """Returns its seconds."""
    start = time.monotonic()
    try:
        with session.environment.install(commit.hash, 1) as installation:
            if origin.modules and installation.expected and origin.modules.isdisjoint(installation.expected):
                raise _Postponed(f"{commit.name} builds another package, without {min(origin.modules)}", UNKNOWN_REPO)
    except BuildError as error:
        log.debug("%s", error.log)
        raise TrackError(f"{commit.name} doesn't build: {error}") from None
    return time.monotonic() - start


def _next_command(workspace: Workspace, step: Step, package: str, repo: str | None) -> str:
    """The same question reuses all that is stored. A dependency needs its own, to be given a repository."""
    request = workspace.request
    is_the_subject = request.package in (None, package)
    subject = request.subject if is_the_subject else (package, f"{step.before.name}..{step.after.name}")
    return request.command_for(subject, repo)
