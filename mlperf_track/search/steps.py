"""Where a known change came about: its main steps, in a row of commits, releases or package sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mlperf_track.evidence.verdicts import STEP_SHARE
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.bisections import Bisection, Obstacle, Unresolved
from mlperf_track.model.comparisons import Comparison
from mlperf_track.search.narrowing import narrow
from mlperf_track.search.spans import Span, change_in

COARSE_THRESHOLD = 0.20
_UNDIVIDED = (Obstacle.UNUSABLE_COMMITS, Obstacle.NOT_ITS_PARENT)

Changes = Sequence[tuple[Target, float]]  # as `relative_change` gives them


@dataclass(frozen=True)
class Step:
    """Two commits that differ by paired measurement, with none between them that can be measured."""

    target: Target
    before: Commit
    after: Commit
    evidence: Comparison


@dataclass(frozen=True)
class Steps:
    found: tuple[Step, ...] = ()  # those that go the way of the whole change
    unresolved: tuple[Unresolved, ...] = ()


def changes_of(steps: Sequence[Step]) -> Changes:
    return [(step.target, change_in(step.evidence)) for step in steps]


def for_main_steps(session: Session, changes: Changes) -> Session:
    """Near a threshold a verdict takes many rounds, so it is raised to suit each change, unless the user set it."""
    if session.options.threshold is not None:
        return session
    sizes = {target.case.label: math.expm1(STEP_SHARE * abs(change)) for target, change in changes}
    raised = {label: round(min(size, COARSE_THRESHOLD), 2) for label, size in sizes.items()}
    return session.at_thresholds({label: max(raised[label], session.thresholds.for_case(label)) for label in raised})


def find_steps(session: Session, commits: Sequence[Commit], changes: Changes, *, established: bool = True) -> Steps:
    """Unless the changes are `established` between the two ends, those are compared first."""
    is_coarse = session.options.threshold is None
    first = _search(for_main_steps(session, changes), commits, changes, established, steer=is_coarse)
    placed = {step.target.case for step in first.found}
    is_open = {each.case for each in first.unresolved if each.cause is Obstacle.SMALL_STEPS} - placed
    if established:
        is_open |= {target.case for target, _ in changes} - placed - {each.case for each in first.unresolved}
    if not is_open:
        return first
    left = [(target, change) for target, change in changes if target.case in is_open]
    second = _search(session, commits, left, established, steer=False)
    unresolved = [*(each for each in first.unresolved if each.case not in is_open), *second.unresolved]
    is_open -= {*(step.target.case for step in second.found), *(each.case for each in second.unresolved)}
    whole = commits[0], commits[-1], len(commits) - 1
    unresolved += (Unresolved(case, *whole, Obstacle.SMALL_STEPS) for case in sorted(is_open))
    return Steps(first.found + second.found, tuple(unresolved))


def _search(session: Session, commits: Sequence[Commit], changes: Changes, established: bool, steer: bool) -> Steps:
    spans = [Span(target, 0, len(commits) - 1, change, established) for target, change in changes]
    found = narrow(session, commits, spans, steer=steer)
    by_case = {target.case: change for target, change in changes}
    steps = _steps(session, commits, [target for target, _ in changes], found)
    return Steps(
        tuple(step for step in steps if change_in(step.evidence) * by_case[step.target.case] > 0),
        tuple(each for each in found.unresolved if each.cause not in _UNDIVIDED),
    )


def _steps(session: Session, commits: Sequence[Commit], targets: Sequence[Target], found: Bisection) -> list[Step]:
    by_hash, by_case = {commit.hash: commit for commit in commits}, {target.case: target for target in targets}
    evidence: list[Comparison | None] = [culprit.evidence for culprit in found.culprits]
    undivided = (each for each in found.unresolved if each.cause in _UNDIVIDED)
    evidence += (session.comparer.known(each.good, each.bad, by_case[each.case]) for each in undivided)
    steps = [Step(by_case[each.case], by_hash[each.base], by_hash[each.head], each) for each in evidence if each]
    return sorted(steps, key=lambda step: commits.index(step.after))
