"""Our node ids and values beside stock pytest-benchmark's, in a library's clone.

    python tests/perf/pytest_agreement.py CLONE PATH [-b REGEX] [--cases N] [--turns N] [--with REQUIREMENT]...

Both run in the same environment, and take turns on each test file, so that both see the same machine.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from mlperf_track.measure.environments import environments
from mlperf_track.measure.sampling import measure
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import select, suite_options
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.suite_choice import SuiteChoice
from mlperf_track.project import open_project

LISTING_PLUGIN = """
def pytest_collection_finish(session):
    for item in session.items:
        if "benchmark" in item.fixturenames:
            print("NODE", item.nodeid)
"""


def stock_pytest(side, folder, *arguments):
    """In the clone. Unlike `python -m pytest`, the program doesn't put the clone's library on the path."""
    program = side.installation.python.with_name("pytest")
    command = [program, "-q", "-p", "no:cacheprovider", "--continue-on-collection-errors", *arguments]
    return subprocess.run(command, env={**side.env, "PYTHONPATH": folder}, capture_output=True, text=True).stdout


def stock_ids(side, path):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "listing_plugin.py").write_text(LISTING_PLUGIN)
        output = stock_pytest(side, folder, path, "--collect-only", "-p", "listing_plugin")
    return {line.removeprefix("NODE ") for line in output.splitlines() if line.startswith("NODE ")}


def stock_values(side, targets):
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "saved.json")
        names = (target.case.label for target in targets)
        stock_pytest(side, folder, *names, f"--benchmark-json={saved}", "--benchmark-max-time=0.3")
        return {
            each["fullname"]: each["stats"]["median"]
            for each in json.loads(saved.read_text() or "{}").get("benchmarks", ())
        }


def our_values(side, targets):
    measured = [measure(side, target) for target in targets]
    side.end_process()
    return {each.case.label: each.value for each in measured if each.value}


def report(targets, ours, stock):
    ratios = []
    for name in (target.case.label for target in targets):
        if name in ours and name in stock:
            our, their = min(ours[name]), min(stock[name])
            ratios.append(our / their)
            print(f"{our / their:5.2f} {our * 1e6:12.2f} µs {their * 1e6:12.2f} µs  {name}")
        else:
            print(
                f"measured by {'us alone' if name in ours else 'stock alone' if name in stock else 'neither'}: {name}"
            )
    beyond = sum(abs(ratio - 1) > 0.3 for ratio in ratios)
    print(f"median ratio {statistics.median(ratios):.3f} over {len(ratios)} cases, {beyond} beyond 30%")
    print(f"load {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone")
    parser.add_argument("path")
    parser.add_argument("-b", "--bench", default="")
    parser.add_argument("--cases", type=int, default=25, help="drawn from those selected, with a fixed seed")
    parser.add_argument("--turns", type=int, default=2, help="each tool's best median counts")
    parser.add_argument("--with", dest="packages", action="append", default=[])
    options = parser.parse_args()
    os.chdir(options.clone)
    choice = SuiteChoice(pytest=[options.path], with_packages=[*options.packages, "pytest-benchmark"])
    project = open_project(suite=choice)
    suite, head = suite_options(project), project.repository.resolve("HEAD").hash
    with environments(project)[0].install(head) as installation, Side(installation, suite) as side:
        listing, collected = side.discover(), stock_ids(side, options.path)
        listed = {benchmark.name for benchmark in listing.benchmarks}
        print(f"{len(listed)} listed, {len(collected)} collected by pytest; in only one: {sorted(listed ^ collected)}")
        print(f"files that don't import: {sorted(listing.broken)}", flush=True)
        selected = select(listing.benchmarks, Selection((options.bench,)), suite.size)
        drawn = random.Random(0).sample(selected, min(options.cases, len(selected)))
        targets = [target for target in selected if target in drawn]
        ours, stock = defaultdict(list), defaultdict(list)
        for module in [*dict.fromkeys(target.benchmark.entry["module"] for target in targets)] * options.turns:
            of_module = [target for target in targets if target.benchmark.entry["module"] == module]
            for values, run in random.sample([(ours, our_values), (stock, stock_values)], 2):
                for name, value in run(side, of_module).items():
                    values[name].append(value)
        report(targets, ours, stock)


if __name__ == "__main__":
    main()
