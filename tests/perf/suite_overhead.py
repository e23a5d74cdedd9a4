"""What the harness adds to a timing, against the suite's shortest timed calls.

python tests/perf/suite_overhead.py [--cpu-time]
"""

import argparse
import os
import statistics
import sys
import time
import timeit
from pathlib import Path

from asv_runner.benchmarks.time import TimeBenchmark

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.decoding import Load
from benchmarks.harness import Torch, Workload
from benchmarks.torchrl_envs import StepMdp

PAIRS = 300


class Empty(Workload):
    framework = Torch

    def time_nothing(self, device):
        pass


def through_asv(workload, name, params):
    """Gives a function that takes one sample as asv_runner does: teardown, setup, then the timed call."""
    method = getattr(workload, name)
    benchmark = TimeBenchmark(name, method, [method, workload])
    benchmark._current_params = params
    benchmark.do_setup()
    return lambda: benchmark._get_timer(*params).timeit(1)


def report_empty_call():
    sample = through_asv(Empty(), "time_nothing", ("cpu",))
    timed = statistics.median(sample() for _ in range(PAIRS))
    untimed = statistics.median(timeit.repeat(sample, number=1, repeat=PAIRS))
    print(f"an empty method is timed at {timed * 1e6:.1f} µs; untimed work takes {untimed * 1e6:.0f} µs a sample")


def report_against_bare_call(workload, name, params, clock):
    """This also catches what setup does to the CPU's caches."""
    workload.timer = lambda: (workload.backend.synchronise(), clock())[1]
    sample = through_asv(workload, name, params)
    bare = timeit.Timer(lambda: getattr(workload, name)(*params), timer=clock)
    pairs = [(sample(), bare.timeit(1)) for _ in range(PAIRS)]
    seconds = statistics.median(without for _, without in pairs)
    overhead = statistics.median(within / without for within, without in pairs) - 1
    print(f"{name}{params}: {seconds * 1000:.2f} ms bare, {overhead:+.1%} through the harness")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="count this process's CPU time, for a busy machine")
    clock = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    os.environ["MLPERF_TRACK_SIZE"] = "full"
    report_empty_call()
    report_against_bare_call(Load(), "time_draw_batch", ("cpu",), clock)
    report_against_bare_call(StepMdp(), "time_step_mdp", ("cpu", True, True, True, False, False), clock)


if __name__ == "__main__":
    main()
