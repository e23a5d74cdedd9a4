"""What the scripts that try compare, bisect and walk on noisy timings share."""

import contextlib
import multiprocessing
import os
import random
import sys
import time

from tests import toy

LOOPS = 60_000  # a few milliseconds of pure Python


def working(factor):
    return toy.spinning(work=LOOPS * factor)


def with_asv_machine(project):
    """The environment in which stock asv finds a machine file, without touching the user's."""
    env = {"HOME": str(project.folder), "PIP_CACHE_DIR": str(project.folder / "pip-cache")}
    project.command("asv", "machine", "--yes", env=env)
    return env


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
