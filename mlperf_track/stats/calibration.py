"""Tell a slower machine from slower code, by a fixed loop that was timed in each run."""

import math
from dataclasses import replace

import numpy as np

from mlperf_track.stats.findings import Detection, Step
from mlperf_track.stats.noise import MAD_TO_SCALE
from mlperf_track.stats.sections import Floats, Ints
from mlperf_track.stats.segmentation import FIRST_CUT

WINDOW = 8  # calibrations on each side of a step
RESPONSE = 1.5  # a benchmark may feel a slower machine this much more than the loop does


def discount_machine(found: Detection, calibration: Floats, response: Ints, thresholds: Floats) -> Detection:
    """Drop the steps that only follow the calibration, and take its share out of those that go further.

    `response` is by series: 1 if a slower machine raises its values, -1 if it lowers them, else 0.
    """
    rows = np.flatnonzero(np.isfinite(calibration) & (calibration > 0))
    if len(rows) < 2:
        return found
    logs = np.log(calibration[rows])
    scale = float(np.median(np.abs(np.diff(logs)))) * MAD_TO_SCALE / 2**0.5
    steps, machine_rows = [], set()
    for step in found.steps:
        shift = response[step.series] * _shift(found, step, rows, logs, scale) if step.interval else 0
        size = math.log(step.after / step.before) if shift else 0
        if size * shift <= 0:  # a faster machine doesn't make a regression larger: the benchmark may not feel it
            steps.append(step)
        elif abs(size) > max(RESPONSE * abs(shift), abs(shift) + math.log1p(thresholds[step.series])):
            steps.append(_without(step, math.exp(shift)))
        else:
            machine_rows.add(step.row)
    return replace(found, steps=steps, machine_rows=tuple(sorted(machine_rows)))


def _shift(found: Detection, step: Step, rows: Ints, logs: Floats, scale: float) -> float:
    """Of the calibration across a step, within the step's own two levels. Zero if it may be noise."""
    levels = found.levels[step.series]
    start = max(level.start for level in levels if level.start <= step.previous_row)
    stop = min(level.stop for level in levels if level.stop > step.row)
    before = logs[(rows >= start) & (rows <= step.previous_row)][-WINDOW:]
    after = logs[(rows >= step.row) & (rows < stop)][:WINDOW]
    if not len(before) or not len(after):
        return 0
    shift = float(np.median(after) - np.median(before))
    return shift if abs(shift) > FIRST_CUT * scale * math.sqrt(1 / len(before) + 1 / len(after)) else 0


def _without(step: Step, factor: float) -> Step:
    """`before` becomes what the old code would take on the machine as it is now."""
    interval = step.interval and (step.interval[0] / factor, step.interval[1] / factor)
    return replace(step, before=step.before * factor, interval=interval, machine_factor=factor)
