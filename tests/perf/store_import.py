"""Import a data.js, and one with ten times its runs. Compare their time and memory, and account for every value.

python tests/perf/store_import.py path/to/data.js
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.project import open_project

PREFIX = "window.BENCHMARK_DATA = "
# A small process starts the import: on Linux a child's peak memory starts from its parent's.
MEASURE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def repeated(content, times):
    def copy(run, number):
        commit = run["commit"] | {"id": hashlib.sha1(f"{run['commit']['id']}{number}".encode()).hexdigest()}
        return run | {"commit": commit}

    suites = content["entries"].items()
    return {"entries": {name: [copy(run, n) for n in range(times) for run in runs] for name, runs in suites}}


def measure(content):
    in_file = sum(len(run["benches"]) for runs in content["entries"].values() for run in runs)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data.js").write_text(PREFIX + json.dumps(content, indent=2))
        Path(folder, "asv.conf.json").write_text("{}")
        command = [sys.executable, "-m", "mlperf_track", "import", "data.js", "--format", "json"]
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", MEASURE, *command], cwd=folder, capture_output=True, check=True)
        wall = time.perf_counter() - start
        size = Path(folder, "data.js").stat().st_size
        shown = sum(np.count_nonzero(lane.states) for lane in load_timeline(open_project(Path(folder))).lanes)
    cpu, peak = map(float, done.stderr.split()[-2:])
    report = json.loads(done.stdout)
    print(f"{size / 2**20:.0f} MB: {wall:.2f} s, {cpu:.2f} s of CPU, peak {peak:.0f} MB")
    print(f"  in the file {in_file:,}; read {report['values_read']:,}; shown {shown:,}; left out {report['left_out']}")
    assert in_file == report["values_read"] == shown + sum(report["left_out"].values())
    return np.array([wall, cpu, peak])


def main():
    content = json.loads(Path(sys.argv[1]).read_text().removeprefix(PREFIX))
    once = measure(content)
    wall, cpu, peak = measure(repeated(content, 10)) / once
    print(f"ten times the runs: time ×{wall:.1f}, CPU ×{cpu:.1f}, memory ×{peak:.1f}")


if __name__ == "__main__":
    main()
