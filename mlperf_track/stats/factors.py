"""What the series of one run share: a few factors such as the runner's speed, each with a loading per series.

Grids are series × rows, and zero where `present` is false.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mlperf_track.stats.noise import weights
from mlperf_track.stats.sections import Flags, Floats, Ints

MOST_FACTORS = 6
SERIES_PER_FACTOR = 3  # with fewer, the scores take up much of each series' own steps
FEWEST_SERIES = 6  # that a factor must span: among fewer, one series' step would pass for the factor's
SPANNED = 0.6  # of a small suite's series, in place of that
LEAST_GAIN = 0.05  # a factor spans a series if it cuts its errors by this share
FEWEST_ROWS = 4  # in which it must move: noise recurs, and a step doesn't
CHANCE_MARGIN = 1.5  # a factor's variance, over the largest that independent noise gives
LEAST_SHARE = 0.1  # of the variance still left: removing less gains too little for the error that it adds
MOST_SAY = 1.5  # times the average series' influence on the scores
OUTLIER = 3.0  # scales
PRIOR_SERIES = 4  # a run counts as typical until more series than this say otherwise
POWER_ROUNDS = 4  # of subspace iteration
SHORT_ROUNDS = 2  # of fits that start near their answer
LONG_ROUNDS = 10  # and of those that don't
RIDGE = 1e-3  # steadies rows with few points
SAY_TOLERANCE = 1.02  # of the most that a series may have
MEAN_SIZE_TO_SCALE = (np.pi / 2) ** 0.5


@dataclass(frozen=True)
class Factors:
    loadings: Floats  # series × factors
    scores: Floats  # factors × rows
    say: Floats  # by series: its weight in the scores

    def projected(self, grid: Floats, present: Flags) -> "Factors":
        """With plain least-squares scores for another grid."""
        return replace(self, scores=regress(self.loadings, grid.T, (present * self.say[:, None]).T).T)


def find_factors(moves: Floats, present: Flags, scale: Floats) -> Factors | None:
    """The principal components that are stronger than chance and broad. `scale` is by series."""
    spread = np.maximum(np.abs(moves).sum(axis=1) / np.maximum(present.sum(axis=1), 1), scale).astype(np.float32)
    scaled = moves / spread[:, None]
    run_spread = np.abs(scaled).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    scaled /= np.maximum(run_spread / 2, 1)  # no run may lead
    np.clip(scaled, -OUTLIER, OUTLIER, out=scaled)
    left, variance, right = _principal(scaled)

    rest = np.vdot(scaled, scaled) - np.cumsum(variance) + variance
    width, height = present.sum(axis=0).max(), present.sum(axis=1).max()
    chance = (width**0.5 + height**0.5) ** 2 / max(present.sum(), 1)  # the largest share in independent noise
    is_strong = (variance > max(CHANCE_MARGIN * chance, LEAST_SHARE) * rest) & (variance > 1)
    candidates = np.flatnonzero(is_strong & (_breadth(right) >= FEWEST_ROWS))
    most = np.clip(len(moves) // SERIES_PER_FACTOR, 1, MOST_FACTORS)
    kept = _helpful(scaled, present, left, candidates)[:most]
    if not kept:
        return None
    factors = Factors(left[:, kept] * spread[:, None], right[:, kept].T, spread**-2)
    return refine(factors, moves, present, scale)


def refine(factors: Factors, grid: Floats, present: Flags, scale: Floats) -> Factors:
    """Alternate between scores and loadings, with less weight on outliers and noisy runs."""
    loadings, say = factors.loadings, factors.say
    scores = factors.projected(grid, present).scores
    for _ in range(SHORT_ROUNDS):
        residuals = (grid - loadings @ scores) * present
        residuals /= _scale_of(residuals, present, scale)[:, None]
        trust = run_trust(residuals, present)
        weight = weights(residuals * trust) * present
        scores = regress(loadings, grid.T, (weight * say[:, None]).T).T
        loadings = regress(scores.T, grid, weight * trust**2)
        say = _fair_say(loadings, factors.say)
    return Factors(loadings, scores, say)


def loadings_for(scores: Floats, grid: Floats, weight: Floats, scale: Floats) -> Floats:
    """Of series that had no part in finding `scores`. Outliers are judged against no shared noise at first."""
    residuals = grid
    for _ in range(SHORT_ROUNDS):
        loadings = regress(scores.T, grid, weights(residuals / (OUTLIER * scale[:, None])) * weight)
        residuals = grid - loadings @ scores
    return loadings


def shared_part(loadings: Floats, jumps: Floats, present: Flags, negligible: float) -> Floats:
    """The part of `jumps` along the factors that leaves the fewest series with a jump of their own."""
    weight: Floats = present.astype(np.float32)
    for _ in range(LONG_ROUNDS):
        shared: Floats = loadings @ regress(loadings, jumps.T, weight.T).T
        weight = present * ((jumps - shared) ** 2 + np.float32(negligible) ** 2) ** -0.75  # minimises Σ √|own|
    return shared


def run_trust(scaled: Floats, present: Flags) -> Floats:
    """By row: a typical run's noise over its own, and at most 1. `scaled` are residuals in scales."""
    counts = present.sum(axis=0)
    # The half keeps exact zeros finite. It also hides about a quarter of any excess, which the 4/3 restores.
    means = (np.log(np.abs(scaled) + np.float32(0.5)) * present).sum(axis=0) / np.maximum(counts, 1)
    excess = np.maximum(means - np.median(means[counts > 0]), 0) * counts / (counts + PRIOR_SERIES)
    trust: Floats = np.exp(-4 / 3 * excess).astype(np.float32)
    return trust


