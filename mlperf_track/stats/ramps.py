"""Tell a step from a ramp between the same two levels."""

from dataclasses import dataclass

import numpy as np

from mlperf_track.stats.segmentation import Fit
from mlperf_track.stats.tracks import Floats, Ints

HALF_WIDTHS = (4, 8, 16, 32, 64, 128)  # points; in a narrower ramp one outlier beside a step would decide


@dataclass(frozen=True)
class RampOdds:
    """Log odds of a ramp over a step, by boundary asked for."""

    wide: Floats  # for a ramp from the middle of one level to the middle of the other
    best: Floats  # for the likeliest of all widths
    points_before: Ints  # how far that one reaches to either side
    points_after: Ints


def ramp_odds(fit: Fit, logs: Floats, trust: Floats, boundaries: Ints) -> RampOdds:
    levels = fit.levels
    reach = np.array([*HALF_WIDTHS, len(logs)])[:, None]
    before, after = (np.minimum(reach, np.maximum(levels.sizes[side] // 2, 1)) for side in (boundaries, boundaries + 1))
    size, track = np.diff(levels.mean)[boundaries], levels.track[boundaries]

    # Only the points between the two middles are looked at, one boundary's after the other's.
    counts = before[-1] + after[-1]
    centres = np.cumsum(counts) - after[-1]
    offsets = np.arange(counts.sum()) - np.repeat(centres, counts)
    points = offsets + np.repeat(levels.starts[boundaries + 1], counts)
    # As shares of the step. No ramp is further than half of it from the nearer level, so an outlier isn't either.
    limit = np.repeat(np.maximum(0.5, 2 * fit.noise.scale[track] / np.abs(size)), counts)
    shares = (logs[points] - np.repeat(levels.mean[boundaries], counts)) / np.repeat(size, counts) - (offsets >= 0)
    shares = np.clip(shares, -limit, limit) * trust[points] ** 2
    sums, moments = (np.insert(np.cumsum(each), 0, 0) for each in (shares, shares * (offsets + 0.5)))

    def overlap(end: Ints, width: Ints) -> Floats:
        """Of the residuals with the ramp's departure from the step, on the side of `end`."""
        total, moment = sums[end] - sums[centres], moments[end] - moments[centres]
        result: Floats = (np.sign(end - centres) * moment / width - total) / 2
        return result

    gain = 2 * (overlap(centres - before, before) + overlap(centres + after, after)) - (before + after) / 12
    odds = gain * size**2 / (2 * fit.noise.scale**2 * fit.noise.inflation)[track]
    best, column = odds.argmax(axis=0), np.arange(len(boundaries))
    return RampOdds(odds[-1], odds[best, column], before[best, column], after[best, column])
