"""Which of the commit's files and folders a process reads, lists or looks for."""

from __future__ import annotations

import ctypes
import linecache
import os
import pathlib
import struct
import sys
from types import FrameType
from typing import Any, Callable, Iterable, Sequence

from .places import CHECKOUT, Origin, Places

_IN_OPEN, _IN_OVERFLOW = 0x20, 0x4000
_EVENT = struct.Struct("iIII")
_QUOTE_A_LINE = ("getline", "getframeinfo")  # for a warning or a traceback
_IMPORT_SYSTEM = (
    *("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "importlib_metadata"),
    *("linecache",),
)


class FileUse:
    """Python's own accesses come from hooks. The kernel adds what native code and child processes open."""

    def __init__(self, places: Places, mirror: str | None) -> None:
        """`mirror` holds links to the checkout's files, so only it tells which were sought in vain."""
        self._places = places
        self._mirrors = [Places({CHECKOUT: mirror}, [])] if mirror else []
        self._is_stopped = False
        self._opened: set[str] = set()
        self._tested: set[str] = set()
        self._listed: set[str] = set()
        self._sought: set[str] = set()
        self._watches = _Watches(places.folders())
        sys.meta_path.insert(0, self)
        self._hook_tests()
        self._hook_sources()

    def find_spec(self, name: str, folders: Sequence[str] | None = None, target: object = None) -> None:
        """As a finder that finds nothing, it learns where each module is sought."""
        stem = name.rpartition(".")[2]
        self._sought.update(_absolute(f"{folder or '.'}/{stem}") for folder in folders or sys.path)

    def audit(self, event: str, path: object, caller: FrameType) -> None:
        if caller.f_globals.get("__name__") == "tokenize" and caller.f_back:
            caller = caller.f_back
        if str(caller.f_globals.get("__name__")).startswith(_IMPORT_SYSTEM):
            return
        if event == "open":
            self._opened.add(_absolute(path))
        elif not self._is_collecting_tests(caller):
            self._listed.add(_absolute(path))

    def _is_collecting_tests(self, caller: FrameType) -> bool:
        """Which tests there are is decided by the working tree, whatever else lies beside them."""
        while caller.f_back and self._places[caller.f_code.co_filename] is Origin.STANDARD:
            caller = caller.f_back
        module = str(caller.f_globals.get("__name__"))
        return module.startswith("_pytest.") or module.endswith(".runners.pytest_session")

    def collect(self) -> None:
        """Before a fork, whose first process would else take the kernel's news for itself."""
        self._watches.collect()

    def result(self) -> dict[str, Any]:
        self._is_stopped = True
        self.collect()
        tested = self._named(self._tested)
        # An import opens a module's source, and a traceback asks for its date.
        data = {name for name in (*self._watches.opened, *tested) if not name.endswith(".py")}
        return {
            "read": sorted(self._named(self._opened) | data),
            "listed": sorted(self._named(self._listed, *self._mirrors)),
            "sought": sorted(self._named({*self._sought, *self._tested, *self._opened}, *self._mirrors)),
            "all_reads_seen": self._watches.is_complete,
        }

    def _named(self, paths: Iterable[str], *mirrors: Places) -> set[str]:
        names = (places.name_of(path) for path in list(paths) if path for places in (self._places, *mirrors))
        return {name for name in names if name is not None}

    def _hook_tests(self) -> None:
        """No audit event tells of these."""
        for name in ("stat", "lstat", "access"):
            original = getattr(os, name)
            hooked = _Hooked(original, self._note_test)
            setattr(os, name, hooked)
            for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                if original in supporting:
                    supporting.add(hooked)
            if hasattr(accessor := getattr(pathlib, "_normal_accessor", None), name):  # up to Python 3.10
                setattr(accessor, name, hooked)

    def _note_test(self, path: object, caller: FrameType) -> None:
        if not (self._is_stopped or "realpath" in caller.f_code.co_name or self._is_collecting_tests(caller)):
            self._tested.add(_absolute(path))

    def _hook_sources(self) -> None:
        def note(filename: Any, caller: FrameType) -> None:
            callers = (frame.f_code.co_name for frame in (caller, caller.f_back) if frame)
            if not any(name in _QUOTE_A_LINE for name in callers) and self._places[filename] is Origin.LIBRARY:
                self._opened.add(_absolute(filename))

        linecache.getlines = _Hooked(linecache.getlines, note)


class _Hooked:
    """No function, so that it isn't bound where a class holds it."""

    def __init__(self, original: Callable[..., Any], note: Callable[[Any, FrameType], None]) -> None:
        self.__wrapped__ = original
        self.__name__ = original.__name__
        self._note = note

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        self._note(arguments[0] if arguments else options.get("path", ""), sys._getframe(1))
        return self.__wrapped__(*arguments, **options)


class _Watches:
    """Linux's inotify, which the standard library lacks."""

    def __init__(self, folders: dict[str, str]) -> None:
        self.opened: set[str] = set()
        self._starts: dict[int, str] = {}
        self._descriptor = -1
        if sys.platform == "linux":
            libc = ctypes.CDLL(None)
            self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            for path, start in folders.items():
                if os.access(path, os.F_OK):
                    self._starts[libc.inotify_add_watch(self._descriptor, os.fsencode(path), _IN_OPEN)] = start
        self.is_complete = self._descriptor >= 0 and -1 not in self._starts

    def collect(self) -> None:
        while self.is_complete:
            try:
                events = os.read(self._descriptor, 1 << 20)
            except OSError as error:
                self.is_complete = isinstance(error, BlockingIOError)
                return
            position = 0
            while position < len(events):
                watch, mask, _, length = _EVENT.unpack_from(events, position)
                position += _EVENT.size + length
                if mask & _IN_OVERFLOW:
                    self.is_complete = False
                elif mask == _IN_OPEN and length:  # a folder has another bit
                    name = events[position - length : position].rstrip(b"\0")
                    self.opened.add(self._starts[watch] + os.fsdecode(name))


def _absolute(path: object) -> str:
    """Empty for a file descriptor, and for what is no path."""
    try:
        text = os.fsdecode("." if path is None else path)  # type: ignore[arg-type]
        return "" if "\0" in text else text if text.startswith("/") else f"{os.getcwd()}/{text}"  # noqa: PTH109
    except (TypeError, OSError):
        return ""
