"""Detection's accuracy on planted steps: in synthetic noise, or in the noise of any stored history.

python -m tests.perf.detect_accuracy [--config asv.conf.json] [--seeds 20]

A step counts as found within two commits. `exact` is the share of those found at their very commit.
`alarmed` counts the histories with nothing planted that got any report.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.project import open_project
from tests.stats.histories import NOISES, found_in, matches, planted

SHAPE = (300, 50)
CULPRITS = 14
HALF_WINDOW = 15
SPELL = 3  # successive runs that are drawn together


def noise_of(lane):
    """Draws whole runs of a lane's logs, less their running median."""
    logs = np.log(np.where(lane.values > 0, lane.values, np.nan))
    logs = logs[np.isfinite(logs).any(axis=1)]
    logs = logs[:, np.isfinite(logs).mean(axis=0) > 0.9] if len(logs) else logs
    if len(logs) < 2 * HALF_WINDOW or logs.shape[1] < SHAPE[1]:
        return None

    def draw(rng, shape):
        chosen = logs[:, rng.choice(logs.shape[1], shape[1], replace=False)]
        padded = np.pad(chosen, ((HALF_WINDOW, HALF_WINDOW), (0, 0)), constant_values=np.nan)
        with warnings.catch_warnings(action="ignore"):  # a window may be empty
            noise = chosen - np.nanmedian(sliding_window_view(padded, 2 * HALF_WINDOW + 1, axis=0), axis=2)
        starts = np.concatenate([rng.permutation(len(noise) // SPELL) for _ in range(shape[0] // len(noise) + 2)])
        return noise[(SPELL * starts[:, None] + np.arange(SPELL)).ravel()[: shape[0]]]

    return draw


def score(name, noise, seeds):
    hits = exact = reported = wanted = alarmed = 0
    for seed in range(seeds):
        values, truth = planted(noise, [seed, 0], SHAPE, CULPRITS)
        found = found_in(values)
        hits, exact = hits + len(matches(found, truth)), exact + len(found & truth)
        reported, wanted = reported + len(found), wanted + len(truth)
        alarmed += bool(found_in(planted(noise, [seed, 1], SHAPE, culprits=0)[0]))
    f1 = 2 * hits / (reported + wanted)
    print(f"F1 {f1:.3f}  exact {exact / max(hits, 1):.3f}  alarmed {alarmed:2} of {seeds}  {name}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    noises = {noise.__name__: noise for noise in NOISES}
    if args.config:
        noises = {lane.label: noise_of(lane) for lane in load_timeline(open_project(args.config)).lanes}
    for name, noise in noises.items():
        if noise is not None:
            score(name, noise, args.seeds)


if __name__ == "__main__":
    main()
