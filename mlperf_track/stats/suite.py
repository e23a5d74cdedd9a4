"""Fit a whole suite: each series' levels, apart from the noise that its runs share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlperf_track.stats.factors import Factors
from mlperf_track.stats.levels import SHORTEST
from mlperf_track.stats.modes import with_one_mode
from mlperf_track.stats.noise import first_scale
from mlperf_track.stats.own_steps import OWN_STEP
from mlperf_track.stats.ramps import ramp_odds
from mlperf_track.stats.runs import alike_runs, effect, learn_runs
from mlperf_track.stats.sections import Floats, Sections
from mlperf_track.stats.segmentation import Fit, segment

SUITE_STRICTNESS = (1.0, 1.5, 1.5)  # one false step in a factor would be a false step in every series


@dataclass(frozen=True)
class SuiteFit:
    fit: Fit
    cleaned: Floats  # by point: the logs without the shared noise, and with one mode
    trust: Floats  # by point: a typical run's noise over its own run's
    raw_scale: Floats  # by section: its noise with the shared part
    shared_variance: Floats  # by boundary: what the shared noise adds to the variance of a suite-wide step
    shared_ramp: Floats  # by boundary: the log odds that the suite drifted there; -inf elsewhere


def fit_suite(sections: Sections, logs: Floats, floor: Floats, timed: bool) -> SuiteFit:
    """`floor` is by section: the least noise assumed. Only `timed` series feel how fast a run was."""
    raw_scale = first_scale(sections, logs, floor)
    runs = learn_runs(sections, logs, raw_scale, floor) if timed else alike_runs(sections)
    trust = runs.trust[sections.rows]
    if runs.factors is None:
        cleaned = with_one_mode(sections, logs, floor)
        fit = segment(sections, cleaned, trust, floor)
        return SuiteFit(fit, cleaned, trust, raw_scale, np.zeros(len(fit.margin)), np.full(len(fit.margin), -np.inf))

    passing, variance, ramp = _without_steps(runs.factors, runs.crowded, float(floor.min()))
    cleaned = with_one_mode(sections, logs - effect(sections, passing), floor)
    fit = segment(sections, cleaned, trust, floor)
    rows, loadings = sections.rows[fit.levels.starts[1:]], passing.loadings[sections.series[fit.levels.section[1:]]]
    return SuiteFit(fit, cleaned, trust, raw_scale, (loadings**2 * variance.T[rows]).sum(axis=1), ramp[rows])


def _without_steps(factors: Factors, crowded: Sequence[int], floor: float) -> tuple[Factors, Floats, Floats]:
    """A factor is a series too. Its steps are the suite's, so only the rest of it is noise.

    Also returns those steps' variances, factors × rows, and by row the log odds that one is gradual.
    """
    unit = np.maximum(np.sqrt(np.mean(factors.loadings**2, axis=0)), 1e-20)
    scores = factors.scores * unit[:, None]
    trust = np.ones(scores.size, np.float32)

    def fit_with(breaks: list[int]) -> Fit:
        sections = Sections.of(np.ones(scores.shape, bool), [breaks] * len(scores))
        return segment(
            sections, scores.ravel(), trust, np.full(len(sections.sizes), floor, np.float32), SUITE_STRICTNESS
        )

    fit = fit_with([])
    ramp, steps = np.full(scores.shape[1], -np.inf), np.flatnonzero(fit.levels.is_step)
    rows = fit.levels.starts[steps + 1] % scores.shape[1]
    np.maximum.at(ramp, rows, ramp_odds(fit, scores.ravel(), trust, steps).wide)
    # A large step has a part along every factor, also along those that are too noisy to show it.
    surest = np.argsort(-fit.margin[steps])
    is_large = np.abs(np.diff(fit.levels.mean))[steps] > OWN_STEP * floor
    breaks = _apart([*crowded, *rows[surest][is_large[surest]]])
    levels = fit_with(breaks).levels if breaks else fit.levels
    variance = np.zeros(scores.size)
    variance[levels.starts[1:]] = levels.step_variance
    passing = replace(factors, loadings=factors.loadings / unit, scores=scores - levels.fitted().reshape(scores.shape))
    return passing, variance.reshape(scores.shape), ramp


def _apart(rows: Sequence[int]) -> list[int]:
    """Of rows too close to have a level between them, the first one listed."""
    kept: list[int] = []
    for row in rows:
        if all(abs(row - other) >= SHORTEST for other in kept):
            kept.append(int(row))
    return kept
