"""`walk` against `asv run ALL`, on 200 commits with three culprits: python -m tests.perf.walk_speed"""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path

from tests.perf import trials

COMMITS = 200
CULPRITS = {47: 1.3, 108: 1 / 1.3, 163: 1.2}  # the second undoes the first


def history():
    factor = 1
    for number in range(COMMITS):
        factor *= CULPRITS.get(number, 1)
        yield trials.working(factor)


def walk(root):
    project = trials.project(root, list(history()))
    started = time.monotonic()
    done = project.track("walk", "--no-explain")
    seconds = time.monotonic() - started
    changes = project.json("detect")["changes"]
    found = sorted((project.hashes.index(change["commit"]), change["status"]) for change in changes)
    # Commits that were only compared have no row in the results, so count them from the progress lines.
    lines = re.findall(r"measured (\w{8})|Comparing (\w{8}) with (\w{8})", done.stderr)
    used = {commit for line in lines for commit in line if commit}
    print(f"walk: {found} (planted: {list(CULPRITS)}) from {len(used)} commits in {seconds:.0f} s", flush=True)
    return seconds


def asv_run_all(root, builds):
    project, env = trials.asv_project(root, list(history()), builds)
    started, used = time.monotonic(), sum(os.times()[:4])
    project.command("asv", "run", "ALL", env=env)
    results = len(list(project.folder.glob("results/*/*-*.json")))
    assert results == COMMITS, f"asv stored {results} results"
    return time.monotonic() - started, sum(os.times()[:4]) - used


def main():
    peers = {"same": {}, "tuned": trials.QUICK_BUILDS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--asv", nargs="*", choices=list(peers), default=list(peers), help="its config: walk's, or with quicker builds"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        seconds = walk(Path(root))
        for name in args.asv:
            wall, cpu = asv_run_all(Path(root, name), peers[name])
            print(f"asv run ALL, {name} config: {wall:.0f} s ({cpu:.0f} s of CPU), {wall / seconds:.1f} times as long")


if __name__ == "__main__":
    main()
