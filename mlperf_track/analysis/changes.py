"""From stored results to changes: history suggests, paired measurement confirms, maintainers triage."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from mlperf_track.analysis.candidates import find_candidates
from mlperf_track.analysis.confirming import merge_evidence
from mlperf_track.analysis.positions import RowPositions
from mlperf_track.analysis.ranking import mark_undone, rank
from mlperf_track.analysis.removed import mark_removed
from mlperf_track.analysis.rules import Rules
from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.analysis.tip import with_remaining
from mlperf_track.analysis.triage import apply_triage
from mlperf_track.evidence.index import Evidence, Key
from mlperf_track.history.git import Repository
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.changes import Change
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
    evidence = Evidence(timeline.comparisons, timeline.explanations)
    for lane in timeline.lanes:
        positions = RowPositions(lane, timeline.comparisons, repository, commit_range)
        found = find_candidates(lane, rules, positions, cache)
        merge_evidence(found, evidence, positions)
        mark_removed(found, positions.removed)
        standing = {index: mark_undone(own, found.thresholds[index]) for index, own in found.changes.items()}
        weighed = with_remaining(standing, found, timeline)
        changes += _explained(weighed, lane, evidence)
        levels[lane.id] = found.levels
        watch += found.watch
        too_noisy += found.too_noisy
        warnings += found.warnings
    too_noisy.sort(key=lambda entry: -entry.smallest_change)
    timeline = replace(timeline, comparisons=evidence.all_verdicts(rules.thresholds))
    default = rules.thresholds.default
    return Analysis(timeline, default, rank(changes), levels, watch, too_noisy, warnings, thresholds=rules.thresholds)


def _explained(changes: Iterable[Change], lane: Lane, evidence: Evidence) -> Iterator[Change]:
    """An explanation belongs to two commits. One of a wider range also holds what other commits did."""
    versions = {series.case: series.version for series in lane.series}
    for change in changes:
        version = change.evidence.version if change.evidence else versions[change.case]
        key = Key(change.case, version, change.previous_commit.hash, change.commit.hash)
        explanation = evidence.explanation(key, lane.testbeds)
        yield replace(change, explanation=explanation) if explanation else change


class Analyses:
    """For a command that looks again and again: analyses anew only after it has stored something."""

    def __init__(
        self, project: Project, commit_range: str | None, selection: Selection, threshold: float | None
    ) -> None:
        self._project = project
        self._asked = commit_range, selection
        self._threshold = threshold
        self._known: dict[tuple[str | None, Selection], tuple[int, Analysis]] = {}

    def asked(self) -> Analysis:
        return self._of(*self._asked)

    def whole(self) -> Analysis:
        return self._of(None, Selection())

    def _of(self, commit_range: str | None, selection: Selection) -> Analysis:
        scope, writes = (commit_range, selection), self._project.store.writes
        if scope not in self._known or self._known[scope][0] != writes:
            self._known[scope] = writes, analyse(self._project, commit_range, selection, self._threshold)
        return self._known[scope][1]
