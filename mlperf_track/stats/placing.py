"""Put each step at its likeliest row. A commit that moved other series is a likelier place."""

import numpy as np

from mlperf_track.stats.levels import Levels
from mlperf_track.stats.noise import TAIL
from mlperf_track.stats.sections import Flags, Floats, Ints, Sections

REACH = 12  # points that a step may move at once
ALONE = 0.1  # the pull of a row where nothing else steps, as a share of the average row's
POOLING_ROUNDS = 3
SPELL = 1.75  # points that count as one: neighbouring runs err together


def place(sections: Sections, levels: Levels, logs: Floats, trust: Floats, scale: Floats, pool: bool) -> Levels:
    right = np.flatnonzero(levels.is_step) + 1
    if not len(right):
        return levels
    points = levels.starts[right, None] + np.arange(-REACH, REACH + 1)
    allowed = _allowed(levels, right)
    np.clip(points, 0, len(logs) - 1, out=points)
    values, sharpness = logs[points], trust[points] / scale[levels.section[right], None]
    as_old, as_new = (
        TAIL + np.square((values - levels.mean[side, None].astype(np.float32)) * sharpness)
        for side in (right - 1, right)
    )
    gain = np.log(as_new / as_old) * np.float32((TAIL + 1) / 2 / SPELL)  # of a point, for staying at the old level
    score = np.where(allowed, np.cumsum(gain, axis=1) - gain, -np.inf)
    likelihood = np.exp(score - score.max(axis=1, keepdims=True))
    if pool:
        likelihood = _pooled(likelihood, sections.rows[points], sections.height)
    starts = levels.starts.copy()
    starts[right] += likelihood.argmax(axis=1) - REACH
    return _in_order(levels, starts)


def _allowed(levels: Levels, right: Ints) -> Flags:
    offsets = np.arange(-REACH, REACH + 1)
    allowed: Flags = (offsets > -levels.sizes[right - 1, None]) & (offsets < levels.sizes[right, None])
    return allowed


def _in_order(levels: Levels, starts: Ints) -> Levels:
    """Where a level's two ends have crossed, it keeps one point, and the next merge takes it."""
    ramp = np.arange(len(starts))
    return levels.moved(np.maximum.accumulate(starts - ramp) + ramp)


def _pooled(likelihood: Floats, rows: Ints, height: int) -> Floats:
    belief: Floats = likelihood / likelihood.sum(axis=1, keepdims=True)
    alone = ALONE * len(belief) / height
    for _ in range(POOLING_ROUNDS):
        others = np.bincount(rows.ravel(), belief.ravel(), height).astype(np.float32)[rows] - belief
        belief = likelihood * (alone + np.maximum(others, 0))
        belief /= belief.sum(axis=1, keepdims=True)
    return belief
