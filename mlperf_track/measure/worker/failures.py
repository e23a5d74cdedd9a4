"""Describe an error for the tracker: the user's own frames, and no paths of this machine."""

from __future__ import annotations

import errno
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Iterator

# The machine's fault, not the commit's
_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENFILE, errno.EIO)
_FULL_DISK = re.compile("No space left on device|Disk quota exceeded|database or disk is full")
_HARNESS = re.compile(r"/(asv_runner|_pytest|pluggy)/|/timeit\.py$|^<(timeit-src|frozen importlib)|/importlib/")
_WORKER_FOLDER = str(Path(__file__).parent)

source_roots: list[str] = []  # runners add the folders that their suite's paths start from


def reply_for(error: BaseException) -> dict[str, str]:
    for cause in _causes(error):
        is_of_machine = isinstance(cause, OSError) and cause.errno in _MACHINE_ERRORS
        if is_of_machine or _FULL_DISK.search(_summary(cause)):
            return {"machine": _summary(cause)}
    return {"error": describe(error)}


def describe(error: BaseException) -> str:
    """A summary line, then the traceback."""
    report = traceback.TracebackException.from_exception(error)
    part: traceback.TracebackException | None = report
    while part is not None:
        part.stack[:] = [frame for frame in part.stack if not _is_harness(frame.filename)]
        part = part.__cause__ or part.__context__
    return without_local_paths(f"{_summary(error)}\n{''.join(report.format())}").strip()


def without_local_paths(text: str) -> str:
    roots = {os.path.realpath(root) for root in (*source_roots, *sys.path) if root} | set(source_roots)
    for root in sorted(roots - {os.sep}, key=len, reverse=True):
        text = text.replace(root + os.sep, "")
    return text


def _is_harness(filename: str) -> bool:
    return filename.startswith(_WORKER_FOLDER) or _HARNESS.search(filename) is not None


def _summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
