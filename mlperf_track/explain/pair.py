"""Explain what paired measurement found between two commits."""

import logging
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlperf_track.explain import differences
from mlperf_track.explain.outputs import compare_outputs
from mlperf_track.explain.packages import weigh_packages
from mlperf_track.explain.parts import changed_allocations, changed_modules
from mlperf_track.explain.ranking import explained_share, rank_edited, rank_operators
from mlperf_track.explain.recording import Recording, at_last_look, both_sides, record
from mlperf_track.explain.source import trace_to_source
from mlperf_track.explain.stacks import merged_frames
from mlperf_track.measure.process import CaseFailed
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.measure.turns import Sides
from mlperf_track.model.benchmarks import Benchmark, Commit
from mlperf_track.model.comparisons import Comparison, Stop
from mlperf_track.model.errors import TrackError
from mlperf_track.model.explanations import Explanation
from mlperf_track.model.failure_text import FailureText
from mlperf_track.project import Project
from mlperf_track.report.reasons import reason_of

log = logging.getLogger(__name__)

MOST_FUNCTIONS = 50
LITTLE = 0.5  # of the change
UNSEEN_ALLOCATIONS = "tracemalloc sees no such change: the memory is held by compiled code, or was before the call."


@dataclass(frozen=True)
class Depth:
    """How far to go. The default is for a command whose main job is another."""

    patience: float = 20.0  # seconds after which doubtful functions get no more rounds
    packages: bool = False  # bisect the packages that moved
    source: bool = False  # bisect the repository behind a release
    source_repo: str | None = None
    stacks: bool = True  # for the site's flame graph


def explain_pair(
    session: Session,
    base: Commit,
    head: Commit,
    evidence: Sequence[tuple[Target, Comparison]],
    depth: Depth,
    *,
    keep: bool = True,
) -> list[Explanation]:
    """What goes wrong becomes a note. Each stage is stored as it ends, since the next can take hours."""
    what = evidence[0][0].case.label if len(evidence) == 1 else f"{len(evidence)} cases"
    log.info("Explaining %s against %s: %s", head.name, base.name, what)
    found = _keep(session, _examine(session, base, head, evidence, depth), (), keep)
    targets = [target for target, _ in evidence]
    if depth.packages:
        found = _keep(session, weigh_packages(session, found, targets), found, keep)
    if depth.source:
        found = _keep(session, trace_to_source(session, found, targets, depth.source_repo), found, keep)
    return found


def _keep(session: Session, found: list[Explanation], stored: Sequence[Explanation], keep: bool) -> list[Explanation]:
    new = [each for each in found if each not in stored and not each.cut_short]
    if keep and new:
        session.project.store.save_explanations([replace(each, measured_at=int(time.time())) for each in new])
    return found


def _examine(
    session: Session, base: Commit, head: Commit, evidence: Sequence[tuple[Target, Comparison]], depth: Depth
) -> list[Explanation]:
    blank = [Explanation(target.case, base.hash, head.hash, evidence=comparison) for target, comparison in evidence]
    if not session.options.budget.left:
        return [_out_of_time(each) for each in blank]
    obstacles = {target.case: _obstacle(session, target, comparison) for target, comparison in evidence}
    recordings = {
        target.case: Recording(
            target,
            (each.before or 1, each.after or 1),
            each.verdict.differs,
            depth.stacks,
            session.local.suite.runner.is_called_once(target.benchmark),
        )
        for target, each in evidence
        if not obstacles[target.case]
    }
    identical = session.environment.content_key(base.hash) == session.environment.content_key(head.hash)
    try:
        with both_sides(session.local, (base.hash, head.hash)) as sides, tempfile.TemporaryDirectory() as folder:
            patience = Budget(0 if identical else depth.patience)
            record(sides, list(recordings.values()), Path(folder), session.options.budget, patience)
            packages = tuple(differences.moved_packages(session.project, sides))
            stored = differences.moved_in_stored_runs(session, base.hash, head.hash, sides)
            blank = [replace(each, dependencies=packages, system=tuple(stored)) for each in blank]
            found = [
                _conclude(session.project, each, recordings[each.case], sides, identical)
                if each.case in recordings
                else replace(each, notes=(f"Not profiled: {obstacles[each.case]}.",))
                for each in blank
            ]
            return [_with_parts(session, sides, *each) for each in zip(found, evidence, strict=True)]
    except (TrackError, OSError) as error:
        return [replace(each, notes=(f"Not explained: {error}",)) for each in blank]


