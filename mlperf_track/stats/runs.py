"""Learn from a panel of series what each run did to all of them, and how noisy it was."""

from dataclasses import dataclass, replace

import numpy as np

from mlperf_track.stats import factors as shared
from mlperf_track.stats.factors import Factors
from mlperf_track.stats.levels import Levels
from mlperf_track.stats.own_steps import (
    SPELL_CROWD,
    crowded_rows,
    own_steps,
    refit_with_scores,
    stepping_share,
    without_spells,
)
from mlperf_track.stats.sections import Flags, Floats, Sections
from mlperf_track.stats.segmentation import segment

PANEL = 128  # series: more would cost time, and tell little more about a run
FEWEST_RUNS = 12  # to learn loadings from
ROUGH = (1.0,)


@dataclass(frozen=True)
class Runs:
    trust: Floats  # by row: a typical run's noise over its own
    factors: Factors | None = None  # with loadings for every series
    crowded: tuple[int, ...] = ()  # rows where so many series step that the others may be the ones that did


def alike_runs(sections: Sections) -> Runs:
    """Nothing is shared, and no run is noisier than another."""
    return Runs(np.ones(sections.height, np.float32))


def learn_runs(sections: Sections, logs: Floats, scale: Floats, floor: Floats) -> Runs:
    """`scale` and `floor` are by section."""
    width = sections.measured.shape[0]
    if width <= PANEL:
        return _learn(sections, logs, scale, floor)
    chosen = _panel(sections, logs, scale)
    in_panel = chosen[sections.series]
    runs = _learn(sections.only(chosen), logs[sections.spread(in_panel)], scale[in_panel], floor[in_panel])
    if runs.factors is None:
        return runs
    moves, present = _moves(sections, logs)
    score_moves = np.diff(runs.factors.scores, prepend=np.float32(0))
    weight = present * np.minimum(runs.trust, np.roll(runs.trust, 1)) ** 2
    loadings = shared.loadings_for(score_moves, moves, weight, sections.by_series(scale))
    return replace(runs, factors=replace(runs.factors, loadings=loadings))


def _panel(sections: Sections, logs: Floats, scale: Floats) -> Flags:
    """An even sample of the points, by what the series hold and not by their order."""
    counts = sections.measured.sum(axis=1)
    order = np.lexsort((sections.by_series(sections.total(np.abs(logs))), sections.by_series(scale), counts))
    chosen = np.zeros(len(counts), bool)
    chosen[order[np.searchsorted(np.cumsum(counts[order]), (np.arange(PANEL) + 0.5) / PANEL * len(logs))]] = True
    return chosen


def _learn(sections: Sections, logs: Floats, scale: Floats, floor: Floats) -> Runs:
    width, height = sections.measured.shape
    if width < shared.FEWEST_SERIES:
        return alike_runs(sections)
    factors = None
    if height >= FEWEST_RUNS:
        factors = shared.find_factors(*_moves(sections, logs), sections.by_series(scale) * np.float32(2**0.5))
    everywhere = np.ones_like(logs)
    rough = segment(sections, logs, everywhere, floor, ROUGH)
    if factors is None:
        return Runs(_trust(sections, logs - rough.levels.fitted(), rough.noise.scale))

    # The large steps come from the plain values, where none has leaked into another series yet.
    unshared = logs - effect(sections, factors.projected(_centred(sections, logs), sections.measured))
    own = _own(sections, logs, without_spells(sections, rough.levels, unshared), factors, floor)
    left_over = _centred(sections, logs - own)
    if stepping_share(sections, rough.levels).max() > SPELL_CROWD:
        # Robust scores would side now with the series that stepped, now with the rest. Plain ones keep a step a step.
        factors = factors.projected(left_over, sections.measured)
    else:
        factors = shared.refine(factors, left_over, sections.measured, sections.by_series(rough.noise.scale))

    # The small ones show once the shared noise is gone.
    rough = segment(sections, logs - effect(sections, factors), everywhere, floor, ROUGH)
    own = _own(sections, logs, rough.levels, factors, floor)

    left_over = _centred(sections, logs - own)
    factors = shared.refine(factors, left_over, sections.measured, sections.by_series(rough.noise.scale))
    residuals = left_over[sections.measured] - effect(sections, factors)
    return Runs(_trust(sections, residuals, rough.noise.scale), factors, crowded_rows(sections, own))


def _own(sections: Sections, logs: Floats, levels: Levels, factors: Factors, floor: Floats) -> Floats:
    refitted = refit_with_scores(sections, levels, logs, factors, float(floor.min()))
    return own_steps(sections, refitted, factors, floor)


def effect(sections: Sections, factors: Factors) -> Floats:
    """By point."""
    by_point: Floats = (factors.loadings @ factors.scores)[sections.measured]
    return by_point


def _moves(sections: Sections, logs: Floats) -> tuple[Floats, Flags]:
    """The differences between successive runs, in which a step is just one outlier."""
    follows = np.diff(sections.rows, prepend=0) == 1
    follows[sections.edges[:-1]] = False
    return sections.to_grid(sections.differences(logs) * follows), sections.to_grid(follows)


def _centred(sections: Sections, logs: Floats) -> Floats:
    return sections.to_grid(logs - sections.spread(sections.total(logs) / sections.sizes.astype(np.float32)))


def _trust(sections: Sections, residuals: Floats, scale: Floats) -> Floats:
    return shared.run_trust(sections.to_grid(residuals / sections.spread(scale)), sections.measured)
