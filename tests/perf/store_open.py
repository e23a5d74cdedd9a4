"""Open a stored history, cold and then warm, and account for every value.

    python tests/perf/store_open.py path/to/asv.conf.json

The values in the files are also counted with the standard JSON parser alone. Exits 1 if the counts differ.
"""

import argparse
import json
import math
import resource
import shutil
import sys
import time
from pathlib import Path

import numpy as np

from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.project import open_project
from mlperf_track.store.writer import SCRATCH


def count_independently(folder):
    total = 0
    for path in folder.glob("*/*-*.json"):
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        for row in content["results"].values():
            if content["version"] == 2:
                row = dict(zip(content["result_columns"], row, strict=False))
            total += math.prod(map(len, row.get("params") or ())) if isinstance(row, dict) else 1
    return total


def timed_load(config):
    wall, cpu = time.perf_counter(), time.process_time()
    timeline = load_timeline(open_project(config))
    return timeline, f"{time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    config = parser.parse_args().config
    folder = open_project(config).store.folder
    shutil.rmtree(folder / SCRATCH, ignore_errors=True)
    cold = timed_load(config)[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    timeline, warm = timed_load(config)
    print(f"cold {cold}, peak {peak:.0f} MB; warm {warm}")
    for lane in timeline.lanes:
        breaks = sum(len(series.breaks) for series in lane.series)
        print(f"  {lane.label}: {len(lane.commits)} commits, {len(lane.series)} series, {breaks} breaks")
    for warning in timeline.warnings:
        print(f"  warning: {warning}")
    shown = sum(np.count_nonzero(lane.states) for lane in timeline.lanes)
    in_files = count_independently(folder)
    print(f"in the files {in_files:,}; read {timeline.values_read:,}; shown {shown:,}; left out {timeline.left_out}")
    return 0 if in_files == timeline.values_read == shown + sum(timeline.left_out.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
