"""A shell command, run once."""

from __future__ import annotations

import os
import resource
import select
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any, BinaryIO, Callable

from .. import devices, memory, orphans
from ..case import PreparedCase
from ..private_tree import PrivateTree
from .command_time import run_timed

POLL_SECONDS = 0.05
CHUNK_BYTES = 2**20  # all that a pipe can hold


def run_case(suite: dict[str, Any], case: dict[str, Any], serve: Callable[[PreparedCase], None]) -> None:
    orphans.adopt()
    with PrivateTree(suite["tree"]):
        serve(CommandCase(suite))


class CommandCase(PreparedCase):
    def __init__(self, suite: dict[str, Any]) -> None:
        self._suite = suite

    def run(self) -> dict[str, Any]:
        suite, has_ended = self._suite, threading.Event()
        hook = _install_exit_hook() if suite["memory"] else None
        # A pipe, since `> /dev/stderr` would empty a file.
        reading_end, writing_end = os.pipe()
        with Path(suite["output"]).open("wb", buffering=0) as output:
            copier = threading.Thread(target=_copy, args=(reading_end, output, has_ended), daemon=True)
            copier.start()
            status, seconds, free = run_timed(suite["command"], suite["start_in"], writing_end)
            has_ended.set()
            copier.join()
        if suite["names_device"] or devices.is_present():  # a driver waits by spinning, which looks like computing
            free = None
        host = memory.peak_host_bytes(resource.RUSAGE_CHILDREN)
        peaks = {"host": host, "device": _device_peak(hook)} if hook else {}
        return {"status": status, "seconds": seconds, "free": free, "peaks": peaks, "peak_bytes": host}


def _install_exit_hook() -> Path:
    """Only a process itself can ask its framework for the peak of device memory."""
    folder, here = Path(tempfile.mkdtemp()), Path(__file__)
    shutil.copyfile(here.with_name("command_exit.py"), folder / "sitecustomize.py")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))
    os.environ["MLPERF_TRACK_LAUNCHER"] = str(here.parent.with_name("launch.py"))
    return folder


def _device_peak(hook: Path) -> int | str:
    """That of the largest process, as for the host."""
    peak = max((int(file.stem) for file in hook.glob("*.peak")), default=0)
    return peak or "no Python process of the command reported a peak of device memory"


def _copy(pipe: int, output: BinaryIO, has_ended: threading.Event) -> None:
    """What the command left in the background may keep the pipe open, so its end isn't waited for."""
    is_last = False
    while not is_last:
        is_last = has_ended.is_set()
        if select.select([pipe], [], [], 0 if is_last else POLL_SECONDS)[0]:
            if not (chunk := os.read(pipe, CHUNK_BYTES)):
                return
            output.write(chunk)
