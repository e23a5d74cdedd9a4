"""A shell command, run once."""

from __future__ import annotations

import os
import resource
import select
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, BinaryIO, Callable

from .. import memory, orphans
from ..case import PreparedCase
from ..private_tree import PrivateTree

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
        """Wall time alone counts: nothing says whether the command waits for a device."""
        suite, has_ended = self._suite, threading.Event()
        hook = _install_exit_hook() if suite["memory"] else None
        # A pipe, since `> /dev/stderr` would empty a file.
        reading_end, writing_end = os.pipe()
        with Path(suite["output"]).open("wb", buffering=0) as output:
            copier = threading.Thread(target=_copy, args=(reading_end, output, has_ended), daemon=True)
            copier.start()
            start = time.perf_counter()
            process = subprocess.Popen(
                suite["command"], shell=True, cwd=suite["start_in"], stdout=writing_end, stderr=writing_end
            )
            os.close(writing_end)
            status = process.wait()
            seconds = time.perf_counter() - start
            has_ended.set()
            copier.join()
        return {"status": status, "seconds": seconds, "peaks": _peaks(hook) if hook else {}}


def _install_exit_hook() -> Path:
    """Only a process itself can ask its framework for the peak of device memory."""
    folder, here = Path(tempfile.mkdtemp()), Path(__file__)
    shutil.copyfile(here.with_name("command_exit.py"), folder / "sitecustomize.py")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))
    os.environ["MLPERF_TRACK_LAUNCHER"] = str(here.parent.with_name("launch.py"))
    return folder


def _peaks(hook: Path) -> dict[str, int | str]:
    """Each is that of the largest process."""
    device = max((int(file.stem) for file in hook.glob("*.peak")), default=0)
    host = memory.peak_host_bytes(resource.RUSAGE_CHILDREN)
    return {"host": host, "device": device or "no Python process of the command reported a peak of device memory"}


def _copy(pipe: int, output: BinaryIO, has_ended: threading.Event) -> None:
    """What the command left in the background may keep the pipe open, so its end isn't waited for."""
    is_last = False
    while not is_last:
        is_last = has_ended.is_set()
        if select.select([pipe], [], [], 0 if is_last else POLL_SECONDS)[0]:
            if not (chunk := os.read(pipe, CHUNK_BYTES)):
                return
            output.write(chunk)
