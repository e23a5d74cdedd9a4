"""Tells what has been written in a folder since it was set up."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from mlperf_track.store.files import write_atomic


class Inventory:
    def __init__(self, root: Path, file: Path) -> None:
        self._root = root
        self._file = file

    def take(self) -> set[str]:
        """Accept what is there now, and return what is new."""
        known, found = self._known(), self._scan()
        write_atomic(self._file, json.dumps(found), f"{self._file.name}.tmp")
        return found.keys() - known.keys()

    def restore(self) -> bool:
        """Remove what has been added. False if that is not enough, as something was changed or removed."""
        known, found = self._known(), self._scan()
        if not (known and known.items() <= found.items()):
            return False
        self.remove(found.keys() - known.keys())
        return True

    def remove(self, names: Iterable[str]) -> None:
        for path in (self._root / name for name in sorted(names)):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def _known(self) -> dict[str, int]:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self._file.read_bytes()))
        return {}

    def _scan(self) -> dict[str, int]:
        """Each path, with a number that changes when the file does."""
        found, waiting, start = {}, [str(self._root)] if self._root.is_dir() else [], len(str(self._root)) + 1
        while waiting:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        found[entry.path[start:]] = 0
                        if entry.name != ".git":
                            waiting.append(entry.path)
                    else:
                        status = entry.stat(follow_symlinks=False)
                        found[entry.path[start:]] = status.st_mtime_ns + status.st_size + status.st_mode
        return found