def regress(design: Floats, targets: Floats, weight: Floats) -> Floats:
    """Weighted least squares of each row of `targets` on the columns of `design`."""
    normal = normal_matrices(design, weight, RIDGE)
    pulls = (weight * targets) @ design
    return np.linalg.solve(normal, pulls[:, :, None])[:, :, 0].astype(np.float32)


def normal_matrices(design: Floats, weight: Floats, ridge: float) -> Floats:
    """One for each row of `weight`. `ridge` is the share of their mean diagonal that is added to each."""
    count = design.shape[1]
    pairs = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    normal: Floats = (weight @ pairs).reshape(-1, count, count).astype(np.float64)
    mean_diagonal = np.diagonal(normal, axis1=1, axis2=2).mean(axis=0)
    normal += np.diag(ridge * mean_diagonal + 1e-20)
    return normal


def _principal(scaled: Floats) -> tuple[Floats, Floats, Floats]:
    """By subspace iteration, in linear time. A start that is fixed along the rows ignores the order of the series."""
    basis = np.random.default_rng(0).standard_normal((scaled.shape[1], MOST_FACTORS + 2), np.float32)
    for _ in range(POWER_ROUNDS):
        basis = np.linalg.qr(scaled.T @ (scaled @ basis))[0]
    left, strength, right = np.linalg.svd(scaled @ basis, full_matrices=False)
    return left, strength**2, basis @ right.T


def _helpful(scaled: Floats, present: Flags, directions: Floats, candidates: Ints) -> list[int]:
    """The candidates with which several series are each predicted better from the others.

    A series' own noise can be a strong component too, but it tells nothing about any other series.
    """
    needed = min(FEWEST_SERIES, math.ceil(SPANNED * len(scaled)))
    kept: list[int] = []
    residuals, leverage = scaled, np.zeros(len(scaled))
    errors = np.abs(scaled).sum(axis=1)
    for candidate in candidates.tolist():
        direction = directions[:, candidate]
        new_residuals = (residuals - np.outer(direction, direction @ scaled)) * present
        new_leverage = leverage + direction**2
        new_errors = np.abs(new_residuals).sum(axis=1) / np.maximum(1 - new_leverage, 1e-3)  # as if left out
        if np.count_nonzero(new_errors < (1 - LEAST_GAIN) * errors) >= needed:
            kept.append(candidate)
            residuals, leverage, errors = new_residuals, new_leverage, new_errors
    return kept


def _breadth(unit_vectors: Floats) -> Floats:
    """Over how many entries each column is spread."""
    breadth: Floats = 1 / (unit_vectors**4).sum(axis=0)
    return breadth


def _fair_say(loadings: Floats, say: Floats) -> Floats:
    """No series may decide much more of the scores than the others, or its own steps would pass for shared noise."""
    most = MOST_SAY * loadings.shape[1] / len(loadings)
    for _ in range(LONG_ROUNDS):
        leverage = _leverage(loadings, say)
        if leverage.max() < SAY_TOLERANCE * most:
            break
        say = say * (most / np.maximum(leverage, most))
    return say


def _leverage(loadings: Floats, say: Floats) -> Floats:
    """By series: the share of its own value in what the scores predict for it."""
    basis = np.linalg.qr(loadings * np.sqrt(say)[:, None])[0]
    leverage: Floats = (basis**2).sum(axis=1)
    return leverage


def _scale_of(residuals: Floats, present: Flags, scale: Floats) -> Floats:
    sizes = np.minimum(np.abs(residuals), OUTLIER * scale[:, None])
    own = MEAN_SIZE_TO_SCALE * sizes.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    floored: Floats = np.maximum(own, max(np.median(own) / 2, scale.min() / 10))
    return floored.astype(np.float32)
