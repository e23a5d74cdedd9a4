"""Choose what to explain: for `explain` itself, for a walk and for a comparison."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from mlperf_track.analysis.changes import analyse
from mlperf_track.explain.pair import Depth, explain_pair
from mlperf_track.measure.session import Options, Session, open_sessions
from mlperf_track.measure.suite import Target, select
from mlperf_track.model.benchmarks import Case, Commit, Selection
from mlperf_track.model.changes import Change, Status
from mlperf_track.model.comparisons import Comparison, Verdict
from mlperf_track.model.errors import TrackError
from mlperf_track.model.explanations import Explanation
from mlperf_track.project import Project
from mlperf_track.search.suspects import cases_changed_at
from mlperf_track.stats.paired import relative_change

log = logging.getLogger(__name__)
Compared = list[tuple[Target, Comparison]]

PATIENCE = 180.0  # seconds, when explaining is the main job
# One cause usually moves all the cases of a commit, so a few tell as much as hundreds.
CASES_PER_COMMIT = 3
CASES_PER_COMPARISON = 6
COMMITS_PER_WALK = 10


@dataclass(frozen=True)
class Explained:
    base: Commit
    head: Commit
    explanations: list[Explanation]


def explain_commit(
    project: Project, ref: str, selection: Selection, options: Options, *, bisect: bool, source_repo: str | None
) -> Explained:
    depth = Depth(PATIENCE, packages=True, source=bisect, source_repo=source_repo)
    found: list[Explanation] = []
    with open_sessions(project, options) as sessions:
        repository = project.repository
        head = repository.resolve(ref)
        if not (parents := repository.parents(head.hash)):
            raise TrackError(f"{head.name} is the first of its history: there is nothing before it to compare with")
        base = repository.resolve(parents[0])
        for session in sessions:
            session.require_installation()
            found += explain_pair(session, base, head, _evidence(session, base, head, selection), depth)
    return Explained(base, head, found)


def explain_confirmed(session: Session, changes: Sequence[Change], targets: Sequence[Target]) -> None:
    """A walk's part: the confirmed changes that have no explanation yet, in the order given."""
    by_case = {target.case: target for target in targets}
    ours = session.comparer.testbeds
    pairs: defaultdict[tuple[str, Commit], Compared] = defaultdict(list)
    explained: set[tuple[Case, Commit]] = set()
    for change in changes:
        evidence = change.evidence
        if change.status is not Status.CONFIRMED or evidence is None or change.case not in by_case:
            continue
        # A confirmation of an older version stands, but that version can't be profiled any more.
        is_current = evidence.version == by_case[change.case].benchmark.version
        if is_current and evidence.testbed in ours and evidence.head == change.commit.hash:
            pairs[evidence.base, change.commit].append((by_case[change.case], evidence))
            if change.explanation and (change.explanation.profiled or not session.options.retry):
                explained.add((change.case, change.commit))
    wanted: dict[tuple[str, Commit], Compared] = {}
    for (base, head), found in pairs.items():
        if new := [each for each in _most_telling(found, CASES_PER_COMMIT) if (each[0].case, head) not in explained]:
            wanted[base, head] = new
    for (base, head), new in list(wanted.items())[:COMMITS_PER_WALK]:
        if session.options.budget.left:
            explain_pair(session, session.project.repository.resolve(base), head, new, _side_job(session.options))
    if len(wanted) > COMMITS_PER_WALK:
        log.info("Left %d commits for the next walk to explain", len(wanted) - COMMITS_PER_WALK)


def explain_comparisons(project: Project, comparisons: Sequence[Comparison], options: Options) -> list[Explanation]:
    """A pull request report's part: the largest of the changed rows."""
    found: list[Explanation] = []
    if not (changed := [each for each in comparisons if each.verdict.differs]) or not options.budget.left:
        return found
    repository = project.repository
    base, head = repository.resolve(changed[0].base), repository.resolve(changed[0].head)
    # Only what `compare` stored belongs in the store: never the uncommitted tree.
    keep = bool(changed[0].measured_at)
    with open_sessions(project, options) as sessions:
        for session in sessions:
            own = [each for each in changed if each.env_name == session.environment.testbed.env_name]
            if own:
                targets = {target.case: target for target in _targets(session, base, head, Selection())}
                evidence = [(targets[each.case], each) for each in own if each.case in targets]
                chosen = _most_telling(evidence, CASES_PER_COMPARISON)
                found += explain_pair(session, base, head, chosen, _side_job(options), keep=keep) if chosen else []
    return found


def _side_job(options: Options) -> Depth:
    """The slow steps have no end in sight, so they need a budget."""
    bounded = math.isfinite(options.budget.left)
    return Depth(packages=bounded, source=bounded)


def _targets(session: Session, base: Commit, head: Commit, selection: Selection) -> list[Target]:
    return select(session.discovery.at_first_working([head, base]), selection, session.local.suite.size)


def _evidence(session: Session, base: Commit, head: Commit, selection: Selection) -> Compared:
    """The cases named with --bench; else those with a stored change; else those that differ, or come nearest to it."""
    targets = _targets(session, base, head, selection)
    asked = bool(selection.patterns)
    stored = set() if asked else _stored_changes(session, head, selection)
    suspects = {target.case: target for target in targets if target.case in stored}
    by_case = suspects or {target.case: target for target in targets}
    comparisons = session.comparer.compare({(base, head): list(by_case.values())}, session.options.budget)
    evidence = [(by_case[each.case], each) for each in comparisons if each.verdict is not Verdict.SKIPPED]
    if not evidence:
        raise TrackError(f"every selected case is skipped: {comparisons[0].reason}")
    evidence.sort(key=_importance)
    if asked or suspects:
        return evidence
    # A function can slow by a third and the whole call still stay within the threshold.
    return [each for each in evidence if each[1].verdict.differs] or evidence[:CASES_PER_COMMIT]


def _stored_changes(session: Session, head: Commit, selection: Selection) -> set[Case]:
    if not session.project.config.results_dir.is_dir():
        return set()
    return cases_changed_at(analyse(session.project, selection=selection, threshold=session.options.threshold), head)


def _importance(evidence: tuple[Target, Comparison]) -> tuple[bool, bool, float, Case]:
    _, result = evidence
    size = abs(relative_change(result.before, result.after))
    return result.verdict is not Verdict.SLOWER, not result.verdict.differs, -size, result.case


def _most_telling(evidence: Compared, count: int) -> Compared:
    """Timings first, and each benchmark's most important case before any one's second."""
    by_benchmark = defaultdict(list)
    for each in sorted(evidence, key=_importance):
        by_benchmark[each[0].case.name].append(each)
    in_turns = [each for each in chain.from_iterable(zip_longest(*by_benchmark.values())) if each]
    return sorted(in_turns, key=lambda each: not each[0].benchmark.is_timing)[:count]
