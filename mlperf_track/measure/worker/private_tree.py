"""Put the working tree's data within one pass's reach, so that what the pass writes never gets back there.

Folders are made anew, and files are linked to a copy-on-write view. Where the system has none, small files are
copied, and the rest are linked as they are and checked afterwards.
"""

from __future__ import annotations

import collections
import itertools
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from . import overlay

MOST_ENTRIES, MOST_IN_FOLDER = 5000, 1000  # each pass makes them again; beyond this, a folder is linked whole
LARGEST_COPY, MOST_COPIED = 2**24, 2**26  # bytes: of one file, and of all

CODE_SUFFIXES = (".py", ".pyc", ".pyd", ".pyx", ".so", ".dylib", ".egg", ".o", ".a", ".class")
_NOT_DATA = (".git", "__pycache__", ".mlperf-track", ".egg-info", ".dist-info")
_IN_ENVIRONMENT_OR_BUILD = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", ".rustc_info.json")
_PROGRAM_HEADERS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


class PrivateTree:
    """`layout` has `texts`, `copies` and `links` by their places, then `data`, which fills the places that are left."""

    def __init__(self, layout: dict[str, Any]) -> None:
        self._layout = layout
        self._scratch = Path(tempfile.mkdtemp(dir=layout["scratch"]))
        self._left_out = set(map(Path, layout["left_out"]))
        self._views: dict[Path, Path | None] = {}
        self._unprotected: dict[Path, tuple[int, int] | None] = {}
        self._entries = self._copied = 0

    def __enter__(self) -> None:
        layout = self._layout
        for folder in layout["folders"]:
            Path(folder).mkdir(parents=True, exist_ok=True)
        for place, text in layout["texts"].items():
            _with_parent(place).write_text(text, encoding="utf-8")
        for place, source in layout["copies"].items():
            shutil.copy2(source, _with_parent(place))
            if _is_program(Path(source)):
                os.utime(place, (1, 1))  # so that `make` builds the commit's own
        for place, source in layout["links"].items():
            if not os.path.lexists(place):
                _with_parent(place).symlink_to(source)
        for each in layout["data"]:
            self._add_data(Path(each["source"]), Path(each["place"]), each["paths"])

    def __exit__(self, *_: object) -> None:
        for path, before in self._unprotected.items():
            if _stamp(path) != before:
                raise RuntimeError(
                    f"{path} changed while it was in use. It is too large to copy, and this system can't keep "
                    "writes to it private: write to a new file instead"
                )

    def _add_data(self, root: Path, place: Path, paths: list[str]) -> None:
        """Breadth first, so that it is deep folders which are linked whole."""
        self._entries = 0
        pending = collections.deque((root, Path(path), place / path) for path in paths)
        while pending:
            root, path, place = pending.popleft()
            source = root / path
            if source.name.endswith(_NOT_DATA) or source in self._left_out or place.is_symlink():
                continue
            if source.is_symlink():  # often to a data set on another disk
                source = Path(os.path.realpath(source))
                root, path = (source, Path()) if source.is_dir() else (source.parent, Path(source.name))
            if not os.access(source, os.F_OK):
                continue
            if source.is_dir():
                pending += ((root, path / name, place / name) for name in self._add_folder(root, path, place))
            elif not place.exists() and not _is_code(source):
                self._link(root, path, place)

    def _add_folder(self, root: Path, path: Path, place: Path) -> list[str]:
        """Returns the entries that are left to add."""
        source = root / path
        if not os.access(source, os.R_OK | os.X_OK) or place.is_file():
            return []
        with os.scandir(source) as entries:
            names = [entry.name for entry in itertools.islice(entries, None if place.exists() else MOST_IN_FOLDER + 1)]
        if not place.exists():
            if any(name in _IN_ENVIRONMENT_OR_BUILD for name in names):
                return []
            if len(names) > MOST_IN_FOLDER or self._entries > MOST_ENTRIES:
                if not any(name.endswith(CODE_SUFFIXES) for name in os.listdir(source)):  # noqa: PTH208
                    self._link(root, path, place)
                    return []
                names = os.listdir(source) if self._entries <= MOST_ENTRIES else []  # noqa: PTH208
            place.mkdir(parents=True)
        self._entries += len(names)
        return names

    def _link(self, root: Path, path: Path, place: Path) -> None:
        source = root / path
        place.parent.mkdir(parents=True, exist_ok=True)
        if not (source.is_file() or source.is_dir()):  # such as a socket
            place.symlink_to(source)
            return
        if root not in self._views:
            self._views[root] = overlay.view_of(root, self._scratch)
        view, size = self._views[root], source.stat().st_size
        is_small = source.is_file() and size <= LARGEST_COPY and self._copied + size <= MOST_COPIED
        if view is not None:
            place.symlink_to(view / path)
        elif is_small and os.access(source, os.R_OK):
            self._copied += size
            shutil.copy2(source, place)
        else:
            self._unprotected[source] = _stamp(source)
            place.symlink_to(source)


def _with_parent(place: str) -> Path:
    Path(place).parent.mkdir(parents=True, exist_ok=True)
    return Path(place)


def _is_code(file: Path) -> bool:
    """What the working tree's sources were built into counts too."""
    return file.name.endswith(CODE_SUFFIXES) or _is_program(file)


def _is_program(file: Path) -> bool:
    if not (file.is_file() and os.access(file, os.R_OK | os.X_OK)):
        return False
    with file.open("rb") as content:
        return content.read(4) in _PROGRAM_HEADERS


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
