"""Walk one history with 1 worker, with 4, and with 4 of which one is killed: python -m tests.perf.cluster_walk

The benchmark sleeps, so that a few cores can stand in for four machines. Every walk starts from nothing.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from tests import dask_cluster, toy

SUITE = """\
import functools
import time

import toy

# As loading a model would, once a process: asv_runner repeats setup before every call.
load = functools.cache(lambda: time.sleep({setup}))


class Work:
    rounds, repeat, number, warmup_time = 1, 3, 1, 0

    def setup(self):
        load()

    def time_work(self):
        toy.work()
"""
COMMITS = 16
STEPS = (3, 7, 10, 14)  # each makes the work slower by half


def walk(root, workers, setup, kill_after=None):
    seconds = [0.04 * 1.5 ** sum(number >= step for step in STEPS) for number in range(COMMITS)]
    project = toy.project(root, [toy.sleeping(work=value) for value in seconds], SUITE.format(setup=setup))
    with dask_cluster.running(root / "cluster") as cluster:
        for number in range(workers):
            cluster.add_worker(f"worker{number}")
        command = [toy.BIN / "mlperf-track", "walk", "--scheduler", cluster.wait().address, "--format", "json"]
        command.append("--measure-all")  # else there is too little to spread
        started = time.monotonic()
        with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE) as client:
            if kill_after is not None:
                time.sleep(kill_after)
                assert client.poll() is None, "the walk ended before the kill"
                cluster.kill("worker0")
            output, _ = client.communicate()
        elapsed = time.monotonic() - started
    assert client.returncode == 0
    changes = sorted((project.hashes.index(c["commit"]), c["kind"], c["status"]) for c in json.loads(output)["changes"])
    results = len(list(project.folder.glob("results/*/*-*.json")))
    return elapsed, changes, results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setup", type=float, default=12, help="seconds that each process sleeps before it measures")
    setup = parser.parse_args().setup
    with tempfile.TemporaryDirectory() as scratch:
        runs = {"1 worker": walk(Path(scratch, "one"), 1, setup), "4 workers": walk(Path(scratch, "four"), 4, setup)}
        runs["4 workers, one killed"] = walk(Path(scratch, "killed"), 4, setup, kill_after=runs["4 workers"][0] / 2)
    expected = [(step, "regression", "confirmed") for step in STEPS]
    for name, (elapsed, changes, results) in runs.items():
        found = f"the {len(STEPS)} planted changes" if changes == expected else f"WRONG CHANGES {changes}"
        print(f"{name}: {elapsed:.0f} s, ×{runs['1 worker'][0] / elapsed:.2f}, {found}, {results} of {COMMITS} results")
    raise SystemExit(any((changes, results) != (expected, COMMITS) for _, changes, results in runs.values()))


if __name__ == "__main__":
    main()
