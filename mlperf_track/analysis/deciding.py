"""Turns a maintainer's words into a triage entry, after checking that they name something."""

import re

from mlperf_track.analysis.changes import analyse
from mlperf_track.analysis.ordering import resolve_commit
from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.analysis.triage import percent_change
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.changes import Change
from mlperf_track.model.errors import TrackError
from mlperf_track.model.units import Kind
from mlperf_track.project import Project
from mlperf_track.store.config import nearest_hint
from mlperf_track.store.scan import scan_results
from mlperf_track.store.triage import Exclusion, Mute, Remark

_NAMED_COMMITS = 5


def remark_on(project: Project, ref: str, selection: Selection, threshold: float | None, note: str) -> Remark:
    """It lists the changes as they are now, so that it covers none that turn up later."""
    analysis = analyse(project, None, selection, threshold)
    measured = {commit.hash for lane in analysis.timeline.lanes for commit in lane.commits}
    commit_hash = resolve_commit(ref, measured, project.find_repository())
    changes = [change for change in analysis.changes if change.commit.hash == commit_hash]
    if not changes:
        others = list(dict.fromkeys(map(_place, analysis.changes)))[:_NAMED_COMMITS]
        hint = f"; there are changes at {', '.join(others)}" if others else ""
        raise TrackError(f"no {'selected ' if selection != Selection() else ''}benchmark changed at {ref}{hint}")
    # Where a benchmark changed in several lanes, its worst change is the one recorded.
    sizes = {change.case.label: percent_change(change) for change in sorted(changes, key=_severity)}
    since = max((change.previous_commit for change in changes), key=lambda commit: commit.date)
    return Remark(commit_hash, since.hash, note, dict(sorted(sizes.items())))


def mute_of(project: Project, pattern: str, note: str) -> Mute:
    labels = {series.case.label for lane in load_timeline(project).lanes for series in lane.series}
    if pattern in labels:
        return Mute(f"^{re.escape(pattern)}$", note)
    try:
        mute = Mute(pattern, note)
    except ValueError as error:
        raise TrackError(str(error)) from None
    if not any(re.search(pattern, label) for label in labels):
        hint = nearest_hint(pattern, labels) if labels else "there are no results yet"
        raise TrackError(f"no stored benchmark matches {pattern!r}: {hint}")
    return mute


def exclusion_of(project: Project, ref: str, machine: str | None, note: str) -> Exclusion:
    runs = scan_results(project.store.folder).runs
    commit_hash = resolve_commit(ref, {run.header.commit for run in runs}, project.find_repository())
    machines = {run.machine for run in runs if commit_hash.startswith(run.header.commit)}
    if not machines:
        raise TrackError(f"no results are stored for {ref}")
    if machine is not None and machine not in machines:
        raise TrackError(f"{ref} has no results from the machine {machine!r}: {nearest_hint(machine, machines)}")
    return Exclusion(commit_hash, machine, note)


def _severity(change: Change) -> tuple[bool, float]:
    return change.kind is Kind.REGRESSION, abs(percent_change(change))


def _place(change: Change) -> str:
    if not change.unmeasured:
        return change.commit.name
    return f"{change.commit.name} (or a commit since {change.previous_commit.name}: `bisect` tells which)"
