"""How often `compare --stored` calls noise a change, and how often it finds a real one.

    python tests/perf/store_unpaired.py NOISE.csv.gz...

Each file is a matrix of runs × benchmarks, holding the logarithms of real timings with their level removed.
"""

import math
import sys

import numpy as np

from mlperf_track.stats.run_noise import run_noise, suite_floor

LIMIT = math.log1p(0.05)
TRIALS = 30


def trial(noise, history, rng):
    """For two runs that follow the history: each benchmark's difference, and the least that would count."""
    start = rng.integers(len(noise) - history - 1)
    runs = noise[start : start + history + 2]
    columns = runs.T[np.isfinite(runs).all(axis=0)]
    noises = [run_noise(column[:-2], np.arange(history)) for column in columns]
    floor = suite_floor(noises, len(columns))
    margins = [max(LIMIT, floor, one.margin(len(columns))) for one in noises]
    return columns[:, -1] - columns[:, -2], np.array(margins)


def main():
    print(f"{'noise':<30}{'history':>8}{'false rows':>12}{'reports':>9}{'found 30%':>11}{'found 2x':>10}")
    for path in sys.argv[1:]:
        noise, rng = np.loadtxt(path, delimiter=","), np.random.default_rng(0)
        for history in (5, 20, min(100, len(noise) - 10)):
            trials = [trial(noise, history, rng) for _ in range(TRIALS)]
            differences, margins = (np.concatenate(part) for part in zip(*trials, strict=True))
            alarmed = sum((np.abs(difference) > margin).any() for difference, margin in trials)
            false, *found = (np.mean(np.abs(differences + math.log(size)) > margins) for size in (1, 1.3, 2))
            name = path.rpartition("/")[2]
            print(f"{name:<30}{history:>8}{false:>12.2%}{f'{alarmed}/{TRIALS}':>9}{found[0]:>11.0%}{found[1]:>10.0%}")


if __name__ == "__main__":
    main()
