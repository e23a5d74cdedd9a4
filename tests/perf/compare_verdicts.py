"""How often `compare` is right on a CPU-bound benchmark: python -m tests.perf.compare_verdicts"""

import argparse
import contextlib
import tempfile
import time
from collections import Counter
from pathlib import Path

import mlperf_track
from tests.perf import trials


def ours(project, head):
    (result,) = mlperf_track.compare(project.hashes[0], head, config=project.config, measure_all=True)
    return result.verdict


def asv_continuous(project, head, env):
    output = project.command(
        "asv", "continuous", "--factor", "1.05", project.hashes[0], head, code=None, env=env
    ).stdout
    phrases = {"PERFORMANCE DECREASED": "slower", "PERFORMANCE INCREASED": "faster", "NOT SIGNIFICANTLY": "same"}
    return next((verdict for phrase, verdict in phrases.items() if phrase in output), "error")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unchanged", type=int, default=100, help="trials under each condition")
    parser.add_argument("--slower", type=int, default=20, help="trials with 10%% more work, under each condition")
    parser.add_argument("--asv", type=int, default=10, help="how many of each set `asv continuous` gets too")
    parser.add_argument("--conditions", nargs="+", choices=["plain", "loaded"], default=["plain", "loaded"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        revisions = [trials.working(1), trials.working(1), trials.working(1.1)]
        project = trials.project(Path(root), revisions)
        theirs, env = trials.asv_project(Path(root), revisions)
        sets = [("10% more work", project.hashes[2], args.slower), ("unchanged", project.hashes[1], args.unchanged)]
        for condition in args.conditions:
            with trials.competing_load() if condition == "loaded" else contextlib.nullcontext():
                for name, head, count in sets:
                    verdicts, peer = Counter(), Counter()
                    for trial in range(count):
                        started = time.monotonic()
                        verdicts[verdict := ours(project, head)] += 1
                        trials.note(f"{condition}, {name}: {verdict} in {time.monotonic() - started:.1f} s")
                        if trial < args.asv:
                            peer[asv_continuous(theirs, head, env)] += 1
                    trials.tally(f"{condition}, {name}, mlperf-track", verdicts)
                    trials.tally(f"{condition}, {name}, asv continuous", peer)


if __name__ == "__main__":
    main()
