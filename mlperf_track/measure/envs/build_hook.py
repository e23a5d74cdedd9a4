"""Runs a build backend, and reports which of its opens only copy, pack or list.

This script runs in the build's Python, 3.8 or newer. The tracker counts every open, by any process, through the
inotify descriptor that it passes here. An open that is not reported here counts as a use of the file.
"""

from __future__ import annotations

import ctypes
import functools
import json
import os
import runpy
import sys
import sysconfig
import threading
import zipfile
from types import FrameType
from typing import Any, Callable  # noqa: UP035

_COPIERS = ("shutil.copyfile", "distutils.file_util._copy_file_contents")
_PACKERS = (
    *("wheel.wheelfile.write", "flit_core.wheel._add_file", "hatchling.builders.wheel.add_file"),
    *("poetry.core.masonry.builders.wheel._add_file", "pdm.backend.wheel._add_file_to_zip"),
    *("scikit_build_core.build._wheelfile.write", "mesonpy._wheelfile.write"),
)
_BACKENDS = (
    *("setuptools", "distutils", "wheel", "setuptools_scm", "vcs_versioning"),
    *("flit_core", "hatchling", "poetry", "pdm", "scikit_build_core", "mesonpy"),
)
_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), "<frozen")


class Reporter:
    def __init__(self, inotify: int, mask: int, report: str) -> None:
        self._add_watch = functools.partial(ctypes.CDLL(None).inotify_add_watch, inotify)
        self._mask = mask
        self._report = os.open(report, os.O_WRONLY | os.O_APPEND)
        self._thread = threading.local()  # what its copier or packer has just opened
        self._stat = os.stat

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.listdir", "os.scandir") or isinstance(arguments[0], int):
            return
        frame, path = sys._getframe(1), os.fsdecode(arguments[0] or ".")
        if frame.f_code.co_filename == __file__:
            return
        if event == "open":
            self._opening(path, bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)), frame)
        elif _is_backend(_caller(frame)) and self._exists(f"{path}/."):  # a failed try would excuse another's open
            self._write("list", self._watch(path))

    def _opening(self, path: str, writes: bool, frame: FrameType) -> None:
        caller = _caller(frame)
        copies = _function(frame).endswith(_COPIERS)
        if copies and writes:
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))  # only what exists can be watched
            self._write("copy", self._thread.copied, self._watch(path))
        elif copies:
            self._thread.copied = self._watch(path)
        elif writes:
            return
        elif _function(caller).endswith(_PACKERS):
            self._thread.packed = self._watch(path)
        elif not self._exists(path):
            self._write("probe", os.path.abspath(path))  # noqa: PTH100
        elif _is_backend(caller) and path.lower().rpartition("/")[2].startswith(("pyproject.toml", "readme")):
            self._write("describe", self._watch(path))

    def packing(self, open_member: Callable[..., Any]) -> Callable[..., Any]:
        def reporting(archive: zipfile.ZipFile, name: Any, mode: str = "r", *others: Any, **options: Any) -> Any:
            if mode == "w" and (source := vars(self._thread).pop("packed", None)):
                self._write("pack", source, getattr(name, "filename", name))
            return open_member(archive, name, mode, *others, **options)

        return reporting

    def probing(self, ask: Callable[..., Any], path: Any, *others: Any, **options: Any) -> Any:
        """A file's size or existence can steer a build too. A backend only asks what it is about to ship."""
        if isinstance(path, (str, bytes, os.PathLike)):  # noqa: SIM102
            if not _is_backend(_caller(sys._getframe(1))) or not self._exists(path):
                self._write("probe", os.path.abspath(os.fsdecode(path)))  # noqa: PTH100
        return ask(path, *others, **options)

    def _exists(self, path: Any) -> bool:
        try:
            self._stat(path)
        except (OSError, ValueError):
            return False
        return True

    def _watch(self, path: str) -> int:
        """The same number for the same file, whatever it is called. -1 if it can't be watched."""
        return int(self._add_watch(os.fsencode(path), self._mask))

    def _write(self, *fields: object) -> None:
        os.write(self._report, f"{json.dumps(fields)}\n".encode())


def _caller(frame: FrameType) -> FrameType:
    """The nearest frame outside the standard library."""
    while frame.f_back and (file := frame.f_code.co_filename).startswith(_STANDARD_LIBRARY):
        if "-packages/" in file:
            break
        frame = frame.f_back
    return frame


def _function(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"


def _is_backend(frame: FrameType) -> bool:
    return _function(frame).partition(".")[0] in _BACKENDS and "-packages/" in frame.f_code.co_filename


def main() -> None:
    inotify, mask, report, *sys.argv = sys.argv[1:]
    reporter = Reporter(int(inotify), int(mask), report)
    zipfile.ZipFile.open = reporter.packing(zipfile.ZipFile.open)  # type: ignore[method-assign]
    for name in ("stat", "lstat", "access"):
        ask = getattr(os, name)
        reporting = functools.wraps(ask)(functools.partial(reporter.probing, ask))
        setattr(os, name, reporting)
        for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if ask in functions:
                functions.add(reporting)
    sys.addaudithook(reporter.audit)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
