"""What a build and a switch of commits cost for a small pure-Python library.

Run: python -m tests.perf.switch_commits
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from mlperf_track.measure.environments import environments
from mlperf_track.project import open_project
from tests import toy

COMMITS = 11


def report(label, environment, hashes):
    wall, cpu = [], []
    for commit_hash in hashes:
        started, used = time.perf_counter(), sum(os.times()[:4])
        with environment.install(commit_hash):
            wall.append(time.perf_counter() - started)
            cpu.append(sum(os.times()[:4]) - used)
    print(f"{label}: median {statistics.median(wall):.3f} s ({statistics.median(cpu):.2f} s of CPU) of {len(wall)}")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        project = toy.project(Path(scratch), [""] * COMMITS)
        [environment] = environments(open_project(project.config))
        report("first commit, with the environments", environment, project.hashes[:1])
        report("build and install", environment, project.hashes[1:])
        report("switch to a built commit", environment, project.hashes[:-1])
        report("already installed", environment, project.hashes[-2:-1] * 10)


if __name__ == "__main__":
    main()
