"""Start a worker: `python launch.py REQUEST_FD REPLY_FD LIFELINE_FD [--fresh-peak]`."""

import fcntl
import gc
import importlib
import importlib.util
import os
import signal
import sys
from pathlib import Path
from typing import Any

PACKAGE = "_mlperf_track_worker"


def load(module: str) -> Any:
    """By path, under a private name: the tracker isn't installed here, and must shadow nothing that is."""
    if PACKAGE not in sys.modules:
        folder = Path(__file__).resolve().parent
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
        spec = importlib.util.spec_from_file_location(PACKAGE, folder / "__init__.py")
        assert spec is not None
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{PACKAGE}.{module}")


def die_with_tracker(lifeline: int) -> None:
    """Even if that ends by SIGKILL."""
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    load("forking").become_owner(lifeline)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def main() -> None:
    requests, replies, lifeline = map(int, sys.argv[1:4])
    die_with_tracker(lifeline)
    if "--fresh-peak" in sys.argv:
        load("forking").forget_inherited_peak()
    load("server").serve(requests, replies, lifeline)
    gc.freeze()  # the last search for cycles takes a second after a framework's import, and the tracker waits for it


if __name__ == "__main__":
    main()
