"""What a history can't tell yet: odd newest values, and how small a change each series could show."""

import numpy as np

from mlperf_track.stats.findings import Departure
from mlperf_track.stats.levels import SHORTEST
from mlperf_track.stats.segmentation import needed_z
from mlperf_track.stats.steps import exceeds
from mlperf_track.stats.suite import SuiteFit
from mlperf_track.stats.tracks import Floats, Ints, Tracks

ODD = 4  # scales from its level
RARE = 3.0  # -log of a chance: one run in twenty
LONGEST_WAIT = 10  # points that are looked back over
PATIENCE = 50  # runs on each side of a change: one that needs more shows too late to act on


def newest_tracks(tracks: Tracks) -> Ints:
    return np.flatnonzero(np.diff(tracks.series, append=-1))


def departures(
    tracks: Tracks, suite: SuiteFit, logs: Floats, values: Floats, level_values: Floats, thresholds: Floats
) -> list[Departure]:
    """Judged with and without the shared noise: a suite-wide change at the last commit looks just like a bad run."""
    levels, noise = suite.fit.levels, suite.fit.noise
    track = newest_tracks(tracks)
    level = np.searchsorted(levels.track, track, side="right") - 1
    back = np.arange(LONGEST_WAIT)
    points = np.maximum(tracks.edges[track + 1, None] - 1 - back, levels.starts[level, None])
    raw, cleaned = (each[points] - levels.mean[level, None] for each in (logs, suite.cleaned))

    is_odd = np.abs(raw) > ODD * np.maximum(suite.raw_scale, noise.scale)[track, None]
    is_odd |= (np.abs(cleaned) * suite.trust[points] > ODD * noise.scale[track, None]) & (cleaned * raw > 0)
    is_odd &= exceeds(level_values[level, None], values[points], thresholds[track, None]) & (raw * raw[:, :1] > 0)
    lengths = np.logical_and.accumulate(is_odd, axis=1).sum(axis=1)
    is_rare = noise.spell_cost(track, np.abs(raw[:, 0]), lengths) > RARE
    found = []
    for index in np.flatnonzero((lengths > 0) & is_rare & (levels.sizes[level] >= SHORTEST)):
        odd = points[index, : lengths[index]]
        series, row = tracks.series.item(track[index]), tracks.rows.item(odd[-1])
        found.append(Departure(series, row, level_values.item(level[index]), values.item(odd[0])))
    return found


def smallest_changes(tracks: Tracks, suite: SuiteFit) -> Floats:
    """By track, for a lone step in its middle. NaN where it is too short for any."""
    noise = suite.fit.noise
    side = np.clip(tracks.sizes / 2, 1, PATIENCE)
    size = needed_z(tracks.sizes, noise.freedom) * noise.scale * np.sqrt(2 * noise.inflation / side)
    return np.where(tracks.sizes < 2 * SHORTEST, np.nan, np.expm1(np.minimum(size, 20)))
