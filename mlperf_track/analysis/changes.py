"""From stored results to changes: history suggests, paired measurement confirms, maintainers triage."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from mlperf_track.analysis.candidates import find_candidates
from mlperf_track.analysis.evidence import merge_evidence
from mlperf_track.analysis.positions import RowPositions
from mlperf_track.analysis.ranking import mark_undone, rank
from mlperf_track.analysis.rules import Rules
from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.analysis.tip import with_remaining
from mlperf_track.analysis.triage import apply_triage
from mlperf_track.history.git import Repository
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.findings import Change, Explanation
from mlperf_track.model.series import Analysis, Lane, Timeline
from mlperf_track.project import Project
from mlperf_track.store.writer import SCRATCH


def analyse(
    project: Project,
    commit_range: str | None = None,
    selection: Selection = Selection(),  # noqa: B008 (immutable)
    threshold: float | None = None,
) -> Analysis:
    rules = Rules.of(project.config, threshold)
    timeline = load_timeline(project, commit_range, selection)
    is_whole = commit_range is None and selection == Selection()  # a narrower look must not evict the usual one
    cache = project.config.results_dir / SCRATCH if is_whole else None
    analysis = analyse_timeline(timeline, rules, project.find_repository(), commit_range, cache)
    return _triaged(project, analysis)


def _triaged(project: Project, analysis: Analysis) -> Analysis:
    changes = apply_triage(project, analysis.timeline, analysis.changes)
    return replace(analysis, changes=rank(changes) if any(change.triage for change in changes) else changes)


def analyse_timeline(
    timeline: Timeline,
    rules: Rules,
    repository: Repository | None = None,
    commit_range: str | None = None,
    cache: Path | None = None,
) -> Analysis:
    """Everything but triage."""
    changes: list[Change] = []
    levels, watch, too_noisy, warnings = {}, [], [], list(timeline.warnings)
    for lane in timeline.lanes:
        positions = RowPositions(lane, timeline.comparisons, repository, commit_range)
        found = find_candidates(lane, rules, positions, cache)
        merge_evidence(found, timeline.comparisons, positions)
        standing = [mark_undone(own, found.thresholds[index]) for index, own in found.changes.items()]
        weighed = with_remaining(chain.from_iterable(standing), lane, found.levels, timeline)
        changes += _explained(weighed, lane, timeline.explanations)
        levels[lane.id] = found.levels
        watch += found.watch
        too_noisy += found.too_noisy
        warnings += found.warnings
    too_noisy.sort(key=lambda entry: -entry.smallest_change)
    return Analysis(timeline, rules.threshold, rank(changes), levels, watch, too_noisy, warnings)


def _explained(changes: Iterable[Change], lane: Lane, explanations: Sequence[Explanation]) -> Iterator[Change]:
    newest = {
        (each.case, each.head): each
        for each in explanations
        if each.evidence is None or (each.evidence.machine, each.evidence.env_name) in lane.testbeds
    }
    for change in changes:
        explanation = newest.get((change.case, change.commit.hash)) if newest else None
        yield replace(change, explanation=explanation) if explanation else change
