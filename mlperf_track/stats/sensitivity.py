"""How small a change each series could show."""

import numpy as np

from mlperf_track.stats.levels import SHORTEST
from mlperf_track.stats.sections import Floats, Sections
from mlperf_track.stats.segmentation import needed_z
from mlperf_track.stats.suite import SuiteFit

PATIENCE = 50  # runs on each side of a change: one that needs more shows too late to act on


def smallest_changes(sections: Sections, suite: SuiteFit) -> Floats:
    """By section, for a lone step in its middle. NaN where it is too short for any."""
    noise = suite.fit.noise
    side = np.clip(sections.sizes / 2, 1, PATIENCE)
    size = needed_z(sections.sizes, noise.freedom) * noise.scale * np.sqrt(2 * noise.inflation / side)
    return np.where(sections.sizes < 2 * SHORTEST, np.nan, np.expm1(np.minimum(size, 20)))
