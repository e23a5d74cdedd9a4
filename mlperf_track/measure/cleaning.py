"""Remove what can be made again."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from mlperf_track.model.errors import TrackError
from mlperf_track.project import Project

# Old commits would drift without their resolutions, and stored results name the commits of release histories.
_KEPT = ("resolutions", "releases", ".gitignore")
_BLOCK_BYTES = 512


@dataclass(frozen=True)
class Removed:
    freed: int = 0  # bytes
    linked: int = 0  # bytes that another link still holds


def clean(project: Project) -> Removed:
    cache = project.cache_path
    paths = [path for path in cache.glob("*") if path.name not in _KEPT]
    with ExitStack() as locks:
        for lock in cache.glob("slots/*/lock"):
            try:
                locks.enter_context(FileLock(lock).acquire(blocking=False))
            except Timeout:
                raise TrackError("another command is using the environments: clean when it has ended") from None
        removed = _size_of(paths)
        for path in paths:
            _remove(path)
    return removed


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    for folder, _, _ in os.walk(path):
        Path(folder).chmod(0o700)  # some builds leave read-only folders
    shutil.rmtree(path)


def _size_of(paths: Iterable[Path]) -> Removed:
    links: Counter[tuple[int, int, int]] = Counter()
    for file in _files(paths):
        status = file.lstat()
        links[status.st_ino, status.st_nlink, status.st_blocks * _BLOCK_BYTES] += 1
    freed = sum(size for (_, all_links, size), ours in links.items() if ours >= all_links)
    return Removed(freed, sum(size for _, _, size in links) - freed)


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_symlink() or not path.is_dir():
            yield path
        else:
            yield from (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