def _with_parts(
    session: Session, sides: Sides, explanation: Explanation, evidence: tuple[Target, Comparison]
) -> Explanation:
    target, comparison = evidence
    if not (comparison.verdict.differs and comparison.rounds and session.options.budget.left):
        return explanation
    try:
        if comparison.is_import and explanation.profiled:
            return replace(explanation, modules=changed_modules(sides, target, comparison))
        if _is_host_peak(session, target):
            allocations = changed_allocations(sides, target, comparison)
            notes = () if allocations else (UNSEEN_ALLOCATIONS,)
            return replace(explanation, allocations=allocations, profiled=bool(allocations), notes=notes)
    except CaseFailed as error:
        return replace(explanation, notes=(*explanation.notes, f"Not traced: {FailureText.parse(str(error)).summary}"))
    return explanation


def _is_host_peak(session: Session, target: Target) -> bool:
    """And of a call that runs in the worker, as one that could be profiled does."""
    entry = target.benchmark.entry
    if entry.get("type") != "peakmemory" or entry.get("peak") == "device":
        return False
    return not session.local.suite.runner.why_not_profiled(Benchmark({**entry, "type": "time"}))


def _out_of_time(explanation: Explanation) -> Explanation:
    return replace(explanation, cut_short=True, notes=("Not profiled: the budget was spent.",))


def _obstacle(session: Session, target: Target, comparison: Comparison) -> str:
    """Why a case can't be profiled, if it can't."""
    if comparison.unusable or comparison.stop is Stop.TIMED_OUT:
        return reason_of(comparison)
    return session.local.suite.runner.why_not_profiled(target.benchmark)


def _conclude(
    project: Project, explanation: Explanation, recording: Recording, sides: Sides, identical: bool
) -> Explanation:
    settings = differences.moved_settings(sides, [side["system"] for side in recording.runtime])
    explanation = replace(explanation, system=(*settings, *explanation.system))
    if not at_last_look(recording.functions):
        if not recording.failure:
            return _out_of_time(explanation)
        return replace(explanation, notes=(f"Not profiled: {recording.failure}",))
    if identical:
        explanation = replace(explanation, notes=("Both commits install the same files.",))
    else:
        commits = explanation.base, explanation.head
        stacks = merged_frames(project, commits, sides, recording.stacks, recording.scale)
        explanation = replace(_with_functions(explanation, recording), stacks=stacks)
    output = compare_outputs(*recording.outputs)
    notes = (*explanation.notes, *([f"The output is not comparable: {output.reason}."] if output.reason else ()))
    return replace(
        explanation, profiled=True, output_changed=output.changed, output_example=output.example, notes=notes
    )


def _with_functions(explanation: Explanation, recording: Recording) -> Explanation:
    scale, ranking, roots = recording.scale, recording.ranking(), [side["roots"] for side in recording.runtime]
    functions = ranking.sure[:MOST_FUNCTIONS]
    operator_rounds = at_last_look(recording.operators)
    share = explained_share(functions, scale) if recording.differs else None
    return replace(
        explanation,
        functions=differences.mark_touched(functions, roots),
        edited=differences.mark_touched(rank_edited(recording.functions, scale) if functions else (), roots),
        operators=tuple(rank_operators(operator_rounds, scale)[:MOST_FUNCTIONS]) if operator_rounds else (),
        explained_share=share,
        notes=tuple(_notes(recording, share, ranking.is_settled)),
    )


def _notes(recording: Recording, share: float | None, settled: bool) -> Iterator[str]:
    if share is not None and share < LITTLE:
        yield (
            f"The profile explains little of the change: {math.floor(100 * share)}%. The rest is spread thinly"
            " over many functions, or lost in noise."
        )
    if not settled:
        yield f"More functions may have changed: {len(recording.functions)} pairs of processes left some in doubt."
    if recording.operator_failure:
        yield f"torch's profiler failed: {recording.operator_failure}"
    if recording.stack_failure:
        yield f"No call stacks were recorded: {recording.stack_failure}"
