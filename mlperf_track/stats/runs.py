"""Learn from a panel of series what each run did to all of them, and how noisy it was."""

from dataclasses import dataclass, replace

import numpy as np

from mlperf_track.stats import factors as shared
from mlperf_track.stats.factors import Factors
from mlperf_track.stats.levels import Levels
from mlperf_track.stats.segmentation import segment
from mlperf_track.stats.tracks import Flags, Floats, Tracks

PANEL = 128  # series: more would cost time, and tell little more about a run
FEWEST_RUNS = 12  # to learn loadings from
PASSES = 2  # of fitting levels, then factors to what they leave over
ROUGH = (1.0,)
CROWD = 1 / 3  # of a run's series
OWN_STEP = 7  # noise floors: a smaller step may be an error of the factors


@dataclass(frozen=True)
class Runs:
    trust: Floats  # by row: a typical run's noise over its own
    factors: Factors | None = None  # with loadings for every series
    crowded: tuple[int, ...] = ()  # rows where so many series step that the others may be the ones that did


def learn_runs(tracks: Tracks, logs: Floats, scale: Floats, floor: Floats) -> Runs:
    """`scale` and `floor` are by track."""
    width = tracks.measured.shape[0]
    if width <= PANEL:
        return _learn(tracks, logs, scale, floor)
    chosen = _panel(tracks, logs, scale)
    in_panel = chosen[tracks.series]
    runs = _learn(tracks.only(chosen), logs[tracks.spread(in_panel)], scale[in_panel], floor[in_panel])
    if runs.factors is None:
        return runs
    moves, present = _moves(tracks, logs)
    score_moves = np.diff(runs.factors.scores, prepend=np.float32(0))
    weight = present * np.minimum(runs.trust, np.roll(runs.trust, 1)) ** 2
    loadings = shared.loadings_for(score_moves, moves, weight, tracks.by_series(scale))
    return replace(runs, factors=replace(runs.factors, loadings=loadings))


def _panel(tracks: Tracks, logs: Floats, scale: Floats) -> Flags:
    """An even sample of the points, by what the series hold and not by their order."""
    counts = tracks.measured.sum(axis=1)
    order = np.lexsort((tracks.by_series(tracks.total(np.abs(logs))), tracks.by_series(scale), counts))
    chosen = np.zeros(len(counts), bool)
    chosen[order[np.searchsorted(np.cumsum(counts[order]), (np.arange(PANEL) + 0.5) / PANEL * len(logs))]] = True
    return chosen


def _learn(tracks: Tracks, logs: Floats, scale: Floats, floor: Floats) -> Runs:
    width, height = tracks.measured.shape
    if width < shared.FEWEST_SERIES:
        return Runs(np.ones(height, np.float32))
    factors = None
    if height >= FEWEST_RUNS:
        factors = shared.find_factors(*_moves(tracks, logs), tracks.by_series(scale) * np.float32(2**0.5))
    everywhere = np.ones_like(logs)
    if factors is None:
        rough = segment(tracks, logs, everywhere, floor, ROUGH)
        return Runs(_trust(tracks, logs - rough.levels.fitted(), rough.noise.scale))

    factors = factors.projected(_centred(tracks, logs), tracks.measured)
    for _ in range(PASSES):
        rough = segment(tracks, logs - effect(tracks, factors), everywhere, floor, ROUGH)
        own = _own_steps(tracks, rough.levels, factors, floor)
        left_over = _centred(tracks, logs - own)
        factors = shared.refine(factors, left_over, tracks.measured, tracks.by_series(rough.noise.scale))
    trust = _trust(tracks, left_over[tracks.measured] - effect(tracks, factors), rough.noise.scale)
    stepping = np.bincount(tracks.rows[tracks.differences(own) != 0], minlength=height)
    return Runs(trust, factors, tuple(np.flatnonzero(stepping > CROWD * tracks.measured.sum(axis=0)).tolist()))


def effect(tracks: Tracks, factors: Factors) -> Floats:
    """By point."""
    by_point: Floats = (factors.loadings @ factors.scores)[tracks.measured]
    return by_point


def _moves(tracks: Tracks, logs: Floats) -> tuple[Floats, Flags]:
    """The differences between successive runs, in which a step is just one outlier."""
    follows = np.diff(tracks.rows, prepend=0) == 1
    follows[tracks.edges[:-1]] = False
    return tracks.to_grid(tracks.differences(logs) * follows), tracks.to_grid(follows)


def _centred(tracks: Tracks, logs: Floats) -> Floats:
    return tracks.to_grid(logs - tracks.spread(tracks.total(logs) / tracks.sizes.astype(np.float32)))


def _trust(tracks: Tracks, residuals: Floats, scale: Floats) -> Floats:
    return shared.run_trust(tracks.to_grid(residuals / tracks.spread(scale)), tracks.measured)


def _own_steps(tracks: Tracks, levels: Levels, factors: Factors, floor: Floats) -> Floats:
    """By point. A step leaks through the scores into every other series, and must be told from these echoes."""
    right = np.flatnonzero(levels.is_step) + 1
    moves = np.zeros(len(levels.mean))
    if len(right):
        sizes, track = levels.mean[right] - levels.mean[right - 1], levels.track[right]
        series, rows = tracks.series[track], tracks.rows[levels.starts[right]]
        jumps = np.zeros((tracks.measured.shape[0], tracks.height + 1), np.float32)
        jumps[series, rows] = sizes
        busy, column = np.unique(rows, return_inverse=True)
        jumps = jumps[:, busy - 1] + jumps[:, busy] + jumps[:, busy + 1]  # a faint echo may be a row off
        own = (
            sizes
            - shared.shared_part(factors.loadings, jumps, tracks.measured[:, busy], 2 * floor.min())[series, column]
        )
        moves[right] = np.where((np.abs(own) > OWN_STEP * floor[track]) & (own * sizes > 0), own, 0)
    total = np.cumsum(moves)
    return replace(levels, mean=total - total[np.searchsorted(levels.track, levels.track)]).fitted()
