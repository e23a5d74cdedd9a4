"""Synthetic histories with known steps, in the kinds of noise that real machines make."""

import numpy as np

from mlperf_track.stats.detector import detect


def series(*levels, noise=0.01, seed=0):
    """One column from (value, length) pairs."""
    values = np.concatenate([np.full(length, float(value)) for value, length in levels])
    return (values * np.exp(np.random.default_rng(seed).normal(0, noise, len(values))))[:, None]


def rows_of(values, threshold=0.05, breaks=()):
    return [step.row for step in detect(values, threshold, breaks).steps]


def quiet(rng, shape):
    return rng.normal(size=shape) * rng.uniform(0.005, 0.03, shape[1])


def heavy_tails(rng, shape):
    spikes = (rng.random(shape) < 0.03) * rng.exponential(0.3, shape)
    return rng.standard_t(3, shape) * rng.uniform(0.005, 0.02, shape[1]) + spikes


def wandering(rng, shape):
    noise = rng.normal(size=shape)
    for row in range(1, shape[0]):
        noise[row] = 0.7 * noise[row - 1] + 0.71 * noise[row]
    return noise * rng.uniform(0.005, 0.025, shape[1])


def two_modes(rng, shape):
    """A fifth of the series flip between two speeds."""
    gap = (rng.random(shape[1]) < 0.2) * rng.uniform(0.1, 0.5, shape[1])
    return quiet(rng, shape) / 2 + gap * (rng.random(shape) < rng.uniform(0.1, 0.5, shape[1]))


def fleet(rng, shape):
    """Three kinds of runner, each slow for different benchmarks, and often the same kind twice in a row."""
    runner = rng.integers(3, size=shape[0])
    for row in np.flatnonzero(rng.random(shape[0]) < 0.3):
        runner[row] = runner[row - 1]
    slowness = np.array([[0], [0.2], [0.45]]) * rng.uniform(0.5, 1.5, (3, shape[1]))
    return slowness[runner] + quiet(rng, shape) * (1 + runner[:, None]) / 2


NOISES = (quiet, heavy_tails, wandering, two_modes, fleet)


def planted(noise, seed, shape=(200, 40), culprits=6):
    """Values, and their true steps as (series, row, rises). Culprits may be next to each other."""
    rng = np.random.default_rng(seed)
    logs, steps = noise(rng, shape) + rng.uniform(-10, 0, shape[1]), set()
    for row in rng.choice(np.arange(10, shape[0] - 10), culprits, replace=False).tolist():
        for column in rng.choice(shape[1], rng.integers(1, 6), replace=False).tolist():
            if all(other != column or abs(at - row) >= 10 for other, at, _ in steps):
                size = rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(0.08), np.log(0.7)))
                logs[row:, column] += size
                steps.add((column, row, bool(size > 0)))
    return np.exp(logs), steps


def found_in(values):
    return {(step.series, step.row, step.after > step.before) for step in detect(values, 0.05).steps}


def matches(found, truth):
    """The true steps that were found within two rows."""
    return {
        (column, row, rises)
        for column, row, rises in truth
        if any((column, row + off, rises) in found for off in range(-2, 3))
    }
