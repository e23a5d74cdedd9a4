"""Sections cut into constant levels: how levels start, get their values, and merge."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mlperf_track.stats.noise import FLAT, Noise, weights
from mlperf_track.stats.sections import Flags, Floats, Ints, Sections

SHORTEST = 3  # points in a level: with fewer, one can't tell flat from ragged
FLAT_SHARE = 0.1  # of its distance from the next level: a far level may scatter this much and still be flat
RAGGED_ROW = 0.25  # what a row counts for in a level that isn't flat


@dataclass(frozen=True)
class Levels:
    """All by level. Boundary i lies between levels i and i + 1."""

    starts: Ints  # its first point
    sizes: Ints
    section: Ints
    mean: Floats
    precision: Floats  # of `mean`: one over its variance
    steady: Floats  # how many of its rows bear it out

    @property
    def is_step(self) -> Flags:
        """By boundary: it lies within a section."""
        same: Flags = self.section[1:] == self.section[:-1]
        return same

    @property
    def step_variance(self) -> Floats:
        return 1 / self.precision[1:] + 1 / self.precision[:-1]

    def fitted(self) -> Floats:
        return np.repeat(self.mean.astype(np.float32), self.sizes)

    def total(self, by_point: Floats) -> Floats:
        return np.add.reduceat(by_point, self.starts)

    def moved(self, starts: Ints) -> "Levels":
        return replace(self, starts=starts, sizes=np.diff(starts, append=self.starts[-1] + self.sizes[-1]))

    def joined(self, boundaries: Ints) -> "Levels":
        """Without these boundaries. Only the places and means of the result hold."""
        kept = np.delete(np.arange(len(self.starts)), boundaries + 1)
        sizes = np.add.reduceat(self.sizes, kept)
        mean = np.add.reduceat(self.mean * self.sizes, kept) / sizes
        return Levels(self.starts[kept], sizes, self.section[kept], mean, self.precision[kept], self.steady[kept])


def first_levels(sections: Sections, logs: Floats, trust: Floats, variance: Floats) -> Levels:
    """One level for every three points, at their median. `variance` is that of a point, by section."""
    counts = np.maximum(sections.sizes // SHORTEST, 1)
    section = np.repeat(np.arange(len(counts)), counts)
    starts = np.repeat(sections.edges[:-1] - SHORTEST * (np.cumsum(counts) - counts), counts)
    starts += SHORTEST * np.arange(len(section))
    sizes = np.diff(starts, append=len(logs))
    first, second, third = (logs[starts + np.minimum(offset, sizes - 1)] for offset in range(SHORTEST))
    median = np.clip(first, np.minimum(second, third), np.maximum(second, third))
    precision = np.add.reduceat(np.square(trust), starts) / np.repeat(variance.astype(np.float32), counts)
    return Levels(starts, sizes, section, median, precision, sizes.astype(np.float32))


def recentre(levels: Levels, logs: Floats, trust: Floats, scale: Floats) -> Levels:
    """One step towards each level's robust mean."""
    residuals = logs - levels.fitted()
    weight = weights(residuals * trust * np.repeat(1 / scale[levels.section], levels.sizes))
    weight *= trust
    weight *= trust
    residuals *= weight
    return replace(levels, mean=levels.mean + levels.total(residuals) / levels.total(weight))


