"""Start a worker: `python launch.py REQUEST_FD REPLY_FD LIFELINE_FD [--fresh-peak]`."""

import fcntl
import gc
import importlib
import importlib.util
import os
import signal
import sys
from pathlib import Path

PACKAGE = "_mlperf_track_worker"


def die_with_tracker(lifeline: int) -> None:
    """Have the kernel signal our process group when the tracker's end of the pipe closes, even by SIGKILL."""
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def forget_inherited_peak() -> None:
    """Linux carries the tracker's peak memory through exec, but not through a fork."""
    child = os.fork()
    if child:
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status):
            os.kill(os.getpid(), os.WTERMSIG(status))
        os._exit(os.WEXITSTATUS(status))


def main() -> None:
    requests, replies, lifeline = map(int, sys.argv[1:4])
    die_with_tracker(lifeline)
    if "--fresh-peak" in sys.argv:
        forget_inherited_peak()
    # Loaded by path under a private name: the tracker isn't installed here, and must shadow nothing that is.
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location(PACKAGE, folder / "__init__.py")
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{PACKAGE}.server").serve(requests, replies)
    gc.freeze()  # the last search for cycles takes a second after a framework's import, and the tracker waits for it


if __name__ == "__main__":
    main()
