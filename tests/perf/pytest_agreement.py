"""Our node ids and values beside stock pytest-benchmark's, in a library's clone.

    python tests/perf/pytest_agreement.py CLONE PATH [-b REGEX] [--cases N] [--turns N] [--with REQUIREMENT]...

Both run in the same environment, and take turns on each case, because a machine's pace changes within seconds.
"""

import argparse
import contextlib
import json
import os
import random
import statistics
import subprocess

from mlperf_track.measure.environments import environments
from mlperf_track.measure.sampling import measure
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import select, suite_options
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.suite_choice import SuiteChoice
from mlperf_track.project import open_project

# It has stock pytest list its benchmarks, and then run each one that it is asked for.
PLUGIN = """
import json, sys

def pytest_runtestloop(session):
    items = {item.nodeid: item for item in session.items if "benchmark" in item.fixturenames}
    results = session.config._benchmarksession.benchmarks
    print("\\nANSWER", json.dumps(list(items)), flush=True)
    for line in sys.stdin:
        session.config.hook.pytest_runtest_protocol(item=items[line.strip()], nextitem=None)
        print("\\nANSWER", json.dumps(results[0]["median"] if results and results[0] else None), flush=True)
        results.clear()
    return True
"""


@contextlib.contextmanager
def stock_pytest(side, path):
    """In the clone. Unlike `python -m pytest`, the program doesn't put the clone's library on the path."""
    folder = side.scratch.new_folder()
    (folder / "on_request.py").write_text(PLUGIN)
    options = "-qs", "-p", "on_request", "-p", "no:cacheprovider", "--benchmark-max-time=0.3"
    command = [side.installation.python.with_name("pytest"), path, *options]
    env = {**side.env, "PYTHONPATH": str(folder)}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process
        process.communicate()


def answer(stock):
    return next(json.loads(line.removeprefix("ANSWER")) for line in stock.stdout if line.startswith("ANSWER"))


def turn(side, stock, target, ours_first):
    ours = measure(side, target).value if ours_first else None
    print(target.case.label, file=stock.stdin, flush=True)
    theirs = answer(stock)
    return ours if ours_first else measure(side, target).value, theirs


def median_ratio(side, stock, target, turns):
    pairs = [turn(side, stock, target, number % 2) for number in range(turns)]
    if not all(ours and theirs for ours, theirs in pairs):
        print(f"not measured by both, {pairs[0]}: {target.case.label}")
        return None
    ratios = [ours / theirs for ours, theirs in pairs]
    ratio, microseconds = statistics.median(ratios), statistics.median(theirs for _, theirs in pairs) * 1e6
    spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"{ratio:.2f} {spread} of {microseconds:10.2f} µs  {target.case.label}", flush=True)
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone")
    parser.add_argument("path")
    parser.add_argument("-b", "--bench", default="")
    parser.add_argument("--cases", type=int, default=25, help="drawn from those selected, with a fixed seed")
    parser.add_argument("--turns", type=int, default=3, help="for each case; the median ratio counts")
    parser.add_argument("--with", dest="packages", action="append", default=[])
    options = parser.parse_args()
    os.chdir(options.clone)
    choice = SuiteChoice(pytest=[options.path], with_packages=[*options.packages, "pytest-benchmark"])
    project = open_project(suite=choice)
    suite, head = suite_options(project), project.repository.resolve("HEAD").hash
    with (
        environments(project)[0].install(head) as installation,
        Side(installation, suite) as side,
        stock_pytest(side, options.path) as stock,
    ):
        listing, collected = side.discover(), set(answer(stock))
        listed = {benchmark.name for benchmark in listing.benchmarks}
        print(f"{len(listed)} listed, {len(collected)} collected by pytest; in only one: {sorted(listed ^ collected)}")
        for module, reason in listing.broken.items():
            print(f"{module} doesn't import: {reason.splitlines()[0]}")
        selected = select(listing.benchmarks, Selection((options.bench,)), suite.size)
        drawn = random.Random(0).sample(selected, min(options.cases, len(selected)))
        measured = (median_ratio(side, stock, target, options.turns) for target in selected if target in drawn)
        ratios = list(filter(None, measured))
    beyond = sum(abs(ratio - 1) > 0.3 for ratio in ratios)
    print(f"median ratio {statistics.median(ratios):.3f} over {len(ratios)} cases, {beyond} beyond 30%")
    print(f"load {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
