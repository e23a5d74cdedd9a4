"""Cut every section into the levels that its own noise can't explain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlperf_track.stats.levels import SHORTEST, Levels, assess, first_levels, merge, recentre, residuals_of
from mlperf_track.stats.noise import Noise, first_scale, learn_noise
from mlperf_track.stats.placing import place
from mlperf_track.stats.sections import Flags, Floats, Ints, Sections

LOG_ODDS = 6.0  # against a step in a section, before seeing it: hundreds of series must stay quiet together
SPARSE_ODDS = 2.5  # times the log of its points, if that is less: up to 11 points
FIRST_CUT = 3.0  # standard errors between two levels that are worth a closer look
SPELL_REACH = 0.7  # noise that gets this share of the way to a level could be mistaken for it
SMALLEST_STEP = 2  # noise floors
STRICTNESS = (0.6, 1.0, 1.0)  # of each round: weak levels go first, and the noise is learnt anew without them
BRIEF = 6  # rows: the bar for a spell grows as a level gets shorter than about this


@dataclass(frozen=True)
class Fit:
    levels: Levels
    noise: Noise
    margin: Floats  # by boundary: the log odds by which a step passed its tests


def segment(
    sections: Sections, logs: Floats, trust: Floats, floor: Floats, rounds: Sequence[float] = STRICTNESS
) -> Fit:
    """`trust` is by point: a typical run's noise over its own run's. `floor` is by section: the least noise assumed."""
    scale = first_scale(sections, logs, floor)
    levels = first_levels(sections, logs, trust, 1.5 * scale**2)
    levels = merge(levels, lambda each: _squared_z(each) - FIRST_CUT**2, scale, sections.rows)
    for strictness in rounds:
        levels = place(sections, levels, logs, trust, scale, pool=strictness >= 1)
        levels = recentre(levels, logs, trust, scale)
        residuals = residuals_of(levels, logs) * trust
        noise = learn_noise(sections, residuals, scale, floor, np.bincount(levels.section))
        scale = noise.scale
        levels = assess(levels, residuals, trust, noise)
        judge = _Judge(sections, noise, floor, np.zeros(sections.height, int)).with_company(levels, strictness)
        levels = merge(levels, judge.margins, scale, sections.rows)
    margin = judge.margins(levels)
    return Fit(recentre(place(sections, levels, logs, trust, scale, pool=True), logs, trust, scale), noise, margin)


def needed_z(points: Ints, freedom: Floats) -> Floats:
    """How many standard errors a lone step must span."""
    z: Floats = np.sqrt(freedom * np.expm1(2 * _scatter_bar(np.log(points)) / (freedom + 1)))
    return z


def _scatter_bar(places: Floats) -> Floats:
    """`places` is the log of a section's points. A handful of points are mostly far apart, so a step is likelier."""
    bar: Floats = places + np.minimum(LOG_ODDS, SPARSE_ODDS * places)
    return bar


def _squared_z(levels: Levels) -> Floats:
    return np.square(np.diff(levels.mean)) / levels.step_variance


def _is_excursion(levels: Levels) -> Flags:
    """By boundary: its shorter level ends with a return to about where it came from, as a spell of noise does."""
    sizes = np.where(levels.is_step, np.diff(levels.mean), 0)
    returns = np.zeros(len(levels.mean), bool)
    returns[1:-1] = np.abs(sizes[1:] + sizes[:-1]) < np.minimum(np.abs(sizes[1:]), np.abs(sizes[:-1]))
    return np.where(levels.sizes[1:] < levels.sizes[:-1], returns[1:], returns[:-1])


@dataclass(frozen=True)
class _Judge:
    sections: Sections
    noise: Noise
    floor: Floats
    company: Ints  # by row: how many series surely step there
    strictness: float = 1.0

    def with_company(self, levels: Levels, strictness: float) -> "_Judge":
        sure = levels.is_step & (self.margins(levels) > LOG_ODDS)
        company = np.bincount(self.sections.rows[levels.starts[1:][sure]], minlength=self.sections.height)
        return _Judge(self.sections, self.noise, self.floor, company, strictness)

    def margins(self, levels: Levels) -> Floats:
        """The lesser of two log odds: against scatter around one level, and against a spell of noise."""
        section, distance = levels.section[1:], np.abs(np.diff(levels.mean))
        length = np.minimum(levels.sizes[1:], levels.sizes[:-1])
        places = np.log(self.sections.sizes)[section]
        relief = self._relief(levels, places)

        returns = _is_excursion(levels)  # then noise had two places to choose, not one

        freedom = self.noise.freedom[section]
        not_scatter = (freedom + 1) / 2 * np.log1p(_squared_z(levels) / freedom)
        scatter_bar = _scatter_bar(places) + places * returns - relief

        steady = np.minimum(levels.steady[1:], levels.steady[:-1])
        not_spell = self.noise.spell_cost(section, SPELL_REACH * distance, steady)
        spell_bar = places * (0.5 + returns + BRIEF / length) - np.minimum(relief, places / 2)
        # Two bad spells in a row look like a change and its revert, and a machine's hit many series at once.
        spell_bar += places * returns * np.minimum(BRIEF / length, 1) ** 2

        margin = np.minimum(not_scatter - self.strictness * scatter_bar, not_spell - self.strictness * spell_bar)
        margin = np.where(distance < SMALLEST_STEP * self.floor[section], np.minimum(margin, -1e-3), margin)
        return np.where(length < SHORTEST, np.minimum(distance, 50) - 100, margin)  # first, and to its nearer side

    def _relief(self, levels: Levels, places: Floats) -> Floats:
        """Where a share of the suite surely steps, that share is the prior, in place of one row among all."""
        share = self.company[self.sections.rows[levels.starts[1:]]] / self.sections.measured.shape[0]
        relief: Floats = np.maximum(places + LOG_ODDS / 2 + np.log(share + 1e-12), 0)
        return relief
