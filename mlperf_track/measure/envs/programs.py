"""Runs installers and builds, and tells a commit's failures from the machine's."""

import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from mlperf_track.history.command import child_environment, without_credentials
from mlperf_track.history.index_settings import index_settings
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.model.settings import Config

_DEFAULT_TIMEOUT = 600  # asv's
_LOG_CHARACTERS = 20_000
_SUMMARY_CHARACTERS = 300
# Leads a program's process group, and ends it when its pipe from us closes. TERM comes first, as only ninja
# itself can pass it on to its compilers, which are in groups of their own.
_GUARD = "trap '' TERM; read _; kill -TERM 0; sleep 1; kill -KILL 0"
_MACHINE_FAULT = re.compile(
    r"No space left on device|Disk quota exceeded|Cannot allocate memory|Killed signal terminated program"
    r"|error sending request|Failed to fetch|Request failed after|could not be queried|NewConnectionError"
    r"|Could not resolve host|Temporary failure in name resolution|Name or service not known|Network is unreachable"
    r"|Connection refused|Failed to connect to|unable to access '\w+://|CERTIFICATE_VERIFY_FAILED|network was disabled"
    r"|Network connectivity is disabled|command '[^']*(cc|\+\+|clang)' failed: No such file"
    r"|\[Errno (5|12|23|24|28|30|122)\]|os error (5|12|23|24|28|30|122)\)|ENOSPC|database or disk is full"
    r"|Read-only file system|Input/output error|Too many open files|Stale file handle|File size limit exceeded"
    r"|^MemoryError|[Oo]ut of memory|virtual memory exhausted|std::bad_alloc|fork: .*Resource temporarily unavailable"
    r"|^Killed$|SIGKILL|exit (code|status) (-9|137)\b|Connection (reset|timed out)|ReadTimeoutError|IncompleteRead"
    r"|HTTP (Error|status server error \()? ?(429|50[0234])|too many 50\d error|urlopen error"
    r"|No such file or directory: '([^']*/)?(g?cc|[gc]\+\+|clang(\+\+)?)'|Python\.h: No such file"
    r"|Unknown compiler\(s\)|No CMAKE_C(XX)?_COMPILER could be found|can't find Rust compiler"
)
_QUOTED_SOURCE = re.compile(r"\s*\d+ \|")  # as compilers show it
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGXFSZ)
_FULL_BELOW_BYTES = 16 * 2**20
_COMMIT_FAULT = re.compile(
    r"No solution found|Failed to build|Couldn't parse|Failed to parse|Unexpected '|The wheel is invalid|incompatible"
)


@dataclass(frozen=True)
class Outcome:
    code: int
    output: str  # stdout and stderr together
    timed_out: bool = False
    full_disk: Path | None = None  # there the program may have been unable even to say so

    @property
    def summary(self) -> str:
        """uv explains from its first error on; a build's cause is in its last."""
        lines = [line.strip() for line in self.output.splitlines() if line.strip()]
        errors = [line for line in lines if re.search(r"(?i)error\b", line)]
        explanation = re.search(r"(?:× |error: )(?:No solution|Failed to|Couldn't|Request).*", self.output, re.DOTALL)
        text = explanation[0] if explanation else (errors or lines or [f"exit code {self.code}"])[-1]
        return " ".join(re.sub(r"[×╰├─▶│]|^error: ", " ", text).split())[:_SUMMARY_CHARACTERS]

    def build_error(self, what: str) -> TrackError:
        """For a step that runs the commit's code: its fault, unless the machine's shows."""
        log = self.output[-_LOG_CHARACTERS:]
        if self.full_disk:
            return TrackError(f"{what}: No space left on the disk of {self.full_disk}")
        said = [line.strip() for line in log.splitlines() if not _QUOTED_SOURCE.match(line)]
        if fault := next(filter(_MACHINE_FAULT.search, reversed(said)), None):
            return TrackError(f"{what}: {Outcome(self.code, fault).summary}")
        if self.timed_out:
            return BuildError(f"{what}: it took longer than install_timeout", log)
        if -self.code in _FROM_OUTSIDE or self.code == 128 + signal.SIGKILL:  # a shell's way to say it
            return TrackError(f"{what}: it was killed, perhaps for lack of memory")
        return BuildError(f"{what}: {self.summary}", log)

    def installer_error(self, what: str) -> TrackError:
        """For a step of uv's own: the machine's fault, unless the commit's shows."""
        return self.build_error(what) if _COMMIT_FAULT.search(self.output) else TrackError(f"{what}: {self.summary}")


def install_timeout(config: Config) -> float:
    return float(config.asv.get("install_timeout") or _DEFAULT_TIMEOUT)


def run_program(
    command: Sequence[str | Path],
    folder: Path,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    descriptors: Sequence[int] = (),
) -> Outcome:
    """Neither the program nor its children outlive the call, even if this process is killed."""
    guard = subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0)
    with tempfile.TemporaryFile() as log, guard:
        try:
            child = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=guard.pid,
                pass_fds=descriptors,
            )
        except OSError as error:
            guard.kill()
            raise TrackError(f"cannot run {shlex.join(map(str, command[:1]))} in {folder}: {error.strerror}") from None
        try:
            waiter = threading.Thread(target=child.wait, daemon=True)  # `wait(timeout)` polls, and so ends late
            waiter.start()
            waiter.join(timeout)
            timed_out = child.returncode is None
        finally:
            if child.returncode is None:
                guard.communicate()
            else:
                os.killpg(guard.pid, signal.SIGKILL)
            child.wait()
        log.seek(0)
        output = without_credentials(log.read().decode(errors="replace"))
        return Outcome(child.returncode, output, timed_out, _full_disk(folder) if child.returncode else None)


def _full_disk(folder: Path) -> Path | None:
    places = filter(Path.exists, (folder, Path(tempfile.gettempdir())))
    return next((place for place in places if shutil.disk_usage(place).free < _FULL_BELOW_BYTES), None)


def run_uv(arguments: Sequence[str | Path], folder: Path, variables: Mapping[str, str] | None = None) -> Outcome:
    """`folder` is where uv looks for its settings."""
    env = {**clean_environment(), **(variables or {}), "UV_PYTHON_DOWNLOADS": "never"}
    return run_program([find_uv_bin(), "--color=never", "--no-progress", *arguments], folder, env)


def run_installer(
    arguments: Sequence[str | Path], lines: Sequence[str], folder: Path, variables: Mapping[str, str]
) -> Outcome:
    """`uv pip ARGUMENTS FILE`, for a requirements file of `lines`, on the indexes that the user has set."""
    settings = index_settings(folder, [*lines, *map(str, arguments)], {**os.environ, **variables})
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".txt") as file:
        file.write("\n".join([*settings.options, *lines]))
        file.flush()
        return run_uv(["pip", *arguments, file.name], folder, {**variables, **settings.variables})


@functools.cache
def shared_cache() -> Path:
    """For what all projects share. It lies beside the packages that it comes from, and is cleaned with them."""
    done = run_uv(["cache", "dir"], Path.cwd())
    if done.code:
        raise TrackError(f"uv has no cache: {done.summary}")
    return Path(done.output.splitlines()[-1]).resolve() / "mlperf-track"


def clean_environment() -> dict[str, str]:
    """Ours, without what would let another Python's packages in."""
    leaks = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
    return {name: value for name, value in child_environment().items() if name not in leaks} | {
        "GIT_TERMINAL_PROMPT": "0"
    }
