"""Where several packages moved together, find the one that carries each change."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from mlperf_track.explain.package_search import PackageHistory, package_history
from mlperf_track.measure.envs.library import builds_library
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.model.errors import TrackError
from mlperf_track.model.explanations import Difference, Explanation
from mlperf_track.report.reasons import why_unresolved
from mlperf_track.search.spans import change_in
from mlperf_track.search.steps import Steps

CARRIES = 0.5  # of the change, on a log scale
FEW_GROUPS = 3  # measuring each of so few costs no more than bisecting them


def weigh_packages(session: Session, found: Sequence[Explanation], targets: Sequence[Target]) -> list[Explanation]:
    """For explanations of the same two commits."""
    changed = {each.case: each.evidence for each in found if each.evidence and each.evidence.verdict.differs}
    # A lone package is the whole difference, unless the library's own code changed beside it.
    if not changed or len(found[0].dependencies) < (1 if builds_library(session.project) else 2):
        return list(found)
    wanted = {target.case: target for target in targets if target.case in changed}
    try:
        if not session.options.budget.left:
            raise TrackError("the budget is spent")
        history = package_history(session, found[0].base, found[0].head)
        if len(history.groups) < 2:
            raise TrackError("their requirements let them move only together")
        if len(history.groups) <= FEW_GROUPS:
            pairs = dict.fromkeys(pairwise(history.commits), tuple(wanted.values()))
            history.session.comparer.compare(pairs, session.options.budget)
        steps = history.search([(target, change_in(changed[case])) for case, target in wanted.items()])
    except TrackError as error:
        note = f"No package was measured alone: {error}."
        return [replace(each, notes=(*each.notes, note)) if each.case in changed else each for each in found]
    return [_weighed(each, wanted[each.case], history, steps) if each.case in wanted else each for each in found]


def responsible_packages(explanation: Explanation) -> list[Difference]:
    """The packages that, moved alone, gave most of the change."""
    whole = explanation.evidence and explanation.evidence.speedup
    if not whole or whole == 1:
        return []
    return [each for each in explanation.dependencies if math.log(each.speedup or 1) / math.log(whole) >= CARRIES]


def _weighed(explanation: Explanation, target: Target, history: PackageHistory, steps: Steps) -> Explanation:
    comparer = history.session.at_thresholds({}).comparer  # a new one sees all that the search has stored
    known = (comparer.known(before, after, target) for before, after in pairwise(history.commits))
    results = [*zip(history.groups, known, strict=True)]
    results += ((tuple(history.moved_in(step)), step.evidence) for step in steps.found if step.target == target)
    alone = {group[0]: each.speedup for group, each in results if len(group) == 1 and each and each.verdict.decides}
    packages = tuple(replace(each, speedup=alone.get(each.name)) for each in explanation.dependencies)
    weighed = replace(explanation, dependencies=packages)
    return replace(weighed, notes=(*weighed.notes, *_notes(weighed, history, steps)))


def _notes(explanation: Explanation, history: PackageHistory, steps: Steps) -> Iterator[str]:
    own = [step for step in steps.found if step.target.case == explanation.case]
    carrying = [history.moved_in(step) for step in own]
    for names in carrying:
        how_much = "the change" if len(carrying) == 1 else "a part of the change"
        if len(names) == 1:
            yield f"Moved alone, {names[0]} carries {how_much}."
        else:
            yield f"Together, these carry {how_much}, and don't install or run apart: {', '.join(names)}."
    left_open = [each for each in steps.unresolved if each.case == explanation.case]
    for each in left_open:
        groups = history.groups[history.commits.index(each.good) : history.commits.index(each.bad)]
        yield f"Not told apart, as {why_unresolved(each)}: {', '.join(name for group in groups for name in group)}."
    named = {name for names in carrying for name in names}
    if not left_open and any(each.speedup is None and each.name not in named for each in explanation.dependencies):
        yield "The packages without a figure were moved in groups, which left the change to those named."
