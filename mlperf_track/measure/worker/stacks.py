"""Sample whole call stacks of the timed call, with pyinstrument's sampler."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import sys
import time
from collections import defaultdict
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Callable

from .case import Call
from .garbage import no_collection
from .profiling import identity

MAX_DEPTH = 60  # deeper calls count towards their caller at this depth
_PACKAGE = "pyinstrument"
_WORKER = str(Path(__file__).parent)


def sample_stacks(
    fresh_call: Callable[[], Call], clock: Call, sampler: str, interval: float, seconds: float, cpu_time: bool
) -> list[dict[str, Any]]:
    """Each stack's functions, callers first, and its time. `sampler` is the folder of the tracker's pyinstrument."""
    set_sampler = _load_sampler(Path(sampler))
    samples = _Samples(time.thread_time if cpu_time else time.perf_counter)
    deadline = time.perf_counter() + seconds
    # It stays on between calls, or a call that is shorter than the interval would never be sampled.
    with no_collection():
        set_sampler(samples.take, interval)
        try:
            _timed(fresh_call(), clock)
            while time.perf_counter() < deadline:
                _timed(fresh_call(), clock)
        finally:
            set_sampler(None)
    return [{"functions": _functions(stack), "seconds": total} for stack, total in samples.seconds.items()]


def _timed(call: Call, clock: Call) -> Any:
    """Only what runs under this frame counts. The caller frees the output."""
    output = call()
    clock()
    return output


class _Samples:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.seconds: dict[tuple[Any, ...], float] = defaultdict(float)
        self._clock = clock
        self._last = clock()

    def take(self, frame: FrameType | None, event: str, argument: Any) -> None:
        """The time since the last sample belongs to what was running until this event."""
        elapsed = self._clock() - self._last
        stack: list[Any] = []
        if event == "call" and frame is not None:
            frame = frame.f_back
        elif event in ("c_return", "c_exception"):
            stack.append(getattr(argument, "__qualname__", "<built-in>"))
        while frame is not None and frame.f_code is not _timed.__code__:
            stack.append((frame.f_code, frame.f_code.co_filename))  # code objects of different files can be equal
            frame = frame.f_back
        if frame is not None:
            self.seconds[tuple(reversed(stack[-MAX_DEPTH:]))] += elapsed
        self._last = self._clock()


def _functions(stack: tuple[str | tuple[CodeType, str], ...]) -> list[tuple[str, str, str, int]]:
    """Each one's name, its file from the import root on, the file's path, and its line."""
    functions = []
    for entry in stack:
        if isinstance(entry, str):
            functions.append((entry, "", "", 0))
            continue
        code, path = entry
        known = identity(code, path)
        if not known["inner"] and not path.startswith(_WORKER):
            functions.append((known["name"], known["file"], str(Path(path).absolute()), code.co_firstlineno))
    return functions


def _load_sampler(folder: Path) -> Callable[..., None]:
    """Nothing is installed in the measured environment, and a pyinstrument of its own stays as it is."""
    own = _take_modules()
    spec = importlib.machinery.ModuleSpec(_PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    try:
        # The compiled sampler fits only the tracker's version of Python. The other one is slower.
        compiled = f"{_PACKAGE}.low_level.stat_profile"
        module = importlib.import_module(compiled if importlib.util.find_spec(compiled) else f"{compiled}_python")
    finally:
        _take_modules()
        sys.modules.update(own)
    return module.setstatprofile  # type: ignore[no-any-return]


def _take_modules() -> dict[str, Any]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == _PACKAGE}
