"""A live worker process, from the tracker's side."""

import contextlib
import errno
import json
import logging
import os
import re
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil

from mlperf_track.model.errors import MachineFault
from mlperf_track.model.failure_text import with_output

log = logging.getLogger(__name__)

LAUNCHER = Path(__file__).with_name("worker") / "launch.py"
POLL_SECONDS = 0.5  # a crashed worker's children can keep its pipe open, so silence needs a second look
EXIT_SECONDS = 2.0  # for exit handlers, which remove temporary files and shared memory
OUTPUT_TAIL_BYTES = 2000
_MISSING_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'(?=\n|$)")


class CaseSkipped(Exception):
    """The case doesn't apply to this commit or machine. The worker is still usable."""


class CaseFailed(Exception):
    """The worker reported an error, or died. The message's first line is the summary."""


class CaseTimedOut(CaseFailed):
    pass


def with_remedy(reason: str) -> str:
    """For a missing module, the option that installs it."""
    missing = _MISSING_MODULE.match(reason)
    if missing is None:
        return reason
    return f"{missing[0]}. If it is a dependency, add its package with --with {missing[1]}{reason[missing.end() :]}"


class WorkerProcess:
    """Runs in a process group of its own, which `stop` always ends."""

    def __init__(self, python: Path, env: Mapping[str, str], folder: Path, *, fresh_peak: bool = False) -> None:
        request_end, self._requests = os.pipe()
        self._replies, reply_end = os.pipe()
        lifeline_end, self._lifeline = os.pipe()
        ends = (request_end, reply_end, lifeline_end)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `stop`
        self._folder = folder
        self._output_start = 0  # of the present case
        self._output_logged = 0
        self.idle = True  # it has answered every request
        try:
            self._process = subprocess.Popen(
                [python, LAUNCHER, *map(str, ends), *(["--fresh-peak"] if fresh_peak else [])],
                env=env,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=ends,
                start_new_session=True,
            )
        finally:
            for end in ends:
                os.close(end)

    def send(self, method: str, **arguments: Any) -> None:
        self.idle = False
        line = json.dumps({"method": method, "arguments": arguments}) + "\n"
        # If the worker is gone, `receive` says how it ended.
        with contextlib.suppress(BrokenPipeError), open(self._requests, "w", closefd=False) as pipe:
            pipe.write(line)

    def receive(self, timeout: float) -> Any:
        reply = json.loads(self._read_line(timeout))
        self.idle = True
        self._log_output()
        if "machine" in reply:
            raise MachineFault(reply["machine"])
        if "skipped" in reply:
            raise CaseSkipped(reply["skipped"])
        if "error" in reply:
            raise CaseFailed(with_output(with_remedy(reply["error"]), self.output_tail()))
        return reply["result"]

    def forget_output(self) -> None:
        """What was printed so far belongs to another case."""
        self._output_start = self._output_size()

    def _read_line(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        line = b""
        with selectors.DefaultSelector() as selector:
            selector.register(self._replies, selectors.EVENT_READ)
            while not line.endswith(b"\n"):
                left = deadline - time.monotonic()
                if selector.select(min(left, POLL_SECONDS)):
                    if not (chunk := os.read(self._replies, 1 << 20)):
                        raise self._death()
                    line += chunk
                elif self._process.poll() is not None:
                    raise self._death()
                elif left <= 0:
                    raise CaseTimedOut(with_output(f"timed out after {timeout:g} s", self.output_tail()))
                else:
                    self._log_output()
        return line

    def _death(self) -> Exception:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
        code = self._process.returncode
        if code is None:
            how = "closed its connection"
        elif code >= 0:
            how = f"exited with status {code}"
        else:
            how = f"died of signal {-code} ({signal.strsignal(-code)})"
            how += ", perhaps out of memory" if -code == signal.SIGKILL else ""
        self._log_output()
        output = self.output_tail()
        if os.strerror(errno.ENOSPC) in output or not shutil.disk_usage(self._folder).free:
            return MachineFault(os.strerror(errno.ENOSPC))
        return CaseFailed(with_output(f"the process {how}", output))

    def output_tail(self) -> str:
        return self._read_output(max(self._output_start, self._output_size() - OUTPUT_TAIL_BYTES), self._output_size())

    def _log_output(self) -> None:
        if log.isEnabledFor(logging.DEBUG):
            start, self._output_logged = self._output_logged, self._output_size()
            if text := self._read_output(start, self._output_logged).rstrip():
                log.debug("%s", text)

    def _output_size(self) -> int:
        return os.fstat(self._output.fileno()).st_size

    def _read_output(self, start: int, end: int) -> str:
        return os.pread(self._output.fileno(), end - start, start).decode(errors="replace")

    def stop_with_descendants(self) -> None:
        """Also those that have left its group. They are looked for first, while they still are its descendants."""
        descendants = []
        with contextlib.suppress(psutil.Error):
            descendants = psutil.Process(self._process.pid).children(recursive=True)
        try:
            self.stop()
        finally:
            for process in descendants:
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def stop(self) -> None:
        os.close(self._requests)
        try:
            if self.idle:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(EXIT_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            os.close(self._replies)
            os.close(self._lifeline)
            self._output.close()
