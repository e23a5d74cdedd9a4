"""Which commits and cases get a stored value."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

from mlperf_track.history.git import Repository
from mlperf_track.measure.jobs import Measured, RunJob
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.session import Options, Session, open_sessions
from mlperf_track.measure.suite import Target, select
from mlperf_track.model.benchmarks import Commit, Selection, StoredResult
from mlperf_track.model.bisections import Culprit
from mlperf_track.model.errors import TrackError
from mlperf_track.project import Project
from mlperf_track.search.spacing import back_from_newest, coarse_to_fine

log = logging.getLogger(__name__)

DISCOVERY_ATTEMPTS = 5  # a suite that imports at none of these is broken itself


def commits_in(repository: Repository, commit_range: str | None) -> list[Commit]:
    if commits := repository.commits(commit_range):
        return commits
    raise TrackError(f"the range {commit_range!r} holds no commit")


def with_baseline(repository: Repository, commits: list[Commit]) -> list[Commit]:
    """Add the first commit's parent, without which that commit's own effect can't be seen."""
    parents = repository.parents(commits[0].hash)[:1] if commits else []
    return [*map(repository.resolve, parents), *commits]


def discover_targets(
    session: Session, commits: Sequence[Commit], selection: Selection, *, newest_first: bool = False
) -> list[Target]:
    """The suite as it imports at the newest commit, or failing that at another, such as the branch's tip."""

    def attempts() -> Iterable[Commit]:
        order = back_from_newest(len(commits)) if newest_first else coarse_to_fine(range(len(commits)))
        yield from (commits[position] for position in order[:DISCOVERY_ATTEMPTS])
        yield from session.project.repository.commits()[-1:]

    benchmarks = session.discovery.at_first_working(attempts())
    targets = select(benchmarks, selection, session.local.suite.size)
    is_tip = commits[-1].hash in session.project.repository.hashes(None)[-1:]
    session.discovery.store(benchmarks, is_whole_suite=is_tip and selection == Selection())
    return targets


def run(
    project: Project, commit_range: str | None, selection: Selection, options: Options, *, again: bool = False
) -> tuple[list[StoredResult], int]:
    """Measure every commit. Returns all that is now stored for them, and how much of it is new."""
    results: list[StoredResult] = []
    new = 0
    with open_sessions(project, options) as sessions:
        commits = _commits_to_run(project, commit_range)
        for session in sessions:
            if len(commits) > 1:
                session.require_installation()
            elif not session.environment.can_install:
                log.warning("The existing environment is measured as it is, and stored as %s", commits[0].name)
            targets = discover_targets(session, commits, selection)
            ordered = [commits[position] for position in coarse_to_fine(range(len(commits)))]
            new += session.measurer.measure(dict.fromkeys(ordered, targets), options.budget, again=again)
            results += (result for commit in commits for result in _stored_results(session, commit, targets))
    return results, new


def run_once(project: Project, commit_range: str | None, selection: Selection, options: Options) -> list[StoredResult]:
    """Call each case once at each commit. Nothing is stored."""
    project.stores_results = False
    results = []
    with open_sessions(project, options) as sessions:
        commits = {commit.hash: commit for commit in _commits_to_run(project, commit_range)}
        for session in sessions:
            benchmarks = session.discovery.at_first_working(list(reversed(commits.values()))[:DISCOVERY_ATTEMPTS])
            targets = tuple(select(benchmarks, selection, session.local.suite.size))
            jobs = [RunJob(commit, targets, options.budget.left, once=True) for commit in commits]
            for event in session.executor.run(jobs):
                if isinstance(event, Measured):
                    unit, ops = event.target.benchmark.unit, event.target.ops
                    results.append(StoredResult(commits[event.commit], session.env_name, event.measurement, unit, ops))
    return results


def _commits_to_run(project: Project, commit_range: str | None) -> list[Commit]:
    commits = commits_in(project.repository, commit_range)
    return commits if commit_range or project.releases else commits[-1:]


def _stored_results(session: Session, commit: Commit, targets: Sequence[Target]) -> list[StoredResult]:
    stored, env_name = session.measurer.stored(commit, targets), session.env_name
    return [
        StoredResult(
            commit, env_name, stored[target.case], target.benchmark.unit, target.ops, target.benchmark.shortest
        )
        for target in targets
        if target.case in stored
    ]


def record_culprits(session: Session, culprits: Iterable[Culprit], targets: Sequence[Target]) -> None:
    """Give each culprit and its parent a value in the series, so that reports and charts show the step there."""
    by_case = {target.case: target for target in targets}
    wanted: defaultdict[Commit, dict[str, Target]] = defaultdict(dict)
    for culprit in culprits:
        case = culprit.evidence.case
        for commit in (session.project.repository.resolve(culprit.evidence.base), culprit.commit):
            wanted[commit][case.label] = by_case[case]
    # Past the budget too: both are built already, and a confirmed change shouldn't go unshown.
    session.measurer.measure({commit: list(cases.values()) for commit, cases in wanted.items()}, Budget())
