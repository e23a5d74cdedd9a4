"""Tell the commit's files from the suite's and from other packages'."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from enum import Enum, auto
from pathlib import Path
from types import ModuleType
from typing import Any, Dict

CHECKOUT = "./"  # the key of its root
_WORKER = f"{Path(__file__).resolve().parents[1]}/"
_STANDARD = f"{Path(sysconfig.get_path('stdlib')).resolve()}/"
_PACKAGES = ("/site-packages/", "/dist-packages/")
_real_folder = functools.lru_cache(maxsize=None)(os.path.realpath)


class Origin(Enum):
    LIBRARY = auto()  # the measured commit
    SUITE = auto()  # also code that was compiled from a string
    PACKAGE = auto()
    STANDARD = auto()
    WORKER = auto()


OWN = (Origin.LIBRARY, Origin.SUITE)


class Places(Dict[str, Origin]):
    """The origin of each file name that code gives."""

    def __init__(self, roots: dict[str, str], files: list[str]) -> None:
        """A file's name is the key of its root, followed by its path there."""
        super().__init__()
        self._roots = roots
        self._files = set(files)
        self._names_of: dict[str, str | None] = {}
        self.names: dict[str, str] = {}  # of the library's files that have been looked up

    def __missing__(self, filename: str) -> Origin:
        self[filename] = self._origin(filename)
        return self[filename]

    def _origin(self, filename: str) -> Origin:
        if filename.startswith("<"):
            return Origin.STANDARD if filename.startswith("<frozen") else Origin.SUITE
        path = os.path.realpath(filename)
        name = self._under_roots(path)
        if name in self._files:
            self.names[filename] = name
            return Origin.LIBRARY
        if path.startswith(_WORKER):
            return Origin.WORKER
        if any(folder in path for folder in _PACKAGES):
            return Origin.PACKAGE
        return Origin.STANDARD if path.startswith(_STANDARD) else Origin.SUITE

    def name_of(self, path: str) -> str | None:
        """Of any path under a root, whether or not the commit has it."""
        if path not in self._names_of:
            folder, name = os.path.split(path)
            is_plain = name not in ("", ".", "..") and not os.path.islink(path)  # noqa: PTH114
            real = f"{_real_folder(folder)}/{name}" if is_plain else os.path.realpath(path)
            self._names_of[path] = self._under_roots(real)
        return self._names_of[path]

    def _under_roots(self, path: str) -> str | None:
        for prefix, root in self._roots.items():
            if f"{path}/".startswith(f"{root}/"):
                return prefix + path[len(root) + 1 :]
        return None

    def folders(self) -> dict[str, str]:
        """Those that hold the commit's files: path → what their files' names start with."""
        starts = {name[: name.rfind("/") + 1] for name in self._files}
        prefixes = {start: max((each for each in self._roots if start.startswith(each)), key=len) for start in starts}
        return {f"{self._roots[prefix]}/{start[len(prefix) :]}": start for start, prefix in prefixes.items()}

    def origin_of(self, namespace: dict[str, Any]) -> Origin:
        """Of a module's globals. The library's compiled modules are as opaque as another package's."""
        filename = namespace.get("__file__")
        if not isinstance(filename, str):
            return Origin.STANDARD
        origin = self[filename]
        return Origin.PACKAGE if origin is Origin.LIBRARY and not filename.endswith(".py") else origin

    def file_of(self, namespace: dict[str, Any]) -> str | None:
        """The library's file with these globals."""
        return self.names[namespace["__file__"]] if self.origin_of(namespace) is Origin.LIBRARY else None


def namespace_of(module: object) -> dict[str, Any]:
    """A module's globals, without running any code of a lazy module."""
    return ModuleType.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def loaded_namespaces() -> dict[str, dict[str, Any]]:
    return {name: namespace_of(module) for name, module in list(sys.modules.items())}
