"""From fitted levels to what is reported: each sharp step beyond the threshold, and each drift once."""

from collections.abc import Iterator

import numpy as np

from mlperf_track.stats.findings import Step
from mlperf_track.stats.ramps import ramp_odds
from mlperf_track.stats.sections import Flags, Floats, Ints, Sections
from mlperf_track.stats.segmentation import FIRST_CUT, LOG_ODDS
from mlperf_track.stats.suite import SuiteFit

Z_95 = 1.96
STAIR_ODDS = -2.0  # a stair of a drift needn't look more like a ramp than a step, when the next one is like it
BAR_ODDS = 1.0  # the log odds that a step which just passes its tests is real


def exceeds(before: Floats, after: Floats, threshold: Floats) -> Flags:
    """Relative to the smaller of the two, so that a change and its revert are the same size."""
    with np.errstate(over="ignore"):
        is_beyond: Flags = np.abs(after - before) > threshold * np.minimum(np.abs(before), np.abs(after))
    return is_beyond


def find_steps(sections: Sections, suite: SuiteFit, values: Floats, thresholds: Floats) -> list[Step]:
    """`values` are by level, and `thresholds` by section. Each change leads from level `start` to level `end`."""
    levels = suite.fit.levels
    thresholds = thresholds[levels.section]
    is_large = levels.is_step & exceeds(values[:-1], values[1:], thresholds[1:])
    is_large &= np.diff(levels.mean) ** 2 > FIRST_CUT**2 * suite.shared_variance
    is_gradual, reach = _gradual(suite, is_large)
    is_sharp = is_large & ~is_gradual
    drifts = _drifts(levels.is_step & ~is_sharp, values, thresholds)
    sharp = np.flatnonzero(is_sharp)
    start, end = (
        np.array(sorted([*zip(sharp.tolist(), (sharp + 1).tolist(), strict=True), *drifts]), int).reshape(-1, 2).T
    )

    def over_range(by_boundary: Floats | Flags) -> Floats:
        total = np.insert(np.cumsum(np.where(levels.is_step, by_boundary, 0), dtype=np.float64), 0, 0)
        return total[end] - total[start]

    error = np.sqrt(1 / levels.precision[start] + 1 / levels.precision[end] + over_range(suite.shared_variance))
    # Wandering noise adds up too, so small steps must pass the threshold with their whole interval.
    is_sure = np.abs(levels.mean[end] - levels.mean[start]) - Z_95 * error > np.log1p(thresholds[start])
    kept = is_sure | (over_range(is_large) > 0)
    columns = (
        sections.series[levels.section[start]],
        sections.rows[levels.starts[end] + reach[end - 1] - 1],
        sections.rows[levels.starts[start + 1] - reach[start]],
        values[start],
        values[end],
        _intervals(values[start], values[end], error, suite.fit.noise.freedom[levels.section[start]]),
        np.round(1 / (1 + np.exp(-BAR_ODDS - over_range(suite.fit.margin))), 4),
        ~is_sharp[start],
    )
    return [Step(*fields) for fields in zip(*(column[kept].tolist() for column in columns), strict=True)]


def _intervals(before: Floats, after: Floats, error: Floats, freedom: Floats) -> Floats:
    quantile = Z_95 + 2.4 / freedom + 3 / freedom**2  # Student's, to within 3% from 3 degrees of freedom
    with np.errstate(all="ignore"):
        low, high = (after / before * np.exp(sign * quantile * error) for sign in (-1, 1))
    intervals = np.fromiter(zip(low.tolist(), high.tolist(), strict=True), object, len(low))
    intervals[~((before > 0) & (low > 0) & np.isfinite(high))] = None
    return intervals


def _gradual(suite: SuiteFit, is_large: Flags) -> tuple[Flags, Ints]:
    """By boundary: it is clearly a ramp, or one of several like stairs. And its points to either side."""
    levels, large = suite.fit.levels, np.flatnonzero(is_large)
    odds, shared = ramp_odds(suite.fit, suite.cleaned, suite.trust, large), suite.shared_ramp[large]
    is_ramp, is_stair, reach = np.zeros_like(is_large), levels.is_step & ~is_large, np.ones(len(is_large), int)
    is_ramp[large] = np.maximum(odds.best, shared) > LOG_ODDS
    is_stair[large] = is_ramp[large] | (np.maximum(odds.wide, shared) > STAIR_ODDS)
    reach[large] = np.where(is_ramp[large], odds.reach, 1)

    first, second = np.diff(levels.mean)[:-1], np.diff(levels.mean)[1:]
    alike = np.abs(first - second) < np.abs(first + second) / 3  # the same way, and within a factor of 2
    pairs = is_stair[1:] & is_stair[:-1] & (alike | ((is_ramp[1:] | is_ramp[:-1]) & (first * second > 0)))
    is_ramp[1:] |= pairs
    is_ramp[:-1] |= pairs
    is_ramp[1:-1] |= is_ramp[:-2] & is_ramp[2:] & alike[1:] & alike[:-1] & levels.is_step[1:-1]  # sharp by chance
    return is_ramp, reach


def _drifts(is_soft: Flags, values: Floats, thresholds: Floats) -> Iterator[tuple[int, int]]:
    """Pairs of levels, within each sequence of boundaries that are small or gradual."""
    firsts = np.flatnonzero(np.insert(~is_soft, 0, True))
    stops = np.append(firsts[1:], len(values))
    moves = exceeds(np.minimum.reduceat(values, firsts), np.maximum.reduceat(values, firsts), thresholds[firsts])
    for first, stop in zip(firsts[moves].tolist(), stops[moves].tolist(), strict=True):
        for start, end in _swings(values[first:stop].tolist(), thresholds.item(first)):
            yield first + start, first + end


def _swings(values: list[float], threshold: float) -> Iterator[tuple[int, int]]:
    """From each low to the next high and back. A turn counts once the way back passes the threshold."""
    start, extreme, direction = 0, 0, 0
    for index, value in enumerate(values):
        if direction * (value - values[extreme]) > 0:
            extreme = index
        origins = [extreme] if direction else [values.index(pick(values[: index + 1])) for pick in (min, max)]
        for origin in origins:
            if abs(value - values[origin]) > threshold * min(abs(value), abs(values[origin])):
                if direction:
                    yield start, extreme
                start, extreme, direction = origin, index, 1 if value > values[origin] else -1
                break
    if direction:
        yield start, extreme
