"""Reading within limits, atomic writes and locks."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlperf_track.model.errors import TrackError

MEGABYTE = 2**20
MAX_DATA_BYTES = 512 * MEGABYTE
MAX_SETTINGS_BYTES = MEGABYTE // 4


class DamagedFileError(TrackError):
    def __init__(self, path: Path, problem: object) -> None:
        super().__init__(f"{path} can't be read: {problem}")


class NewerFormatError(TrackError):
    def __init__(self, path: Path, found: object, known: int) -> None:
        problem = f"it has format version {found}, and this mlperf-track reads up to {known}"
        super().__init__(f"{path} is left as it is: {problem}. Upgrade mlperf-track")


class TooLargeError(TrackError):
    def __init__(self, path: Path, limit: int) -> None:
        super().__init__(f"{path} is not read: it is over the limit of {limit / MEGABYTE:g} MB")


def read_bytes(path: Path, limit: int = MAX_DATA_BYTES) -> bytes:
    if path.stat().st_size > limit:
        raise TooLargeError(path, limit)
    return path.read_bytes()


def read_text(path: Path, limit: int = MAX_DATA_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DamagedFileError(path, "it is not UTF-8 text") from None


def parse_object(text: str, path: Path) -> dict[str, Any]:
    """The JSON object in `text`, which may hold NaN and Infinity as asv writes them."""
    try:
        content = json.loads(text)
    except RecursionError:
        raise DamagedFileError(path, "it is nested too deeply") from None
    except ValueError as error:
        raise DamagedFileError(path, f"it is not valid JSON ({error})" if text.strip() else "it is empty") from None
    if not isinstance(content, dict):
        raise DamagedFileError(path, "it holds no JSON object")
    return content


def read_object(path: Path) -> dict[str, Any]:
    return parse_object(read_text(path), path)


def check_version(path: Path, found: object, known: int) -> None:
    if isinstance(found, int | float) and found > known:
        raise NewerFormatError(path, found, known)


@contextmanager
def replacing(path: Path, temporary_name: str | None = None) -> Iterator[Path]:
    """Give a temporary path to fill. It then becomes `path` in one step, or not at all.

    A caller that holds a lock can pass a fixed `temporary_name`, so that the next write clears what a kill left.
    """
    path = Path(os.path.realpath(path))  # write through a link, don't replace it
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(temporary_name or f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def write_atomic(path: Path, content: str | bytes, temporary_name: str | None = None) -> None:
    """After a kill or a full disk, `path` holds its old content or the new, whole."""
    with replacing(path, temporary_name) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(lock_file: Path) -> Iterator[None]:
    """Wait for other processes and threads. The system frees the lock of a killed process. Not reentrant."""
    from filelock import FileLock  # it imports asyncio, which commands that only read can spare

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock_file):
        yield


def ignored_folder(folder: Path) -> Path:
    """Make a folder that git ignores without a line in the user's .gitignore."""
    if not (folder / ".gitignore").exists():
        write_atomic(folder / ".gitignore", "*\n")
    return folder
