"""What a report lists beside the changes, whatever its format. All text here is plain and unescaped."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mlperf_track.analysis.failures import Failure, failures_of
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.series import NOT_SELECTED_REASON, OUTSIDE_RANGE, Analysis, Timeline
from mlperf_track.report.changes_digest import lane_note, several, start_of
from mlperf_track.report.text import (
    format_levels,
)
from mlperf_track.stats.levels import SHORTEST


@dataclass(frozen=True)
class BreakGroup:
    lane: str
    commit: Commit
    reason: str
    labels: list[str]


def breaks_of(timeline: Timeline) -> list[BreakGroup]:
    """The newest first."""
    groups = []
    for lane in timeline.lanes:
        labels: dict[tuple[int, str], list[str]] = defaultdict(list)
        for series in lane.series:
            for mark in () if series.muted else series.breaks:
                labels[mark.row, mark.reason].append(series.case.label)
        for (row, reason), own in sorted(labels.items(), reverse=True):
            groups.append(BreakGroup(lane.id, lane.commits[row], reason, own))
    return groups


def muted_series(timeline: Timeline) -> list[str]:
    return list(dict.fromkeys(series.case.label for lane in timeline.lanes for series in lane.series if series.muted))


def too_short_warnings(analysis: Analysis) -> list[str]:
    """Else "no change" would pass for a finding where none could be made."""
    needed = 2 * SHORTEST
    lengths = (np.isfinite(lane.values).sum(axis=0).max(initial=0) for lane in analysis.timeline.lanes)
    longest = max(lengths, default=0)
    if analysis.changes or not 1 < longest < needed:
        return []
    return [
        f"Too few values to tell: a change takes {needed} to show, and the longest series has {longest}."
        " Measure more commits, or `compare` two."
    ]


def side_notes(analysis: Analysis) -> dict[str, list[str]]:
    """Lists of what is no change but worth knowing, by title."""
    timeline = analysis.timeline

    def named(label: str, lane: str) -> str:
        return f"{label} {lane_note(timeline, lane)}".rstrip()

    def failing(failure: Failure) -> str:
        cases = named(several([case.label for case in failure.cases]), failure.lane)
        return f"{cases}, {start_of(failure)}: {failure.summary or 'no reason recorded'}"

    failures = failures_of(timeline)
    notes = {
        "Failing": [failing(each) for each in failures if not each.old],
        "Watch, too recent to tell": [
            f"{named(each.case.label, each.lane)}: {format_levels(each.level, each.value, each.unit, each.ops)}"
            f" at {each.commit.name}"
            for each in analysis.watch
        ],
        "Failing when last measured, long before the tip": [failing(each) for each in failures if each.old],
        "Too noisy for the threshold": [
            f"{named(each.case.label, each.lane)}: could show {each.smallest_change:.1%} or more"
            for each in analysis.too_noisy
        ],
        "Breaks, across which nothing is compared": [
            f"{each.commit.name}: {each.reason}, for {named(several(each.labels), each.lane)}"
            for each in breaks_of(timeline)
        ],
        "Muted": muted_series(timeline),
        "Values left out": [
            f"{count:,}: {reason}"
            for reason, count in timeline.left_out.items()
            if reason not in (NOT_SELECTED_REASON, OUTSIDE_RANGE)
        ],
    }
    return {title: lines for title, lines in notes.items() if lines}
