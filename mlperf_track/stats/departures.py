"""Newest values that left their level, too briefly to tell."""

import numpy as np

from mlperf_track.stats.findings import Departure
from mlperf_track.stats.levels import SHORTEST
from mlperf_track.stats.sections import Floats, Sections
from mlperf_track.stats.steps import exceeds
from mlperf_track.stats.suite import SuiteFit

ODD = 4  # scales from its level
RARE = 3.0  # -log of a chance: one run in twenty
LONGEST_WAIT = 10  # points that are looked back over


def departures(
    sections: Sections, suite: SuiteFit, logs: Floats, values: Floats, level_values: Floats, thresholds: Floats
) -> list[Departure]:
    """Judged with and without the shared noise: a suite-wide change at the last commit looks just like a bad run."""
    levels, noise = suite.fit.levels, suite.fit.noise
    section = sections.newest
    level = np.searchsorted(levels.section, section, side="right") - 1
    back = np.arange(LONGEST_WAIT)
    points = np.maximum(sections.edges[section + 1, None] - 1 - back, levels.starts[level, None])
    raw, cleaned = (each[points] - levels.mean[level, None] for each in (logs, suite.cleaned))

    is_odd = np.abs(raw) > ODD * np.maximum(suite.raw_scale, noise.scale)[section, None]
    is_odd |= (np.abs(cleaned) * suite.trust[points] > ODD * noise.scale[section, None]) & (cleaned * raw > 0)
    is_odd &= exceeds(level_values[level, None], values[points], thresholds[section, None]) & (raw * raw[:, :1] > 0)
    lengths = np.logical_and.accumulate(is_odd, axis=1).sum(axis=1)
    is_rare = noise.spell_cost(section, np.abs(raw[:, 0]), lengths) > RARE
    found = []
    for index in np.flatnonzero((lengths > 0) & is_rare & (levels.sizes[level] >= SHORTEST)):
        odd = points[index, : lengths[index]]
        series, row = sections.series.item(section[index]), sections.rows.item(odd[-1])
        found.append(Departure(series, row, level_values.item(level[index]), values.item(odd[0])))
    return found
