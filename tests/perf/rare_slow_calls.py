"""Verdicts on code whose calls are now and then slow: python -m tests.perf.rare_slow_calls"""

import argparse
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import mlperf_track
from tests.perf import trials

SOURCE = """\
import itertools, random

calls = itertools.count(1)


def work():
    is_rare = {is_rare}
    for _ in range(int({loops} * ({rare} if is_rare else {usual}))):
        pass
"""
REGULAR, IRREGULAR = "next(calls) % 10 == 0", "random.random() < 0.1"


def source(usual=1, rare=1, is_rare=REGULAR):
    return SOURCE.format(is_rare=is_rare, loops=trials.LOOPS, usual=usual, rare=rare)


SETS = {
    "tenth": ("every 10th call 4 times as slow", source(), source(rare=4)),
    "half": ("9 calls of 10 do half, the 10th 20 times", source(), source(0.5, 20)),
    "unchanged": ("unchanged, every 10th call 4 times as slow", source(rare=4), source(rare=4)),
    "unchanged-20": ("unchanged, the 10th call does 20 times", source(0.5, 20), source(0.5, 20)),
    "irregular": ("unchanged, a random 10th 4 times as slow", source(1, 4, IRREGULAR), source(1, 4, IRREGULAR)),
}


def verdicts(folder, base, head, count):
    project, found = trials.project(folder, [base, head]), Counter()
    for _ in range(count):
        shutil.rmtree(project.folder / "results", ignore_errors=True)
        started = time.monotonic()
        (result,) = mlperf_track.compare(*project.hashes, config=project.config, measure_all=True)
        assert result.rounds
        found[result.verdict] += 1
        trials.note(f"{result.verdict} ×{result.speedup:.3f}, {result.calls} calls, {time.monotonic() - started:.0f} s")
    return found


def searches(folder, base, head):
    project = trials.project(folder, [base] * 5 + [head] * 3)
    for command, key in ((["bisect", "main~7..main"], "culprits"), (["walk", "--no-explain"], "changes")):
        shutil.rmtree(project.folder / "results", ignore_errors=True)
        named = [(each["commit"], each["kind"]) for each in project.json(*command, "--measure-all")[key]]
        print(f"  {command[0]}: {'right' if named == [(project.hashes[5], 'regression')] else named}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        for name in args.sets:
            title, base, head = SETS[name]
            trials.tally(title, verdicts(Path(root, name), base, head, args.trials))
            if base != head:
                searches(Path(root, f"{name}-search"), base, head)


if __name__ == "__main__":
    main()
