"""Tell each series' own steps from what the runs did to all the series.

A step that is left in the values leaks through the runs' scores into every other series.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlperf_track.stats import factors as shared
from mlperf_track.stats.factors import Factors
from mlperf_track.stats.levels import Levels
from mlperf_track.stats.noise import weights
from mlperf_track.stats.sections import Flags, Floats, Ints, Sections

OWN_STEP = 7  # noise floors: a smaller step may be an error of the factors
CROWD = 1 / 2  # of a run's series: if more of them step, the others may be the ones that did
SPELL_CROWD = 0.3  # of a run's series: if fewer follow a spell of the machine, the others outweigh them
SPELL_ROWS = 5  # the steps that one spell causes are placed within this many rows
SURVIVING = 0.3  # of a step: less than this is left of a spell once the shared part is gone
WINDOW = 9  # points on each side of a step
ITERATIONS = 5  # of conjugate gradients
RIDGE = 0.01  # where every series steps, nothing else tells the levels from the scores


def stepping_share(sections: Sections, levels: Levels) -> Floats:
    """By row: the share of its series that step there or close by."""
    stepping = np.bincount(sections.rows[levels.starts[1:][levels.is_step]], minlength=sections.height)
    nearby = np.convolve(stepping, np.ones(SPELL_ROWS), "same")
    share: Floats = nearby / np.maximum(sections.measured.sum(axis=0), 1)
    return share


def without_spells(sections: Sections, levels: Levels, unshared: Floats) -> Levels:
    """Drop the steps that many series take together, and that `unshared`, the logs less all they share, don't show."""
    rows = sections.rows[levels.starts[1:]]
    suspects = np.flatnonzero(levels.is_step & (stepping_share(sections, levels) > SPELL_CROWD)[rows])

    offsets, first = np.arange(WINDOW), levels.starts[suspects + 1, None]
    before = np.median(unshared[first - 1 - offsets % levels.sizes[suspects, None]], axis=1)
    after = np.median(unshared[first + offsets % levels.sizes[suspects + 1, None]], axis=1)
    sizes = np.diff(levels.mean)[suspects]
    return levels.joined(suspects[(after - before) * sizes <= SURVIVING * sizes**2])


def refit_with_scores(sections: Sections, levels: Levels, logs: Floats, factors: Factors, floor: float) -> Levels:
    """Least squares for the levels and the runs' scores at once: the series that don't step pin down those that do."""
    residuals = logs - levels.fitted()
    weight = _weights(sections, sections.to_grid(residuals), factors, floor)
    point_weight = weight[sections.measured]
    normal = shared.normal_matrices(factors.loadings, weight.T, RIDGE)
    inverse = np.linalg.inv(normal).astype(np.float32)

    def pull_on_levels(by_point: Floats) -> Floats:
        """Of what the best scores leave over."""
        pull_on_scores = factors.loadings.T @ (sections.to_grid(by_point) * weight)
        scores = np.einsum("rij,jr->ir", inverse, pull_on_scores)
        left_over = by_point - (factors.loadings @ scores)[sections.measured]
        return levels.total(point_weight * left_over)

    shifts = _solve(
        lambda by_level: pull_on_levels(np.repeat(by_level, levels.sizes)),
        pull_on_levels(residuals),
        levels.total(point_weight),
    )
    return replace(levels, mean=levels.mean + shifts)


def own_steps(sections: Sections, levels: Levels, factors: Factors, floor: Floats) -> Floats:
    """By point. Where most series step, the part along the factors is left to them, and to their stricter test."""
    right = np.flatnonzero(levels.is_step) + 1
    sizes, section = levels.mean[right] - levels.mean[right - 1], levels.section[right]
    series, rows = sections.series[section], sections.rows[levels.starts[right]]
    in_crowd = _is_crowded(sections, rows)[rows]
    if in_crowd.any():
        crowded, column = np.unique(rows[in_crowd], return_inverse=True)
        jumps = np.zeros((sections.measured.shape[0], sections.height + 1), np.float32)
        jumps[series, rows] = sizes
        jumps = jumps[:, crowded - 1] + jumps[:, crowded] + jumps[:, crowded + 1]  # a faint step may be a row off
        along = shared.shared_part(factors.loadings, jumps, sections.measured[:, crowded], 2 * floor.min())
        sizes[in_crowd] -= along[series[in_crowd], column]
    moves = np.zeros(len(levels.mean))
    moves[right] = np.where(np.abs(sizes) > OWN_STEP * floor[section], sizes, 0)
    total = np.cumsum(moves)
    first_of_section = np.searchsorted(levels.section, levels.section)
    return replace(levels, mean=total - total[first_of_section]).fitted()


def crowded_rows(sections: Sections, own: Floats) -> tuple[int, ...]:
    """Where most series take a step of their own."""
    step_rows = sections.rows[sections.differences(own) != 0]
    return tuple(np.flatnonzero(_is_crowded(sections, step_rows)).tolist())


def _is_crowded(sections: Sections, step_rows: Ints) -> Flags:
    crowded: Flags = np.bincount(step_rows, minlength=sections.height) > CROWD * sections.measured.sum(axis=0)
    return crowded


def _weights(sections: Sections, residuals: Floats, factors: Factors, floor: float) -> Floats:
    """Series × rows: outliers and noisy runs count little."""
    present = sections.measured
    scores = factors.projected(residuals, present).scores
    own = (residuals - factors.loadings @ scores) * present
    scale = shared.MEAN_SIZE_TO_SCALE * np.abs(own).sum(axis=1) / present.sum(axis=1) + floor
    scaled = own / scale[:, None].astype(np.float32)
    weight = weights(scaled) * present * factors.say[:, None] * shared.run_trust(scaled, present) ** 2
    return weight.astype(np.float32)


def _solve(times_matrix: Callable[[Floats], Floats], target: Floats, diagonal: Floats) -> Floats:
    """A few steps of conjugate gradients. Importing SciPy's would take longer than a whole detection."""
    tiny = np.float32(1e-20)
    solution, remainder = np.zeros_like(target), target
    direction = remainder / (diagonal + tiny)
    error = remainder @ direction
    for _ in range(ITERATIONS):
        effect = times_matrix(direction)
        length = error / (np.abs(direction @ effect) + tiny)
        solution = solution + length * direction
        remainder = remainder - length * effect
        descent = remainder / (diagonal + tiny)
        last_error, error = error, remainder @ descent
        direction = descent + error / (last_error + tiny) * direction
    return solution
