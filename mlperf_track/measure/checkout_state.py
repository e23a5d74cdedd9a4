"""Take a checkout back to what was installed, whatever a pass did in it."""

import os
import shutil
from collections.abc import Container, Iterator
from pathlib import Path

from mlperf_track.history.command import run_git

_Stamp = tuple[int, int, int] | None  # None for a folder


class CheckoutState:
    """`git clean` would also remove what a build in place has made."""

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._stamps = dict(_walk(str(checkout)))

    def restore(self) -> None:
        present = dict(_walk(str(self._checkout), only_into=self._stamps))
        for path, stamp in present.items():
            if path in self._stamps and (stamp is None) == (self._stamps[path] is None):
                continue
            if stamp is None:
                shutil.rmtree(path)
            else:
                Path(path).unlink()
        if any(path not in present or present[path] != stamp for path, stamp in self._stamps.items()):
            run_git(self._checkout, "-c", "core.autocrlf=false", "reset", "--quiet", "--hard", "--recurse-submodules")
            self._stamps = dict(_walk(str(self._checkout)))


def _walk(folder: str, only_into: Container[str] | None = None) -> Iterator[tuple[str, _Stamp]]:
    for entry in list(os.scandir(folder)):
        if entry.name == ".git":
            continue
        if entry.is_dir(follow_symlinks=False):
            yield entry.path, None
            yield from _walk(entry.path, only_into) if only_into is None or entry.path in only_into else ()
        else:
            status = entry.stat(follow_symlinks=False)
            yield entry.path, (status.st_mtime_ns, status.st_size, status.st_mode)
