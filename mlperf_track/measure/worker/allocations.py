"""Where the memory was allocated that a call holds at its peak, as far as tracemalloc sees it."""

from __future__ import annotations

import ast
import functools
import sys
import tracemalloc
from pathlib import Path
from typing import Any, Collection

from .case import Call
from .profiling import relative_path

FRAMES = 12  # enough to get from NumPy's helpers back to their caller
GROWTH = 1.1  # a snapshot takes long, so the next one waits for this much more
LEAST_BYTES = 2**16
_WORKER = str(Path(__file__).parent)


def trace_allocations(call: Call, modules: Collection[str]) -> list[dict[str, Any]]:
    """Bytes by function. A line in one of `modules` stands for all that it had other packages allocate."""
    watcher = _PeakWatcher()
    tracemalloc.start(FRAMES)
    sys.setprofile(watcher.look)
    try:
        result = call()
        watcher.look()
    finally:
        sys.setprofile(None)
        tracemalloc.stop()
    del result
    by_line: dict[tuple[str, int], int] = {}
    for group in watcher.snapshot.statistics("traceback") if watcher.snapshot else ():
        frames = [frame for frame in reversed(group.traceback) if not frame.filename.startswith(("<", _WORKER))]
        if frames and group.traceback[-1].filename not in (__file__, tracemalloc.__file__):
            own = (frame for frame in frames if _module_of(frame.filename) in modules)
            frame = next(own, frames[0])
            by_line[frame.filename, frame.lineno] = by_line.get((frame.filename, frame.lineno), 0) + group.size
    return [
        {"name": _function_at(file, line), "file": relative_path(file), "line": line, "bytes": size}
        for (file, line), size in by_line.items()
        if size >= LEAST_BYTES
    ]


class _PeakWatcher:
    """Looks at each call and return, so it also sees what a function frees before the end."""

    def __init__(self) -> None:
        self.snapshot: tracemalloc.Snapshot | None = None
        self._next_at: float = LEAST_BYTES

    def look(self, *_: object) -> None:
        if tracemalloc.get_traced_memory()[0] > self._next_at:
            self.snapshot = None
            self._next_at = GROWTH * tracemalloc.get_traced_memory()[0]
            self.snapshot = tracemalloc.take_snapshot()


def _module_of(filename: str) -> str:
    return relative_path(filename).partition("/")[0].partition(".")[0]


def _function_at(filename: str, line: int) -> str:
    return ".".join(name for first, last, name in _definitions(filename) if first <= line <= last) or "<module>"


@functools.lru_cache(maxsize=None)
def _definitions(filename: str) -> list[tuple[int, int, str]]:
    """The outer ones first."""
    try:
        nodes = ast.walk(ast.parse(Path(filename).read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return []
    kinds = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
    return [(node.lineno, node.end_lineno or node.lineno, node.name) for node in nodes if isinstance(node, kinds)]
