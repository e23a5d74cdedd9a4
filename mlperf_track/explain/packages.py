"""Where several packages moved together, measure each one's part."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name

from mlperf_track.explain.recording import both_sides
from mlperf_track.measure import paired
from mlperf_track.measure.envs.base import Overrides
from mlperf_track.measure.envs.library import builds_library
from mlperf_track.measure.jobs import CompareJob
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.errors import TrackError
from mlperf_track.model.findings import Comparison, Difference, Explanation, Verdict

log = logging.getLogger(__name__)

MOST_TRIALS = 6  # each is a paired comparison
CARRIES = 0.5  # of the change, on a log scale


def weigh_packages(session: Session, found: Sequence[Explanation], targets: Sequence[Target]) -> list[Explanation]:
    """For explanations of the same two commits."""
    results = {explanation.case: explanation for explanation in found}
    changed = [each for each in found if each.evidence and each.evidence.verdict.differs and each.evidence.speedup]
    # A lone package is the whole difference, unless the library's own code changed beside it.
    if not changed or len(changed[0].dependencies) < (1 if builds_library(session.project) else 2):
        return list(found)
    cases = {explanation.case for explanation in changed}
    wanted = [target for target in targets if target.case in cases]
    inseparable: dict[Case, list[str]] = {case: [] for case in cases}
    for package in _worth_trying(changed):
        if not session.options.budget.left:
            break
        alone = _measure_alone(session, changed[0].base, changed[0].head, package, wanted)
        for case in cases:
            if case not in alone:
                inseparable[case].append(package.name)
            elif alone[case].verdict.differs or alone[case].verdict is Verdict.SAME:
                results[case] = _with_speedup(results[case], package, alone[case].speedup)
    for case, names in inseparable.items():
        results[case] = replace(results[case], notes=(*results[case].notes, *_notes(results[case], names)))
    return list(results.values())


def responsible_packages(explanation: Explanation) -> list[Difference]:
    """The packages that, moved alone, gave most of the change."""
    whole = explanation.evidence and explanation.evidence.speedup
    if not whole or whole == 1:
        return []
    return [each for each in explanation.dependencies if math.log(each.speedup or 1) / math.log(whole) >= CARRIES]


def _package_of(file: str) -> str:
    """A guess from the top-level module, good enough to order the trials by."""
    return canonicalize_name(file.partition("/")[0].partition(".")[0])


def _worth_trying(changed: Sequence[Explanation]) -> list[Difference]:
    """First the packages whose functions changed. Of many, those that merely came or went are passed over."""
    moved = changed[0].dependencies
    seen = {_package_of(name) for each in changed for change in each.functions for name in (change.file, change.native)}
    if len(moved) > MOST_TRIALS:
        moved = tuple(each for each in moved if (each.before and each.after) or each.name in seen)
    return sorted(moved, key=lambda package: package.name not in seen)[:MOST_TRIALS]


def _measure_alone(
    session: Session, base: str, head: str, package: Difference, targets: Sequence[Target]
) -> dict[Case, Comparison]:
    """Move it forward on the base or, where that doesn't run, hold it back on the head."""
    log.info("Measuring %s alone", package.name)
    attempts: tuple[tuple[str, Overrides, Overrides], ...] = (
        (base, {}, {package.name: package.after}),
        (head, {package.name: package.before}, {}),
    )
    results: dict[Case, Comparison] = {}
    for commit, *overrides in attempts:
        if not (left := tuple(target for target in targets if target.case not in results)):
            break
        try:
            with both_sides(session.local, (commit, commit), overrides) as sides:
                job = CompareJob(commit, commit, left, session.thresholds, session.options.budget.left)
                results |= {result.case: result for result in paired.compare(sides, job) if not result.unusable}
        except TrackError as error:
            log.debug("%s can't be moved alone: %s", package.name, error)
    return results


def _with_speedup(explanation: Explanation, package: Difference, speedup: float | None) -> Explanation:
    dependencies = (replace(each, speedup=speedup) if each == package else each for each in explanation.dependencies)
    return replace(explanation, dependencies=tuple(dependencies))


def _notes(explanation: Explanation, inseparable: Sequence[str]) -> Iterator[str]:
    if names := [package.name for package in responsible_packages(explanation)]:
        yield f"Moved alone, {' or '.join(names)} carries the change."
    elif any(package.speedup for package in explanation.dependencies):
        yield "No package that was measured alone carries most of the change."
    if inseparable:
        yield f"Not measured alone, as the case doesn't run without the other moves: {', '.join(inseparable)}."
