"""Find the changes in a suite's history. docs/method.md gives the method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlperf_track.model.series import Level
from mlperf_track.stats.departures import departures
from mlperf_track.stats.eras import Era, eras_of
from mlperf_track.stats.findings import Detection
from mlperf_track.stats.levels import Levels
from mlperf_track.stats.sections import Flags, Floats, LogScale
from mlperf_track.stats.sensitivity import smallest_changes
from mlperf_track.stats.steps import find_steps
from mlperf_track.stats.suite import fit_suite

NOISE_FLOOR = 0.1  # of the threshold: finer detail is of no interest, and exact or rounded values need some scale
FLOOR_RANGE = (1e-5, 0.005)  # float32 resolves no less, and a lax threshold must not blur the levels
SNAP = 0.2  # noise floors


def detect(
    values: Floats, threshold: Floats | float, breaks: Sequence[Sequence[int]] = (), timed: Flags | bool = True
) -> Detection:
    """`values` is runs × series, NaN where unmeasured. `breaks` has each series' rows that start afresh.

    `timed` marks the series that follow the machine's speed. The others, such as counts and bytes, are fitted apart.
    """
    width = values.shape[1]
    thresholds, is_timed = np.broadcast_to(threshold, width), np.broadcast_to(timed, width)
    found = Detection([], [[] for _ in range(width)], [], np.full(width, np.nan))
    for kind in np.unique(is_timed).tolist():
        for era in eras_of(values, breaks, is_timed == kind):
            _add_era(found, era, thresholds, timed=kind)
    found.steps.sort(key=lambda step: step.series)
    return found


def _add_era(found: Detection, era: Era, thresholds: Floats, timed: bool) -> None:
    sections = replace(era.sections, rows=era.rows[era.sections.rows], series=era.columns[era.sections.series])
    thresholds = thresholds[sections.series]
    floor = np.clip(NOISE_FLOOR * thresholds, *FLOOR_RANGE).astype(np.float32)
    scale = LogScale.of(era.sections, era.values)
    logs = scale.logs(era.sections, era.values)
    suite = fit_suite(era.sections, logs, floor, timed)

    levels = suite.fit.levels
    level_values = _level_values(levels, scale, logs, era.values, floor)
    starts, stops = sections.rows[levels.starts], sections.rows[levels.starts + levels.sizes - 1] + 1
    columns = (sections.series[levels.section], starts, stops, level_values)
    for series, start, stop, value in zip(*(column.tolist() for column in columns), strict=True):
        found.levels[series].append(Level(start, stop, value))
    found.steps.extend(find_steps(sections, suite, level_values, thresholds))

    # Departures and sensitivity are about the present, so this era's replace those of the one before.
    renewed = set(era.columns.tolist())
    found.departures[:] = [each for each in found.departures if each.series not in renewed]
    found.departures.extend(departures(sections, suite, logs, era.values, level_values, thresholds))
    found.smallest_change[era.columns] = smallest_changes(sections, suite)[sections.newest]


def _level_values(levels: Levels, scale: LogScale, logs: Floats, values: Floats, floor: Floats) -> Floats:
    """A level that all but equals one of its points takes that very value, so that 100 bytes stay 100."""
    result = scale.values(levels.section, levels.mean)
    for point in (levels.starts, levels.starts + levels.sizes // 2):
        result = np.where(np.abs(logs[point] - levels.mean) < SNAP * floor[levels.section], values[point], result)
    return result
