"""What the series of one run share: a few factors such as the runner's speed, each with a loading per series.

Grids are series × rows, and zero where `present` is false.
"""

from dataclasses import dataclass, replace

import numpy as np

from mlperf_track.stats.noise import weights
from mlperf_track.stats.stretches import Flags, Floats

MOST_FACTORS = 6
FEWEST_SERIES = 6  # that a factor must span: among fewer, one series' step would pass for the factor's
FEWEST_ROWS = 4  # in which it must move: noise recurs, and a step doesn't
CHANCE_MARGIN = 1.5  # a factor's variance, over the largest that independent noise gives
LEAST_SHARE = 0.1  # of the variance still left: removing less gains too little for the error that it adds
MOST_SAY = 2  # times the average series' influence on the scores
OUTLIER = 3.0  # scales
PRIOR_SERIES = 4  # a run counts as typical until more series than this say otherwise
ROUNDS = 3  # of fits that start near their answer
LONG_ROUNDS = 10  # and of those that don't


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
    scaled /= np.maximum(np.abs(scaled).sum(axis=0) / np.maximum(present.sum(axis=0), 1) / 2, 1)  # no run may lead
    np.clip(scaled, -OUTLIER, OUTLIER, out=scaled)
    left, variance, right = _principal(scaled)

    rest = np.vdot(scaled, scaled) - np.cumsum(variance) + variance
    chance = (present.sum(axis=0).max() ** 0.5 + present.sum(axis=1).max() ** 0.5) ** 2 / max(present.sum(), 1)
    is_strong = (variance > max(CHANCE_MARGIN * chance, LEAST_SHARE) * rest) & (variance > 1)
    is_broad = (_breadth(left) >= min(FEWEST_SERIES, 0.75 * len(left))) & (_breadth(right) >= FEWEST_ROWS)
    kept = np.flatnonzero(is_strong & is_broad)[:MOST_FACTORS]
    if not len(kept):
        return None
    factors = Factors(left[:, kept] * spread[:, None], right[:, kept].T, spread**-2)
    return refine(factors, moves, present, scale)


def refine(factors: Factors, grid: Floats, present: Flags, scale: Floats) -> Factors:
    """Alternate between scores and loadings, with less weight on outliers and noisy runs."""
    loadings, scores, say = vars(factors.projected(grid, present)).values()
    for _ in range(ROUNDS):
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
    for _ in range(ROUNDS - 1):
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
    count = design.shape[1]
    pairs = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    normal = (weight @ pairs).reshape(-1, count, count).astype(np.float64)
    normal += np.diag(1e-3 * np.diagonal(normal, axis1=1, axis2=2).mean(axis=0) + 1e-20)  # for rows with few points
    return np.linalg.solve(normal, ((weight * targets) @ design)[:, :, None])[:, :, 0].astype(np.float32)


def _principal(scaled: Floats) -> tuple[Floats, Floats, Floats]:
    """By subspace iteration, in linear time. A start that is fixed along the rows ignores the order of the series."""
    basis = np.random.default_rng(0).standard_normal((scaled.shape[1], MOST_FACTORS + 2), np.float32)
    for _ in range(ROUNDS + 1):
        basis = np.linalg.qr(scaled.T @ (scaled @ basis))[0]
    left, strength, right = np.linalg.svd(scaled @ basis, full_matrices=False)
    return left, strength**2, basis @ right.T


def _breadth(unit_vectors: Floats) -> Floats:
    """Over how many entries each column is spread."""
    breadth: Floats = 1 / (unit_vectors**4).sum(axis=0)
    return breadth


def _fair_say(loadings: Floats, say: Floats) -> Floats:
    """No series may decide much more of the scores than the others, or its own steps would pass for shared noise."""
    most = MOST_SAY * loadings.shape[1] / len(loadings)
    for _ in range(LONG_ROUNDS):
        leverage = (np.linalg.qr(loadings * np.sqrt(say)[:, None])[0] ** 2).sum(axis=1)
        say = say * (most / np.maximum(leverage, most))
    return say


def _scale_of(residuals: Floats, present: Flags, scale: Floats) -> Floats:
    sizes = np.minimum(np.abs(residuals), OUTLIER * scale[:, None])
    own = (np.pi / 2) ** 0.5 * sizes.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    floored: Floats = np.maximum(own, max(np.median(own) / 2, scale.min() / 10))
    return floored.astype(np.float32)
