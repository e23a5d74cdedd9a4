"""Run the suite's CPU cases through asv_runner and print a line for each: the figures in the workload tables.

    python tests/perf/suite_figures.py REGEX [--cpu-time] [--fresh]

MLPERF_TRACK_SIZE defaults to full here. Cases share a process where they allow it.
"""

import argparse
import itertools
import math
import multiprocessing
import os
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name, update_sys_path

SUITE = str(Path(__file__).parents[2] / "benchmarks")


def measure(name, index, cpu_time, report_peak):
    from asv_runner.benchmarks._maxrss import get_maxrss

    overrides = {"timer": time.process_time} if cpu_time else {}
    benchmark = get_benchmark_from_name(SUITE, f"{name}-{index}", overrides)
    try:
        if benchmark.do_setup():
            return "skipped"
        result = benchmark.do_run()
    finally:
        benchmark.do_teardown()
    if benchmark.type != "time":
        return f"{result:.4g} {benchmark.unit}"
    seconds = statistics.median(result["samples"])
    ops = benchmark.ops[index] if isinstance(benchmark.ops, list) else benchmark.ops
    digits = max(0, 2 - math.floor(math.log10(ops / seconds)))
    line = f"{ops / seconds:.{digits}f} ops/s\t{seconds * 1000:.1f} ms a call\t{len(result['samples'])} samples"
    return f"{line}\tpeak {get_maxrss() / 1e9:.2f} GB" if report_peak else line


def in_fresh_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("regex", help="matched against name(params)")
    parser.add_argument("--cpu-time", action="store_true", help="count this process's CPU time, for a busy machine")
    parser.add_argument("--fresh", action="store_true", help="a process for each case, and report its peak memory")
    options = parser.parse_args()
    os.environ.setdefault("MLPERF_TRACK_SIZE", "full")
    update_sys_path(SUITE)
    failed = False
    for benchmark in list(disc_benchmarks(SUITE)):  # torch.compile adds to the modules that it iterates over
        for index, params in enumerate(itertools.product(*benchmark.params)):
            case = f"{benchmark.name}({', '.join(params)})"
            if params[0] != "'cpu'" or not benchmark.smallest_size[index] or not re.search(options.regex, case):
                continue
            run = measure if benchmark.shares_process and not options.fresh else in_fresh_process
            try:
                outcome = run(benchmark.name, index, options.cpu_time, options.fresh)
            except Exception as error:
                outcome, failed = f"failed: {error!r}"[:400], True
            print(case, outcome, sep="\t", flush=True)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
