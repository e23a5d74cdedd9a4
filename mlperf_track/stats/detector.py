"""Find the steps in a suite's history."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mlperf_track.model.series import Level
from mlperf_track.stats.findings import Detection, Step


def detect(
    values: NDArray[np.float64],
    threshold: float | NDArray[np.float64],
    breaks: Sequence[Sequence[int]] | None = None,
    calibration: NDArray[np.float64] | None = None,
) -> Detection:
    """`values` is runs × series, NaN where unmeasured. `breaks` has each series' rows that start afresh."""
    steps, levels = [], []
    for series, column in enumerate(values.T):
        own = []
        for start, stop in pairwise([0, *(breaks[series] if breaks else ()), len(column)]):
            rows = start + np.flatnonzero(column[start:stop] > 0)
            if not len(rows):
                continue
            cuts = [0, *_split(np.log(column[rows]), float(np.min(threshold))), len(rows)]
            fit = [
                Level(int(rows[a]), int(rows[b - 1]) + 1, float(np.median(column[rows[a:b]])))
                for a, b in pairwise(cuts)
            ]
            steps += [Step(series, b.start, a.stop - 1, a.value, b.value, None, 0.9) for a, b in pairwise(fit)]
            own += fit
        levels.append(own)
    return Detection(steps, levels, [], np.full(values.shape[1], np.nan))


def _split(logs: NDArray[np.float64], threshold: float) -> list[int]:
    if len(logs) < 6:
        return []
    left = np.arange(3, len(logs) - 2)
    weight = left * (len(logs) - left) / len(logs)
    size = np.abs(np.cumsum(logs - logs.mean())[left - 1]) / weight
    best = np.argmax(size**2 * weight)
    if size[best] < max(np.log1p(threshold), 5 * np.median(np.abs(np.diff(logs))) / weight[best] ** 0.5):
        return []
    cut = int(left[best])
    return [*_split(logs[:cut], threshold), cut, *(cut + at for at in _split(logs[cut:], threshold))]
