"""Compare two versions of the project."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from mlperf_track.history.git import Repository
from mlperf_track.measure.session import Options, Session, open_sessions
from mlperf_track.measure.suite import Target, select
from mlperf_track.measure.targets import unmuted
from mlperf_track.model.benchmarks import Commit, Selection
from mlperf_track.model.comparisons import Comparison, Stop, Verdict
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.project import Project

WORKING_TREE = "."
TRACING_SHARE = 0.5  # of a budget


def compare(
    project: Project, base: str, head: str | None, selection: Selection, options: Options
) -> tuple[str, str, list[Comparison]]:
    """Returns the names of the two sides too. What the change reaches is measured, even if the store holds it."""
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
    unreached, same_cases = _unreached(session, base, head, selection)
    benchmarks = session.discovery.at_first_working([base] if same_cases else [head, base])
    with contextlib.suppress(BuildError):  # the comparison itself reports a base that doesn't build
        benchmarks = [*session.discovery.at(base), *benchmarks]
    targets = {target.case: target for target in select(benchmarks, selection, session.local.suite.size)}
    wanted = unmuted(session.project.config, list(targets.values()))
    muted = sorted(targets.keys() - {target.case for target in wanted})
    reached = [target for target in wanted if target not in unreached]
    results = session.comparer.compare_afresh(base, head, reached, session.options.budget, keep=keep)
    results += _without_measuring(session, base, head, [target for target in wanted if target in unreached])
    return results + [Comparison(case, base.hash, head.hash, Verdict.SKIPPED, stop=Stop.MUTED) for case in muted]


def _unreached(session: Session, base: Commit, head: Commit, selection: Selection) -> tuple[list[Target], bool]:
    """And whether the head surely lists the same cases, so that it needn't even be installed."""
    if session.options.measure_all or base.hash == head.hash:  # whoever compares a commit with itself asks for noise
        return [], False
    try:
        listed = select(session.discovery.at(base), selection, session.local.suite.size)
    except TrackError:
        return [], False
    stored = {target.case: session.comparer.known(base, head, target) for target in listed}
    differing = {case for case, known in stored.items() if known and known.verdict.differs}
    targets = [target for target in unmuted(session.project.config, listed) if target.case not in differing]
    reached = session.reach.between(base, head, targets, session.options.budget.share(TRACING_SHARE))
    unreached = [target for target in targets if target.case not in reached.cases]
    return unreached, len(unreached) == len(listed) and reached.only_bodies and session.discovery.is_whole_at(base)


def _without_measuring(session: Session, base: Commit, head: Commit, targets: Sequence[Target]) -> list[Comparison]:
    stored = [session.measurer.stored(commit, targets) for commit in (head, base)]
    values = {case: each.value for at_commit in stored for case, each in at_commit.items() if each.value is not None}
    results = session.comparer.unreached(base, head, targets)
    return [replace(each, before=values.get(each.case), after=values.get(each.case)) for each in results]
