"""Time `publish` on a stored history: cold, after one new result, and with --asv, beside stock `asv publish`.

    python tests/perf/publish_speed.py path/to/asv.conf.json [--asv]

It works on a copy of the results. The config's repository must be a local one, and the time of each run includes
starting Python and detection.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.project import open_project
from mlperf_track.store.writer import SCRATCH

BIN = Path(sys.executable).parent


@dataclass
class Run:
    wall: float
    cpu: float
    peak_mb: float
    site_mb: float

    def __str__(self):
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU), peak {self.peak_mb:.0f} MB, site {self.site_mb:.1f} MB"


def publish(folder, program, *options):
    site = folder / program
    started = time.perf_counter()
    process = subprocess.Popen([BIN / program, "publish", "-o", site, *options], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{program} publish failed")
    size = sum(path.stat().st_size for path in site.rglob("*") if path.is_file())
    return Run(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, size / 1e6)


def copy_project(config, folder):
    shutil.copytree(config.results_dir, folder / "results", ignore=shutil.ignore_patterns(SCRATCH))
    settings = {**config.asv, "repo": config.repo, "results_dir": "results", "plugins": []}
    (folder / "asv.conf.json").write_text(json.dumps(settings))


def newest_result(folder):
    """The last file of the lane that was extended most recently, which is where the next result would go."""
    lane = load_timeline(open_project(folder / "asv.conf.json")).lanes[0]
    paths = (folder / "results" / machine / f"{lane.commits[-1].hash[:8]}-{env}.json" for machine, env in lane.testbeds)
    return next(filter(Path.exists, paths))


def cold_then_one_more(folder, newest):
    for cached in (folder / "results" / SCRATCH, folder / "mlperf-track"):
        shutil.rmtree(cached, ignore_errors=True)
    held_back = newest.rename(folder / "held-back")
    cold = publish(folder, "mlperf-track")
    held_back.rename(newest)
    return cold, publish(folder, "mlperf-track")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("--asv", action="store_true", help="also run stock asv, which takes minutes on a large history")
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copy_project(open_project(arguments.config).config, folder)
        # Linux counts the parent's memory in a child's peak, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            newest = pool.submit(newest_result, folder).result()
        rounds = []
        for _ in range(arguments.repeat):
            rounds.append(cold_then_one_more(folder, newest))
            print("cold {}\n  after one new result {}".format(*rounds[-1]), flush=True)
        cold, again = (statistics.median(run.wall for run in runs) for runs in zip(*rounds, strict=True))
        print(f"medians: cold {cold:.2f} s; after one new result {again:.2f} s, which is {again / cold:.0%} of it")
        if arguments.asv:
            stock = publish(folder, "asv", "--no-pull")
            print(f"asv {stock}: {stock.wall / cold:.1f} times as long")


if __name__ == "__main__":
    main()
