"""How often `bisect` names the right one of 64 commits: python -m tests.perf.bisect_accuracy"""

import argparse
import random
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.perf import trials

COMMITS = 64
STEP = 1.15


def ours(project):
    report = project.json("bisect", f"{project.hashes[0]}..main", "--measure-all")
    return [culprit["commit"][:8] for culprit in report["culprits"]], report["verdict"]


def asv_find(project, env):
    output = project.command("asv", "find", "main", "suite.time_work", code=None, env=env).stdout
    return re.findall(r"Greatest regression found: (\w{8})", output), "error"


def outcome(named, otherwise, truth):
    if not named:
        return otherwise
    return "right commit" if named == truth else "wrong commit"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--flat", type=int, default=10, help="trials with no step")
    parser.add_argument("--asv", type=int, default=5, help="how many of each set `asv find` gets too")
    args = parser.parse_args()
    rng = random.Random(0)
    for name, count in (("15% step", args.trials), ("flat", args.flat)):
        outcomes, peer = Counter(), Counter()
        for trial in range(count):
            culprit = COMMITS + 1 if name == "flat" else rng.randint(1, COMMITS)
            with tempfile.TemporaryDirectory() as root:
                revisions = [trials.working(STEP if number >= culprit else 1) for number in range(COMMITS + 1)]
                project = trials.project(Path(root), revisions)
                truth = [commit[:8] for commit in project.hashes[culprit : culprit + 1]]
                started = time.monotonic()
                outcomes[result := outcome(*ours(project), truth)] += 1
                trials.note(f"{name}: {result} in {time.monotonic() - started:.0f} s")
                if trial < args.asv:
                    peer[outcome(*asv_find(*trials.asv_project(Path(root), revisions)), truth)] += 1
        trials.tally(f"{name}, mlperf-track", outcomes)
        trials.tally(f"{name}, asv find", peer)


if __name__ == "__main__":
    main()
