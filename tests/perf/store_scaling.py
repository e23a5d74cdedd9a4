"""How the time to store a run grows with its cases. Results come at once, or with --pace, at a benchmark's pace.

python -m tests.perf.store_scaling [--cases 500 5000] [--pace SECONDS]
"""

import argparse
import tempfile
import time
from pathlib import Path

from mlperf_track.measure.jobs import Measured
from mlperf_track.measure.measurer import Measurer
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.suite import select
from mlperf_track.model.benchmarks import Benchmark, Commit, Measurement, Selection, State, Testbed
from mlperf_track.store.results import ResultStore
from tests.stored import commit_hash, entry

TESTBED = Testbed({"machine": "box"}, "env", "3.11")
SHAPES = {
    "one benchmark each": lambda count: [entry(f"suite.time_{number}") for number in range(count)],
    "parameters of one": lambda count: [
        entry("suite.time_a", params=[list(map(str, range(count)))], param_names=["n"])
    ],
}


class Executor:
    testbeds = (TESTBED,)

    def __init__(self, pace):
        self.pace = pace
        self.waited = 0.0

    def run(self, jobs):
        samples = tuple(1 + number / 100 for number in range(10))
        for job in jobs:
            for target in job.targets:
                start = time.perf_counter()
                time.sleep(self.pace)
                self.waited += time.perf_counter() - start
                yield Measured(TESTBED, job.commit, target, Measurement(target.case, State.MEASURED, 1.0, samples, 1))


def seconds_to_store(entries, pace):
    """Without the time that the cases themselves take."""
    targets, commit = select(list(map(Benchmark, entries)), Selection(), "quick"), Commit(commit_hash(0), 0)
    with tempfile.TemporaryDirectory() as folder:
        executor = Executor(pace)
        measurer = Measurer(ResultStore(Path(folder)), executor)
        start = time.perf_counter()
        measurer.measure({commit: targets}, Budget())
        seconds = time.perf_counter() - start - executor.waited
        assert len(measurer.stored(commit, targets)) == len(targets)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs=2, default=[500, 5000])
    parser.add_argument("--pace", type=float, default=0.0)
    arguments = parser.parse_args()
    seconds_to_store([entry("suite.time_a")], 0)  # pays for the imports
    for name, shape in SHAPES.items():
        few, many = (seconds_to_store(shape(count), arguments.pace) for count in arguments.cases)
        print(f"{name}: {few:.2f} s for {arguments.cases[0]}, {many:.2f} s for {arguments.cases[1]}: ×{many / few:.1f}")


if __name__ == "__main__":
    main()
