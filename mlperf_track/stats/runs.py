"""Learn from a panel of series what each run did to all of them, and how noisy it was."""

from dataclasses import dataclass, replace

import numpy as np

from mlperf_track.stats import factors as shared
from mlperf_track.stats.factors import Factors
from mlperf_track.stats.levels import Levels
from mlperf_track.stats.segmentation import segment
from mlperf_track.stats.stretches import Flags, Floats, Stretches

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


def learn_runs(stretches: Stretches, logs: Floats, scale: Floats, floor: Floats) -> Runs:
    """`scale` and `floor` are by stretch."""
    width = stretches.measured.shape[0]
    if width <= PANEL:
        return _learn(stretches, logs, scale, floor)
    chosen = _panel(stretches, logs, scale)
    in_panel = chosen[stretches.series]
    runs = _learn(stretches.only(chosen), logs[stretches.spread(in_panel)], scale[in_panel], floor[in_panel])
    if runs.factors is None:
        return runs
    moves, present = _moves(stretches, logs)
    score_moves = np.diff(runs.factors.scores, prepend=np.float32(0))
    weight = present * np.minimum(runs.trust, np.roll(runs.trust, 1)) ** 2
    loadings = shared.loadings_for(score_moves, moves, weight, stretches.by_series(scale))
    return replace(runs, factors=replace(runs.factors, loadings=loadings))


def _panel(stretches: Stretches, logs: Floats, scale: Floats) -> Flags:
    """An even sample of the points, by what the series hold and not by their order."""
    counts = stretches.measured.sum(axis=1)
    order = np.lexsort((stretches.by_series(stretches.total(np.abs(logs))), stretches.by_series(scale), counts))
    chosen = np.zeros(len(counts), bool)
    chosen[order[np.searchsorted(np.cumsum(counts[order]), (np.arange(PANEL) + 0.5) / PANEL * len(logs))]] = True
    return chosen


def _learn(stretches: Stretches, logs: Floats, scale: Floats, floor: Floats) -> Runs:
    width, height = stretches.measured.shape
    if width < shared.FEWEST_SERIES:
        return Runs(np.ones(height, np.float32))
    factors = None
    if height >= FEWEST_RUNS:
        factors = shared.find_factors(*_moves(stretches, logs), stretches.by_series(scale) * np.float32(2**0.5))
    everywhere = np.ones_like(logs)
    if factors is None:
        rough = segment(stretches, logs, everywhere, floor, ROUGH)
        return Runs(_trust(stretches, logs - rough.levels.fitted(), rough.noise.scale))

    factors = factors.projected(_centred(stretches, logs), stretches.measured)
    for _ in range(PASSES):
        rough = segment(stretches, logs - effect(stretches, factors), everywhere, floor, ROUGH)
        own = _own_steps(stretches, rough.levels, factors, floor)
        left_over = _centred(stretches, logs - own)
        factors = shared.refine(factors, left_over, stretches.measured, stretches.by_series(rough.noise.scale))
    trust = _trust(stretches, left_over[stretches.measured] - effect(stretches, factors), rough.noise.scale)
    stepping = np.bincount(stretches.rows[stretches.differences(own) != 0], minlength=height)
    return Runs(trust, factors, tuple(np.flatnonzero(stepping > CROWD * stretches.measured.sum(axis=0)).tolist()))


def effect(stretches: Stretches, factors: Factors) -> Floats:
    """By point."""
    by_point: Floats = (factors.loadings @ factors.scores)[stretches.measured]
    return by_point


def _moves(stretches: Stretches, logs: Floats) -> tuple[Floats, Flags]:
    """The differences between successive runs, in which a step is just one outlier."""
    follows = np.diff(stretches.rows, prepend=0) == 1
    follows[stretches.edges[:-1]] = False
    return stretches.to_grid(stretches.differences(logs) * follows), stretches.to_grid(follows)


def _centred(stretches: Stretches, logs: Floats) -> Floats:
    return stretches.to_grid(logs - stretches.spread(stretches.total(logs) / stretches.sizes.astype(np.float32)))


def _trust(stretches: Stretches, residuals: Floats, scale: Floats) -> Floats:
    return shared.run_trust(stretches.to_grid(residuals / stretches.spread(scale)), stretches.measured)


def _own_steps(stretches: Stretches, levels: Levels, factors: Factors, floor: Floats) -> Floats:
    """By point. A step leaks through the scores into every other series, and must be told from these echoes."""
    right = np.flatnonzero(levels.is_step) + 1
    moves = np.zeros(len(levels.mean))
    if len(right):
        sizes, stretch = levels.mean[right] - levels.mean[right - 1], levels.stretch[right]
        series, rows = stretches.series[stretch], stretches.rows[levels.starts[right]]
        jumps = np.zeros((stretches.measured.shape[0], stretches.height + 1), np.float32)
        jumps[series, rows] = sizes
        busy, column = np.unique(rows, return_inverse=True)
        jumps = jumps[:, busy - 1] + jumps[:, busy] + jumps[:, busy + 1]  # a faint echo may be a row off
        own = (
            sizes
            - shared.shared_part(factors.loadings, jumps, stretches.measured[:, busy], 2 * floor.min())[series, column]
        )
        moves[right] = np.where((np.abs(own) > OWN_STEP * floor[stretch]) & (own * sizes > 0), own, 0)
    total = np.cumsum(moves)
    return replace(levels, mean=total - total[np.searchsorted(levels.stretch, levels.stretch)]).fitted()
