"""Tell a step from a ramp between the same two levels."""

from dataclasses import dataclass

import numpy as np

from mlperf_track.stats.sections import Floats, Ints
from mlperf_track.stats.segmentation import Fit

HALF_WIDTHS = (4, 8, 16, 32, 64, 128)  # points; in a narrower ramp one outlier beside a step would decide


@dataclass(frozen=True)
class RampOdds:
    """Log odds of a ramp over a step, by boundary asked for."""

    wide: Floats  # for a ramp that reaches to the middle of the shorter level
    best: Floats  # for the likeliest of all widths
    reach: Ints  # of that one to either side, in points


def ramp_odds(fit: Fit, logs: Floats, trust: Floats, boundaries: Ints) -> RampOdds:
    levels = fit.levels
    reach = np.array([*HALF_WIDTHS, len(logs)])[:, None]
    widths = np.minimum(reach, np.maximum(np.minimum(levels.sizes[boundaries], levels.sizes[boundaries + 1]) // 2, 1))
    size, section = np.diff(levels.mean)[boundaries], levels.section[boundaries]

    # Only the points of the widest ramp are looked at, one boundary's after the other's.
    counts = 2 * widths[-1]
    centres = np.cumsum(counts) - widths[-1]
    offsets = np.arange(counts.sum()) - np.repeat(centres, counts)
    points = offsets + np.repeat(levels.starts[boundaries + 1], counts)
    # As shares of the step. No ramp is further than half of it from the nearer level, so an outlier isn't either.
    limit = np.repeat(np.maximum(0.5, 2 * fit.noise.scale[section] / np.abs(size)), counts)
    shares = (logs[points] - np.repeat(levels.mean[boundaries], counts)) / np.repeat(size, counts) - (offsets >= 0)
    weight, distance = trust[points] ** 2, np.abs(offsets + 0.5)
    towards = np.clip(shares, -limit, limit) * np.where(offsets < 0, weight, -weight)  # the other level
    terms = (towards, towards * distance, weight, weight * distance, weight * distance**2)
    sums = [np.insert(np.cumsum(each, dtype=np.float64), 0, 0) for each in terms]

    def saved(start: Ints, stop: Ints) -> Floats:
        """Squared residuals, on one side, by a ramp that departs from the step by (1 - distance / width) / 2."""
        (pull, far_pull, count, first, second), width = (each[stop] - each[start] for each in sums), stop - start
        result: Floats = pull - far_pull / width - (count - 2 * first / width + second / width**2) / 4
        return result

    gain = saved(centres - widths, centres) + saved(centres, centres + widths)
    odds = gain * size**2 / (2 * fit.noise.scale**2 * fit.noise.inflation)[section]
    odds = np.where(widths > 1, odds, np.minimum(odds, 0))  # two points make no ramp
    best, column = odds.argmax(axis=0), np.arange(len(boundaries))
    return RampOdds(odds[-1], odds[best, column], widths[best, column])
