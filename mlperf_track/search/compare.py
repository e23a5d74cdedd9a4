"""Compare two versions of the project."""

import contextlib

from mlperf_track.history.git import Repository
from mlperf_track.measure.session import Options, Session, open_sessions
from mlperf_track.measure.suite import select
from mlperf_track.measure.targets import unmuted
from mlperf_track.model.benchmarks import Commit, Selection
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.model.findings import Comparison, Stop, Verdict
from mlperf_track.project import Project

WORKING_TREE = "."


def compare(
    project: Project, base: str, head: str | None, selection: Selection, options: Options
) -> tuple[str, str, list[Comparison]]:
    """Returns the names of the two sides too. It always measures, even where the store could give the answer."""
    with open_sessions(project, options) as sessions:
        older, newer = resolve_pair(project.repository, base, head)
        # The uncommitted tree is in no history, so its results would only clutter the store.
        committed = newer is not None
        newer = newer or project.repository.snapshot()
        results = [result for session in sessions for result in _compare(session, older, newer, selection, committed)]
    return older.name, newer.name if committed else "the uncommitted tree", results


def resolve_pair(repository: Repository, base: str, head: str | None) -> tuple[Commit, Commit | None]:
    """From `BASE HEAD`, `BASE..HEAD` or `BASE...HEAD`. None stands for the uncommitted tree."""
    if dots := next((dots for dots in ("...", "..") if dots in base), None):
        if head is not None:
            raise TrackError(f"give either the range {base} or two refs, not both")
        base, head = (ref or "HEAD" for ref in base.split(dots, 1))
        if dots == "...":
            base = repository.merge_base(base, "HEAD" if head == WORKING_TREE else head)
    return repository.resolve(base), None if head is None or head == WORKING_TREE else repository.resolve(head)


def _compare(session: Session, base: Commit, head: Commit, selection: Selection, keep: bool) -> list[Comparison]:
    session.require_installation()
    benchmarks = session.discovery.at_first_working([head, base])
    with contextlib.suppress(BuildError):  # the comparison itself reports a base that doesn't build
        benchmarks = [*session.discovery.at(base), *benchmarks]
    targets = {target.case: target for target in select(benchmarks, selection, session.local.suite.size)}
    wanted = unmuted(session.project.config, list(targets.values()))
    muted = sorted(targets.keys() - {target.case for target in wanted})
    results = session.comparer.compare_afresh(base, head, wanted, session.options.budget, keep=keep)
    return results + [Comparison(case, base.hash, head.hash, Verdict.SKIPPED, stop=Stop.MUTED) for case in muted]
