"""Find the changes in a suite's history. docs/detection.md gives the method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlperf_track.model.series import Level
from mlperf_track.stats.departures import departures
from mlperf_track.stats.eras import Era, eras_of
from mlperf_track.stats.findings import Detection
from mlperf_track.stats.levels import Levels
from mlperf_track.stats.sensitivity import smallest_changes
from mlperf_track.stats.steps import find_steps
from mlperf_track.stats.stretches import Floats, LogScale
from mlperf_track.stats.suite import fit_suite

NOISE_FLOOR = 0.1  # of the threshold: finer detail is of no interest, and exact or rounded values need some scale
FLOOR_RANGE = (1e-5, 0.005)  # float32 resolves no less, and a lax threshold must not blur the levels
SNAP = 0.2  # noise floors


def detect(values: Floats, threshold: Floats | float, breaks: Sequence[Sequence[int]] = ()) -> Detection:
    """`values` is runs × series, NaN where unmeasured. `breaks` has each series' rows that start afresh."""
    width = values.shape[1]
    found = Detection([], [[] for _ in range(width)], [], np.full(width, np.nan))
    for era in eras_of(values, breaks):
        _add_era(found, era, np.broadcast_to(threshold, width))
    found.steps.sort(key=lambda step: step.series)
    return found


def _add_era(found: Detection, era: Era, thresholds: Floats) -> None:
    stretches = replace(era.stretches, rows=era.rows[era.stretches.rows], series=era.columns[era.stretches.series])
    thresholds = thresholds[stretches.series]
    floor = np.clip(NOISE_FLOOR * thresholds, *FLOOR_RANGE).astype(np.float32)
    scale = LogScale.of(era.stretches, era.values)
    logs = scale.logs(era.stretches, era.values)
    suite = fit_suite(era.stretches, logs, floor)

    levels = suite.fit.levels
    level_values = _level_values(levels, scale, logs, era.values, floor)
    starts, stops = stretches.rows[levels.starts], stretches.rows[levels.starts + levels.sizes - 1] + 1
    columns = (stretches.series[levels.stretch], starts, stops, level_values)
    for series, start, stop, value in zip(*(column.tolist() for column in columns), strict=True):
        found.levels[series].append(Level(start, stop, value))
    found.steps.extend(find_steps(stretches, suite, level_values, thresholds))

    # Departures and sensitivity are about the present, so this era's replace those of the one before.
    renewed = set(era.columns.tolist())
    found.departures[:] = [each for each in found.departures if each.series not in renewed]
    found.departures.extend(departures(stretches, suite, logs, era.values, level_values, thresholds))
    found.smallest_change[era.columns] = smallest_changes(stretches, suite)[stretches.newest]


def _level_values(levels: Levels, scale: LogScale, logs: Floats, values: Floats, floor: Floats) -> Floats:
    """A level that all but equals one of its points takes that very value, so that 100 bytes stay 100."""
    result = scale.values(levels.stretch, levels.mean)
    for point in (levels.starts, levels.starts + levels.sizes // 2):
        result = np.where(np.abs(logs[point] - levels.mean) < SNAP * floor[levels.stretch], values[point], result)
    return result
