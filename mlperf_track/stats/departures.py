"""Newest values that left their level, too briefly to tell."""

import numpy as np

from mlperf_track.stats.findings import Departure
from mlperf_track.stats.levels import SHORTEST
from mlperf_track.stats.steps import exceeds
from mlperf_track.stats.stretches import Floats, Stretches
from mlperf_track.stats.suite import SuiteFit

ODD = 4  # scales from its level
RARE = 3.0  # -log of a chance: one run in twenty
LONGEST_WAIT = 10  # points that are looked back over


def departures(
    stretches: Stretches, suite: SuiteFit, logs: Floats, values: Floats, level_values: Floats, thresholds: Floats
) -> list[Departure]:
    """Judged with and without the shared noise: a suite-wide change at the last commit looks just like a bad run."""
    levels, noise = suite.fit.levels, suite.fit.noise
    stretch = stretches.newest
    level = np.searchsorted(levels.stretch, stretch, side="right") - 1
    back = np.arange(LONGEST_WAIT)
    points = np.maximum(stretches.edges[stretch + 1, None] - 1 - back, levels.starts[level, None])
    raw, cleaned = (each[points] - levels.mean[level, None] for each in (logs, suite.cleaned))

    is_odd = np.abs(raw) > ODD * np.maximum(suite.raw_scale, noise.scale)[stretch, None]
    is_odd |= (np.abs(cleaned) * suite.trust[points] > ODD * noise.scale[stretch, None]) & (cleaned * raw > 0)
    is_odd &= exceeds(level_values[level, None], values[points], thresholds[stretch, None]) & (raw * raw[:, :1] > 0)
    lengths = np.logical_and.accumulate(is_odd, axis=1).sum(axis=1)
    is_rare = noise.spell_cost(stretch, np.abs(raw[:, 0]), lengths) > RARE
    found = []
    for index in np.flatnonzero((lengths > 0) & is_rare & (levels.sizes[level] >= SHORTEST)):
        odd = points[index, : lengths[index]]
        series, row = stretches.series.item(stretch[index]), stretches.rows.item(odd[-1])
        found.append(Departure(series, row, level_values.item(level[index]), values.item(odd[0])))
    return found
