"""The files in which two commits differ."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from mlperf_track.reach.contents import CHECKOUT, Contents
from mlperf_track.reach.definitions import Definitions, parse

# Compiled code; what Python reads as it starts; and what an installer puts somewhere else.
_OPAQUE = re.compile(r"\.(so(\.\d+)*|dylib|pyd|dll|pyc|pth)$|^(\./)?\w+customize\.py$|^[^/]+\.data/")
_MOST_PARSED = 20_000


class Parser:
    """Parses each version of a file once."""

    def __init__(self, python: tuple[int, int]) -> None:
        self._python = python
        self._parsed: dict[str, Definitions | None] = {}

    def definitions(self, contents: Contents, file: str) -> Definitions | None:
        """None if the commit lacks the file, or it isn't understood."""
        digest = contents.files.get(file)
        if digest is not None and digest not in self._parsed:
            if len(self._parsed) >= _MOST_PARSED:
                self._parsed.clear()
            self._parsed[digest] = parse(contents.read(file), self._python)
        return self._parsed.get(digest or "")


class Difference:
    def __init__(self, base: Contents, head: Contents, parser: Parser) -> None:
        self.base = base
        self.head = head
        self.parser = parser
        self.files = sorted({file for file, _ in base.files.items() ^ head.files.items()})

    @cached_property
    def why_all_are_reached(self) -> str:
        if self.base.rest != self.head.rest:
            return "the package's requirements, version or links changed"
        for file in self.files:
            if _OPAQUE.search(file) or (self.is_new_data(file) and top_folder(file) not in self._pure_packages):
                return f"{file} changed"
        return ""

    def is_new_data(self, file: str) -> bool:
        """Installed. No hook tells that native code has sought such a file in vain."""
        return file not in self.base.files and not file.endswith((".py", ".pyi")) and not file.startswith(CHECKOUT)

    @cached_property
    def _pure_packages(self) -> set[str]:
        """Such as examples that a wheel ships beside the library. Their data is of use only to their own code."""
        with_modules = {top_folder(file) for file in self.base.files if file.endswith(".py") and "/" in file}
        return with_modules - {top_folder(file) for file in self.base.files if _OPAQUE.search(file)}

    def definitions(self, file: str) -> tuple[Definitions, Definitions] | None:
        before, after = (self.parser.definitions(side, file) for side in (self.base, self.head))
        return (before, after) if before and after else None

    def is_same_code(self, file: str) -> bool:
        both = self.definitions(file)
        return both is not None and both[0].is_like(both[1])

    def rebound(self, file: str) -> set[tuple[str, str]]:
        """The owner and name of what a changed statement binds."""
        both = self.definitions(file)
        before, after = (each.bindings for each in both) if both else ({}, {})
        return {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}

    def comes_or_goes(self, file: str) -> Iterator[str]:
        """The file, if only one commit has it, and each such folder above it."""
        if file in self.base.files and file in self.head.files:
            return
        yield file
        while (file := posixpath.dirname(file)) not in self._shared_folders:
            yield file

    @cached_property
    def _shared_folders(self) -> set[str]:
        return (_folders(self.base) & _folders(self.head)) | {"", "."}


def top_folder(file: str) -> str:
    return file.partition("/")[0]


def _folders(contents: Contents) -> set[str]:
    folders = {""}
    for file in contents.files:
        while (file := posixpath.dirname(file)) not in folders:
            folders.add(file)
    return folders
