"""What the scripts that try compare, bisect and walk on noisy timings share."""

import contextlib
import multiprocessing
import os
import random
import sys
import time

from tests import toy

LOOPS = 60_000  # a few milliseconds of pure Python

# asv's default builds each commit three times over. This is the quickest set-up that we know for it.
QUICK_BUILDS = {
    "matrix": {"req": {"flit_core": ""}},
    "build_command": ["python -m flit_core.wheel --outdir {build_cache_dir}"],
    "install_command": ["in-dir={env_dir} python -m pip install --no-index --no-deps --force-reinstall {wheel_file}"],
    "uninstall_command": [],
}


def project(root, revisions):
    """For mlperf-track, with the default build."""
    return toy.project(root / "ours", revisions)


def asv_project(root, revisions, builds=QUICK_BUILDS):
    """The same commits for stock asv, and the environment in which it finds a machine file."""
    peer = toy.project(root / "asv", revisions, **builds)
    env = {"HOME": str(peer.folder)}
    peer.command("asv", "machine", "--yes", env=env)
    return peer, env


def working(factor):
    return toy.spinning(work=LOOPS * factor)


def _burst():
    while True:
        end = time.monotonic() + random.uniform(0.02, 1)
        while time.monotonic() < end:
            pass
        time.sleep(random.uniform(0.02, 1))


@contextlib.contextmanager
def competing_load():
    """One process per core, each busy half of the time in random bursts: harder than a steady load."""
    processes = [multiprocessing.Process(target=_burst, daemon=True) for _ in range(os.cpu_count())]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()


def tally(title, counts):
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    print(f"{title}: {outcomes} (load average {os.getloadavg()[1]:.1f})", flush=True)


def note(text):
    print(text, file=sys.stderr, flush=True)
