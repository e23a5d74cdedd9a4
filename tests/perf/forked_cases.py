"""What forking saves: python -m tests.perf.forked_cases OTHER_RELEASE/bin/mlperf-track [--torch VERSION]"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from tests import toy
from tests.perf import trials

SLOW_IMPORT = "import time\n\ntime.sleep(1)\n\n\n" + toy.spinning(work=trials.LOOPS)
WITH_TORCH = (
    "import torch\n\nx = torch.ones(64, 64)\n\n\ndef work():\n    for _ in range(100):\n        x.add(x).sum()\n"
)
SUITE = "import toy\n\n\ndef time_work(number):\n    toy.work()\n\n\ntime_work.params = list(range(8))\n"


def timed(project, program, *options):
    project.command(program, "compare", "main~1", "main", "-b", r"\(0\)", *options)  # installs both sides
    start = time.monotonic()
    done = project.command(program, "compare", "main~1", "main", "--no-explain", "--format", "json", *options)
    seconds, results = time.monotonic() - start, json.loads(done.stdout)["results"]
    value = statistics.median(result["before"] for result in results)
    print(f"{program}: {seconds:.1f} s, {value * 1000:.3f} ms a call, {[result['verdict'] for result in results]}")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the program of a release that starts a process for each case")
    parser.add_argument("--torch", metavar="VERSION", help="import this torch, in place of sleeping for a second")
    args = parser.parse_args()
    source, matrix = (WITH_TORCH, {"req": {"torch": args.torch}}) if args.torch else (SLOW_IMPORT, {})
    with tempfile.TemporaryDirectory() as root:
        theirs, ours = (toy.project(Path(root, name), [source] * 2, SUITE, matrix=matrix) for name in "ab")
        before, after = timed(theirs, args.other), timed(ours, "mlperf-track", "--measure-all")
    print(f"×{before / after:.2f}")


if __name__ == "__main__":
    main()
