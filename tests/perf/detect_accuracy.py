"""Detection's accuracy on planted steps: in synthetic noise, or in the noise of any stored history.

python -m tests.perf.detect_accuracy [HISTORY...] [--config asv.conf.json] [--series 50] [--seeds 20]

A HISTORY is an asv results folder, or a file that `import` reads. Each of its lanes is scored on its timings and rates.
A step counts as found within two commits. `exact` is the share of those found at their very commit.
`alarmed` counts the histories with nothing planted that got any report.
"""

import argparse
import json
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.model.units import SECONDS, Direction, direction_of
from mlperf_track.project import open_project
from mlperf_track.store.importers.importing import import_files
from tests.stats.histories import NOISES, found_in, matches, planted

COMMITS = 300
CULPRITS = 14
FEWEST_SERIES = 10
FEWEST_RUNS = 30
FILLED = 0.9  # the share of the runs that a series needs a value in
HALF_WINDOW = 15
SPELL = 3  # successive runs that are drawn together


class Score(NamedTuple):
    f1: float
    exact: float
    alarmed: int
    seeds: int

    def __str__(self):
        return f"F1 {self.f1:.3f}  exact {self.exact:.3f}  alarmed {self.alarmed:2} of {self.seeds}"


def lanes_in(history):
    with tempfile.TemporaryDirectory() as folder:
        results = history.absolute() if history.is_dir() else Path(folder, "results")
        if not history.is_dir():
            import_files(results, [history])
        config = Path(folder, "asv.conf.json")
        config.write_text(json.dumps({"version": 1, "project": "noise", "results_dir": str(results)}))
        return load_timeline(open_project(config)).lanes


def timing_logs(lane):
    """Counts and sizes are left out: they hardly vary, and would flatter the score."""
    units = [series.unit for series in lane.series]
    values = lane.values[:, [unit == SECONDS or direction_of(unit) is Direction.HIGHER_IS_BETTER for unit in units]]
    return fullest_block(np.log(np.where(values > 0, values, np.nan)))


def fullest_block(logs):
    """Suites grow, so the runs from some row on may hold more whole series than all the runs do."""
    logs = logs[np.isfinite(logs).any(axis=1)]
    runs_left = np.arange(len(logs), 0, -1)
    is_filled = np.cumsum(np.isfinite(logs)[::-1], axis=0)[::-1] > FILLED * runs_left[:, None]
    is_filled &= np.isfinite(logs)  # or the block would start with rows that are all but empty
    widths = is_filled.sum(axis=1)
    cells = widths * runs_left * (widths >= FEWEST_SERIES) * (runs_left >= FEWEST_RUNS)
    return logs[cells.argmax() :, is_filled[cells.argmax()]] if cells.any() else None


def noise_of(logs):
    """Draws whole runs of the logs, less their running median."""

    def draw(rng, shape):
        chosen = logs[:, rng.choice(logs.shape[1], shape[1], replace=False)]
        padded = np.pad(chosen, ((HALF_WINDOW, HALF_WINDOW), (0, 0)), constant_values=np.nan)
        with warnings.catch_warnings(action="ignore"):  # a window may be empty
            noise = chosen - np.nanmedian(sliding_window_view(padded, 2 * HALF_WINDOW + 1, axis=0), axis=2)
        starts = np.concatenate([rng.permutation(len(noise) // SPELL) for _ in range(shape[0] // len(noise) + 2)])
        return noise[(SPELL * starts[:, None] + np.arange(SPELL)).ravel()[: shape[0]]]

    return draw


def score(noise, width, seeds):
    hits = exact = reported = wanted = alarmed = 0
    for seed in seeds:
        values, truth = planted(noise, [seed, 0], (COMMITS, width), CULPRITS)
        found = found_in(values)
        hits += len(matches(found, truth))
        exact += len(found & truth)
        reported += len(found)
        wanted += len(truth)
        unchanged, _ = planted(noise, [seed, 1], (COMMITS, width), culprits=0)
        alarmed += bool(found_in(unchanged))
    return Score(2 * hits / (reported + wanted), exact / max(hits, 1), alarmed, len(seeds))


def noises_in(lanes, most_series):
    """Each lane's name, noise and number of series."""
    for lane in lanes:
        logs = timing_logs(lane)
        if logs is None:
            print(f"Not scored, as it lacks {FEWEST_RUNS} runs of {FEWEST_SERIES} timings: {lane.label}")
            continue
        runs, width = logs.shape
        yield f"{lane.label} ({runs} runs of {width} series)", noise_of(logs), min(width, most_series)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("histories", nargs="*", type=Path, metavar="HISTORY")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--series", type=int, default=50, help="the most series in a planted history")
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    noises = [(noise.__name__, noise, args.series) for noise in NOISES]
    if args.config or args.histories:
        lanes = load_timeline(open_project(args.config)).lanes if args.config else []
        lanes += [lane for history in args.histories for lane in lanes_in(history)]
        noises = noises_in(lanes, args.series)
    scores = []
    for name, noise, width in noises:
        scores.append(score(noise, width, range(args.seeds)))
        print(f"{scores[-1]}  {name}", flush=True)
    if not scores:
        raise SystemExit("No lane could be scored")
    f1, exact, alarmed, seeds = zip(*scores, strict=True)
    print(f"{Score(np.mean(f1), np.mean(exact), sum(alarmed), sum(seeds))}  in all")


if __name__ == "__main__":
    main()