def residuals_of(levels: Levels, logs: Floats) -> Floats:
    """A stair of a drift slopes towards its neighbours. That is no noise, and would hide the drift if taken for it."""
    residuals = logs - levels.fitted()
    rise = np.where(levels.is_step, 2 * np.diff(levels.mean) / (levels.sizes[1:] + levels.sizes[:-1]), np.nan)
    left, right = np.insert(rise, 0, np.nan), np.append(rise, np.nan)
    least, most = np.fmin(left, right), np.fmax(left, right)
    stairs = np.flatnonzero((least * most > 0) & (levels.sizes >= SHORTEST))
    if not len(stairs):
        return residuals
    sizes = levels.sizes[stairs]
    firsts = np.cumsum(sizes) - sizes
    points = np.arange(sizes.sum()) + np.repeat(levels.starts[stairs] - firsts, sizes)
    offsets = (points - np.repeat(levels.starts[stairs] + (sizes - 1) / 2, sizes)).astype(np.float32)
    own, squares = residuals[points], sizes * (sizes**2.0 - 1) / 12
    slope = np.add.reduceat(own * offsets, firsts) / squares
    error = np.sqrt(np.maximum(np.add.reduceat(own * own, firsts) / squares - slope**2, 0) / (sizes - 2))
    is_sloped = (slope * most[stairs] > 0) & (np.abs(slope) > FLAT * error)
    residuals[points] -= offsets * np.repeat((slope * is_sloped).astype(np.float32), sizes)
    return residuals


def assess(levels: Levels, residuals: Floats, trust: Floats, noise: Noise) -> Levels:
    """Set how precise and how steady each level is. `residuals` are those of a typical run."""
    scale = noise.scale[levels.section]
    scaled = np.abs(residuals)
    scaled /= np.repeat(scale, levels.sizes)
    # A level that scatters more than its section: the mean weight falls about as the square root of the scatter.
    fit = levels.total(weights(scaled)) / levels.sizes / noise.typical_weight[levels.section]
    trusted = levels.total(np.square(trust))
    precision = trusted * np.clip(fit, 0.3, 1) ** 4 / (scale**2 * noise.inflation[levels.section])

    gaps = np.where(levels.is_step, np.abs(np.diff(levels.mean)), np.inf)
    nearest = np.minimum(np.append(gaps, np.inf), np.insert(gaps, 0, np.inf))
    tolerance = np.maximum(FLAT, FLAT_SHARE * nearest / scale).astype(np.float32)
    flat = levels.total((scaled < np.repeat(tolerance, levels.sizes)).astype(np.float32))
    steady = np.maximum(2 * flat - levels.sizes, RAGGED_ROW * levels.sizes) * np.minimum(trusted / levels.sizes, 1)
    return replace(levels, precision=precision, steady=steady)


def merge(levels: Levels, margins: Callable[[Levels], Floats], scale: Floats, rows: Ints) -> Levels:
    """Remove boundaries until none has a negative margin, always those that are weaker than both their neighbours."""
    while True:
        margin = np.where(levels.is_step, margins(levels), np.inf)
        doomed = margin < 0
        if not doomed.any():
            return levels
        # Equal margins would go one at a time. The golden ratio breaks ties evenly, and alike for every series.
        nudge = rows[levels.starts[1:]] * np.float32(0.618034)
        margin += (nudge - np.floor(nudge)) * np.float32(0.01)
        margin[~doomed] = np.inf
        doomed[1:] &= margin[1:] < margin[:-1]
        doomed[:-1] &= margin[:-1] <= margin[1:]
        levels = _without(levels, np.flatnonzero(doomed), scale)


def _without(levels: Levels, left: Ints, scale: Floats) -> Levels:
    """The lighter of two levels joins the heavier one. If it is far off, it joins as outliers do, with little pull."""
    right = left + 1
    heavy = left + (levels.precision[right] > levels.precision[left])
    light = left + right - heavy
    gap = levels.mean[light] - levels.mean[heavy]
    weight = weights(gap / (2 * scale[levels.section[left]]))
    pull = weight * levels.precision[light]
    precision = levels.precision[heavy] + pull

    kept = np.ones(len(levels.starts), bool)
    kept[right] = False
    index = np.flatnonzero(kept)
    merged = Levels(*(column.take(index) for column in vars(levels).values()))
    joined = left - np.arange(len(left))
    merged.sizes[joined] += levels.sizes[right]
    merged.mean[joined] = levels.mean[heavy] + gap * pull / precision
    merged.precision[joined] = precision
    merged.steady[joined] = levels.steady[heavy] + weight * levels.steady[light]
    return merged
