"""Parse a file once, for as long as it stays the same."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")


class Parsed(Generic[T]):
    """Every write replaces the file, so its inode, size and times tell whether another process has written it."""

    def __init__(self, parse: Callable[[Path], T]) -> None:
        self._parse = parse
        self._known: dict[Path, tuple[object, T]] = {}

    def of(self, path: Path) -> T:
        identity = _identity(path)
        if path not in self._known or self._known[path][0] != identity:
            self._known[path] = identity, self._parse(path)
        return self._known[path][1]


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
