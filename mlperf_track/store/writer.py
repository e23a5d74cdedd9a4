"""Exclusive write access to a results folder."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlperf_track.store.files import DamagedFileError, ignored_folder, locked, write_atomic

log = logging.getLogger(__name__)

SCRATCH = ".mlperf-track"  # the lock and the cache
_TEMPORARY = ".writing.tmp"


class Writer:
    """Proof that the folder's lock is held. Get one from `writing`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, path: Path, text: str | bytes) -> None:
        """Replace the file, unless it already holds this text."""
        content = text.encode() if isinstance(text, str) else text
        if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
            return
        write_atomic(path, content, _TEMPORARY)

    def keep_damaged(self, path: Path, error: DamagedFileError) -> None:
        """Copy a file that is about to be replaced, under a name that asv doesn't read."""
        content = path.read_bytes()
        copy = path.with_suffix(f".{hashlib.sha256(content).hexdigest()[:8]}.damaged")
        write_atomic(copy, content, _TEMPORARY)
        log.warning("%s. It is kept as %s", error, copy.name)


@contextmanager
def writing(folder: Path) -> Iterator[Writer]:
    with locked(ignored_folder(folder / SCRATCH) / "lock"):
        yield Writer(folder)
