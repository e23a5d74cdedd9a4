"""What a report of changes says, whatever its format. All text here is plain and unescaped."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from mlperf_track.model.benchmarks import Commit, State
from mlperf_track.model.findings import Change, Status
from mlperf_track.model.series import NOT_SELECTED_REASON, OUTSIDE_RANGE, Analysis, Timeline
from mlperf_track.model.units import SECONDS, Kind
from mlperf_track.report.explanations_digest import summary
from mlperf_track.report.text import counted, format_interval, format_levels, format_ratio

_KIND_NOUNS = {Kind.REGRESSION: "regression", Kind.IMPROVEMENT: "improvement", Kind.CHANGED: "other change"}


@dataclass(frozen=True)
class CommitGroup:
    commit: Commit
    changes: list[Change]
    span: str  # the range that most of its changes share
    remarks: list[str]  # those that all of them share


@dataclass(frozen=True)
class BreakGroup:
    lane: str
    commit: Commit
    reason: str
    labels: list[str]


@dataclass(frozen=True)
class Failure:
    label: str
    lane: str
    commit: Commit
    reason: str


def shown_changes(analysis: Analysis, include_refuted: bool) -> list[Change]:
    return [change for change in analysis.changes if include_refuted or change.status is not Status.REFUTED]


def group_by_commit(changes: list[Change]) -> list[CommitGroup]:
    groups = []
    for _, members in groupby(changes, key=lambda change: change.commit.hash):
        own = list(members)
        span = Counter(map(_span, own)).most_common(1)[0][0]
        shared = [text for text in own[0].details.values() if all(text in each.details.values() for each in own)]
        groups.append(CommitGroup(own[0].commit, own, span, shared))
    return groups


def headline(analysis: Analysis, changes: list[Change]) -> str:
    lanes = analysis.timeline.lanes
    if not any(lane.series for lane in lanes):
        return "No results to analyse. Measure some with `mlperf-track walk` or `run`, or `import` them."
    commits = len({commit.hash for lane in lanes for commit in lane.commits})
    scope = f"{counted(sum(len(lane.series) for lane in lanes), 'series', 'series')} over {counted(commits, 'commit')}"
    kinds = Counter(change.kind for change in changes if change.status is not Status.REFUTED)
    if not kinds and commits == 1:
        return f"Nothing to compare yet: {scope}."
    if not kinds:
        return f"No change beyond {analysis.threshold * 100:g}% found in {scope}."
    parts = {kind: counted(kinds[kind], noun) for kind, noun in _KIND_NOUNS.items() if kinds[kind]}
    if (still_open := sum(change.is_open_regression for change in changes)) != kinds[Kind.REGRESSION]:
        parts[Kind.REGRESSION] += f" ({still_open:,} open)"
    return f"{', '.join(parts.values())} in {scope}."


def size_of(change: Change) -> tuple[str, str]:
    """The change of the shown value, which is ops/s for a timing, and its interval."""
    if not change.speedup:
        return "", ""
    rises = (change.after > change.before) != (change.unit == SECONDS)
    power = 1 if rises == (change.speedup > 1) else -1
    low, high = change.interval or (0, 0)
    interval = format_interval((low**power, high**power)) if 0 < low < high else ""
    return format_ratio(change.speedup**power), interval


def status_of(change: Change) -> str:
    words = [change.status.value]
    if change.status is Status.CANDIDATE and change.confidence is not None:
        words[0] += f" {min(change.confidence, 0.99):.0%}"
    accepted = change.triage is not None and change.triage.accepted
    return ", ".join(words + ["drift"] * change.drift + ["undone"] * change.undone + ["accepted"] * accepted)


def remarks_of(change: Change, group: CommitGroup, analysis: Analysis) -> list[str]:
    """What the group's heading doesn't say already."""
    remarks = [_lane_label(analysis.timeline, change.lane), _span(change), *change.details.values()]
    remarks.append(summary(change.explanation))
    if change.triage is not None and change.triage.note:
        remarks.append(f"Note: {change.triage.note}")
    return [text for text in remarks if text and text != group.span and text not in group.remarks]


def _span(change: Change) -> str:
    if change.drift:
        return f"gradually since {change.previous_commit.name}"
    gap = f", with {counted(change.unmeasured, 'unmeasured commit')} between" if change.unmeasured else ""
    return f"since {change.previous_commit.name}{gap}"


def _lane_label(timeline: Timeline, lane_id: str) -> str:
    return next((f"on {lane.label}" for lane in timeline.lanes if lane.id == lane_id and timeline.lanes[1:]), "")


def breaks_of(timeline: Timeline) -> list[BreakGroup]:
    """The newest first."""
    groups = []
    for lane in timeline.lanes:
        labels: dict[tuple[int, str], list[str]] = defaultdict(list)
        for series in lane.series:
            for mark in series.breaks:
                labels[mark.row, mark.reason].append(series.case.label)
        for (row, reason), own in sorted(labels.items(), reverse=True):
            groups.append(BreakGroup(lane.id, lane.commits[row], reason, own))
    return groups


def failures_of(timeline: Timeline) -> list[Failure]:
    """The series of the suite whose newest result is a failure."""
    failures = []
    for lane in timeline.lanes:
        newest = lane.last_rows()
        for index in np.flatnonzero(lane.states[newest, np.arange(len(newest))] == State.FAILED.value).tolist():
            series, row = lane.series[index], newest[index]
            if not (series.removed or series.muted):
                reason = series.reason.partition("\n")[0]
                failures.append(Failure(series.case.label, lane.id, lane.commits[row], reason))
    return failures


def side_notes(analysis: Analysis) -> dict[str, list[str]]:
    """Lists of what is no change but worth knowing, by title."""
    timeline = analysis.timeline

    def named(label: str, lane: str) -> str:
        return f"{label} {_lane_label(timeline, lane)}".rstrip()

    def several(labels: list[str], lane: str) -> str:
        return named(labels[0] + (f" and {len(labels) - 1:,} more" if labels[1:] else ""), lane)

    failing = defaultdict(list)
    for failure in failures_of(timeline):
        failing[failure.lane, failure.commit.name, failure.reason].append(failure.label)
    notes = {
        "Watch, too recent to tell": [
            f"{named(each.case.label, each.lane)}: {format_levels(each.level, each.value, each.unit, each.ops)}"
            f" at {each.commit.name}"
            for each in analysis.watch
        ],
        "Failing": [
            f"{several(labels, lane)} at {commit}: {reason or 'no reason recorded'}"
            for (lane, commit, reason), labels in failing.items()
        ],
        "Too noisy for the threshold": [
            f"{named(each.case.label, each.lane)}: could show {each.smallest_change:.1%} or more"
            for each in analysis.too_noisy
        ],
        "Breaks, across which nothing is compared": [
            f"{each.commit.name}: {each.reason}, for {several(each.labels, each.lane)}" for each in breaks_of(timeline)
        ],
        "Values left out": [
            f"{count:,}: {reason}"
            for reason, count in timeline.left_out.items()
            if reason not in (NOT_SELECTED_REASON, OUTSIDE_RANGE)
        ],
    }
    return {title: lines for title, lines in notes.items() if lines}
