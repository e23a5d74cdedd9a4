"""Fork a process for each case from one that has done their imports."""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import mmap
import os
import signal
import sys
import threading
import warnings
from pathlib import Path
from typing import Callable, NoReturn

from . import devices

EXIT_SECONDS = 2.0  # for a case's exit handlers
_CASE_ENDED = 113  # the exit status of a forked process that has answered its last request
_HARMLESS_THREADS = ("jemalloc_bg_thd",)  # the allocator starts it again in the child
_TASKS = Path("/proc/self/task")

_worker_pid = os.getpid()
_returned = mmap.mmap(-1, 1)  # shared with all forks


def become_owner(lifeline: int) -> None:
    """Have the kernel signal this process group when the tracker's end of the pipe closes."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())


def end_if_forked(status: int = 0) -> None:
    """A process that the benchmark forked must never answer the tracker, or tear the case down."""
    if os.getpid() != _worker_pid:
        os._exit(status)


def check_process() -> None:
    """Between calls. A fork that gets here would go on calling the benchmark, and forking, beside the worker."""
    if os.getpid() != _worker_pid:
        _returned[0] = 1
        os._exit(1)
    if _returned[0]:
        _returned[0] = 0
        raise RuntimeError("a process that the benchmark forked returned from it: end that process with os._exit")


def obstacle() -> str:
    """Why a fork of this process wouldn't behave like a new one; empty if it would."""
    if not _TASKS.is_dir():
        return "this system doesn't list a process's threads"
    if devices.is_in_use():
        return "importing started a device"
    if names := [thread.name for thread in threading.enumerate() if thread is not threading.current_thread()]:
        return f"importing started the thread {names[0]}"
    if _has_children():
        return "importing started another process"
    if _other_threads():
        # A library that is ready for forks, such as OpenBLAS, ends its threads at one and starts them again on demand.
        if not (child := _fork()):
            os._exit(0)
        os.waitpid(child, 0)
    if names := _other_threads():
        return f"importing started {len(names)} native threads that don't survive a fork"
    return ""


def run_forked(serve_case: Callable[[], None], lifeline: int) -> None:
    """Returns when the case has ended. If its process dies, this one dies the same way, which tells the tracker."""
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    child = _fork()
    if not child:
        _be_the_case(serve_case, lifeline)
    status = os.waitpid(child, 0)[1]
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child, signal.SIGKILL)  # what the case left running would disturb the next one
    become_owner(lifeline)
    if not os.WIFEXITED(status) or os.WEXITSTATUS(status) != _CASE_ENDED:
        end_like(status)


def end_like(status: int) -> NoReturn:
    if os.WIFSIGNALED(status):
        with contextlib.suppress(OSError):  # SIGKILL has no handler to remove
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def forget_inherited_peak() -> None:
    """Linux carries the tracker's peak memory through exec, but not through a fork."""
    global _worker_pid
    if child := os.fork():
        end_like(os.waitpid(child, 0)[1])
    _worker_pid = os.getpid()


def _be_the_case(serve_case: Callable[[], None], lifeline: int) -> NoReturn:
    global _worker_pid, _returned
    _worker_pid, _returned = os.getpid(), mmap.mmap(-1, 1)
    status = 1
    try:
        os.setpgid(0, 0)
        become_owner(lifeline)
        atexit._clear()  # what the imports made must last for the next case
        serve_case()
        status = _CASE_ENDED
        _run_exit_handlers()
    except SystemExit as exit_request:
        status = exit_request.code if isinstance(exit_request.code, int) else 1
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        os._exit(status)


def _run_exit_handlers() -> None:
    deadline = threading.Timer(EXIT_SECONDS, os._exit, [_CASE_ENDED])
    deadline.start()
    atexit._run_exitfuncs()
    if "multiprocessing.util" in sys.modules:  # frees semaphores and shared memory, of this process only
        sys.modules["multiprocessing.util"]._exit_function()


def _fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of threads, which `obstacle` has looked at
        return os.fork()


def _other_threads() -> list[str]:
    names = []
    for task in _TASKS.iterdir():
        with contextlib.suppress(OSError):  # it has just ended
            if int(task.name) != os.getpid():
                names.append((task / "comm").read_text().strip())
    return [name for name in names if name not in _HARMLESS_THREADS]


def _has_children() -> bool:
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except ChildProcessError:
        return False
