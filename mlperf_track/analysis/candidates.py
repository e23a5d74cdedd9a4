"""Run the detector on a lane, and name what it found in terms of cases and commits."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mlperf_track.analysis.detection_cache import detect_lane
from mlperf_track.analysis.positions import RowPositions
from mlperf_track.analysis.rules import Rules
from mlperf_track.model.changes import Change, Status
from mlperf_track.model.series import Lane, Level, Series, TooNoisy, Watch
from mlperf_track.model.units import Direction, as_speedup, kind_of, speed_response
from mlperf_track.stats.calibration import discount_machine
from mlperf_track.stats.findings import Detection, Step

SUITE_WIDE_SERIES = 10  # fewer may well share the code that changed


@dataclass
class LaneFindings:
    lane: Lane
    thresholds: list[float]  # by series
    starts: list[float]  # by series: only changes after this position are reported
    levels: list[list[Level]]
    changes: dict[int, list[Change]] = field(default_factory=dict)  # by series, oldest first
    watch: list[Watch] = field(default_factory=list)
    too_noisy: list[TooNoisy] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def find_candidates(lane: Lane, rules: Rules, positions: RowPositions, cache: Path | None) -> LaneFindings:
    thresholds = [rules.thresholds.for_case(series.case.label) for series in lane.series]
    detection = detect_lane(lane, thresholds, cache)
    if np.isfinite(lane.calibration).any():
        response = np.array([speed_response(series.unit) for series in lane.series])
        detection = discount_machine(detection, lane.calibration, response, np.array(thresholds))
    starts = [_start(series, rules, positions) for series in lane.series]
    found = LaneFindings(lane, thresholds, starts, detection.levels)

    suite_wide = _suite_wide_rows(lane, detection.steps)
    for step in detection.steps:
        is_long_enough = max(step.before, step.after) >= lane.series[step.series].shortest
        if step.previous_row >= starts[step.series] and is_long_enough:
            found.changes.setdefault(step.series, []).append(_change(lane, step, positions, step.row in suite_wide))
    _add_undecided(found, detection)
    return found


def remarks_on(series: Series) -> dict[str, str]:
    if series.direction is not Direction.UNKNOWN:
        return {}
    return {"direction": 'To say which way is better, set "higher_is_better" on the benchmark or in the config.'}


def _start(series: Series, rules: Rules, positions: RowPositions) -> float:
    if series.muted:
        return math.inf
    return max(map(positions.of_first_commit, rules.first_commits_for(series.case.label)), default=-math.inf)


def _change(lane: Lane, step: Step, positions: RowPositions, suite_wide: bool) -> Change:
    series, commit, previous = lane.series[step.series], lane.commits[step.row], lane.commits[step.previous_row]
    speedup, interval = None, step.interval
    if step.before > 0 and step.after > 0:
        speedup, interval = as_speedup(step.after / step.before, interval, series.direction)
    details = remarks_on(series)
    if suite_wide:
        details["suite"] = "Most of the suite moved here, which a change to the machine would also explain."
    if step.machine_factor != 1:
        details["machine"] = "The machine's speed changed here too. Its share is taken out of the old level."
    return Change(
        case=series.case,
        lane=lane.id,
        commit=commit,
        previous_commit=previous,
        kind=kind_of(step.before, step.after, series.direction),
        status=Status.CANDIDATE,
        before=step.before,
        after=step.after,
        unit=series.unit,
        ops=series.ops,
        speedup=speedup,
        interval=interval,
        confidence=step.confidence,
        unmeasured=positions.unmeasured(previous, commit),
        drift=step.drift,
        details=details,
    )


def _suite_wide_rows(lane: Lane, steps: list[Step]) -> set[int]:
    counts = Counter(step.row for step in steps if not step.drift)
    return {
        row
        for row, count in counts.items()
        if count >= SUITE_WIDE_SERIES and 2 * count > np.isfinite(lane.values[row]).sum()
    }


def _add_undecided(found: LaneFindings, detection: Detection) -> None:
    """What the history can't tell: odd newest values, noisy series, and steps of the machine."""
    lane = found.lane
    live = [start < math.inf and not series.removed for series, start in zip(lane.series, found.starts, strict=True)]
    for odd in detection.departures:
        if live[odd.series]:
            series = lane.series[odd.series]
            commit = lane.commits[odd.row]
            found.watch.append(Watch(series.case, lane.id, commit, odd.level, odd.value, series.unit, series.ops))
    for index, smallest in enumerate(detection.smallest_change.tolist()):
        if live[index] and smallest > found.thresholds[index]:
            found.too_noisy.append(TooNoisy(lane.series[index].case, lane.id, smallest))
    for row in detection.machine_rows:
        found.warnings.append(
            f"{lane.label}: the machine's own speed changed at {lane.commits[row].name}, by its calibration. "
            "Steps that only follow it are not reported."
        )
