"""Time a shell command, and tell its own time from the time that other programs took from it."""

from __future__ import annotations

import os
import re
import resource
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from ..stopwatch import is_at_most

BUSY_SHARE = 0.9  # a command that computes for less of its time may be waiting for work that is done elsewhere
_ASSIGNMENTS = re.compile(r"(\w+=[\w.,:/=+-]* +)*")
_ALSO_BUILT_IN = ("echo", "printf", "test", "kill", "pwd", "cd", "command")


def run_timed(command: str, folder: str, output: int) -> tuple[int, float, float | None]:
    """Its status, its seconds, and those on a free core if it computed on one thread. Closes `output`."""
    command, used_before = _in_place_of_the_shell(command), _cpu_of_children()
    start = time.perf_counter()
    process = subprocess.Popen(command, shell=True, cwd=folder, stdout=output, stderr=output)
    os.close(output)
    account = Path(f"/proc/{process.pid}/schedstat")
    if not account.exists():
        return process.wait(), time.perf_counter() - start, None
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # the account goes with the process
    seconds = time.perf_counter() - start
    running, kept_waiting = (int(nanoseconds) / 1e9 for nanoseconds in account.read_text().split()[:2])
    status, free = process.wait(), seconds - kept_waiting
    is_alone = is_at_most(_cpu_of_children() - used_before, running)
    return status, seconds, free if is_alone and running >= BUSY_SHARE * free else None


def _in_place_of_the_shell(command: str) -> str:
    """With `exec`, if it is one program with its arguments: only our own child's account can be read."""
    assignments = _ASSIGNMENTS.match(command)
    assert assignments is not None
    rest = command[assignments.end() :]
    try:
        words = list(shlex.shlex(rest, punctuation_chars=True))
    except ValueError:  # the shell says what is wrong
        return command
    if not words or "\n" in rest or any(word[0] in ";&|()" for word in words):
        return command
    is_program = "/" in words[0] or (words[0] not in _ALSO_BUILT_IN and shutil.which(words[0]))
    return f"{assignments[0]}exec {rest}" if is_program and "=" not in words[0] else command


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
