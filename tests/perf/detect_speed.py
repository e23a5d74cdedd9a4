"""Detection's speed against asv's `detect_steps`, and how its time and memory grow.

OMP_NUM_THREADS=1 python -m tests.perf.detect_speed
"""

import time
import tracemalloc

from asv.step_detect import detect_steps

from mlperf_track.stats.detector import detect
from tests.stats.histories import fleet, heavy_tails, planted

BASE = (300, 100)
GROWTH_LIMIT, SPEED_TARGET = 12, 10


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def cost(values):
    """CPU seconds, and peak megabytes."""
    tracemalloc.start()
    detect(values, 0.05)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return seconds(lambda: detect(values, 0.05), 5), peak


def meets_targets(noise):
    values = planted(noise, 0, BASE, culprits=14)[0]
    base_time, base_memory = cost(values)
    theirs = seconds(lambda: [detect_steps(column) for column in values.T.tolist()], 1)
    print(
        f"{noise.__name__}, {BASE[0]} commits × {BASE[1]} series: {base_time * 1000:.0f} ms and {base_memory:.1f} MB;"
    )
    print(f"  asv takes {theirs * 1000:.0f} ms, {theirs / base_time:.0f} times as long")
    growths = []
    for name, shape in (("commits", (10 * BASE[0], BASE[1])), ("series", (BASE[0], 10 * BASE[1]))):
        took, memory = cost(planted(noise, 0, shape, culprits=140)[0])
        growths += [took / base_time, memory / base_memory]
        print(f"  ten times the {name}: {growths[-2]:.1f} times the time, {growths[-1]:.1f} times the memory")
    return theirs / base_time >= SPEED_TARGET and max(growths) <= GROWTH_LIMIT


if __name__ == "__main__":
    results = [meets_targets(noise) for noise in (heavy_tails, fleet)]
    raise SystemExit(not all(results))
