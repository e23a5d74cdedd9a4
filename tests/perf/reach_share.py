"""The share of commit-and-case pairs in a range that need measuring, and what finding that out costs.

Run: python -m tests.perf.reach_share RANGE [--config FILE] [--repo PATH] [-b REGEX] [--size SIZE]
"""

import argparse
import os
import time
from collections import Counter
from pathlib import Path

from mlperf_track.measure.progress import Budget
from mlperf_track.measure.session import Options, open_sessions
from mlperf_track.measure.suite import select
from mlperf_track.model.benchmarks import Selection
from mlperf_track.project import open_project
from mlperf_track.search.bisect import commits_between


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("range")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--repo")
    parser.add_argument("--size")
    parser.add_argument("-b", "--bench", action="append", default=[])
    arguments = parser.parse_args()
    project = open_project(arguments.config, repo=arguments.repo)
    commits = commits_between(project.repository, arguments.range)
    with open_sessions(project, Options(arguments.size)) as [session]:
        selection = Selection(tuple(arguments.bench), "cpu")
        targets = select(session.discovery.at(commits[-1]), selection, session.local.suite.size)
        started, used, pairs = time.monotonic(), sum(os.times()[:4]), 0
        for commit, reached in zip(commits[1:], session.reach.along(commits, targets, Budget()), strict=True):
            pairs += len(reached.cases)
            reasons = "; ".join(f"{count}: {why}" for why, count in Counter(reached.cases.values()).most_common(3))
            print(f"{commit.hash[:10]} {len(reached.cases):3} {reasons}", flush=True)
    total = len(targets) * (len(commits) - 1)
    print(f"{pairs} of {total} pairs ({pairs / total:.1%}): {len(commits) - 1} commits, {len(targets)} cases")
    print(f"{time.monotonic() - started:.0f} s, {sum(os.times()[:4]) - used:.0f} s of CPU, with any builds")


if __name__ == "__main__":
    main()
