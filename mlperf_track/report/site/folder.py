"""Replacing a site whole, in a folder that may hold other people's files.

Data and scripts are named by their content, so a new site is written beside the old one, shares what didn't change,
and takes over when `index.html` is renamed into place.
"""

import base64
import hashlib
import re
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from mlperf_track.model.errors import TrackError
from mlperf_track.report.site.records import to_json
from mlperf_track.store.files import locked

INDEX, FEED, BADGE, CHANGES = FIXED_NAMES = ("index.html", "feed.xml", "badge.svg", "changes.json")
PARTS = "mlperf-track-site"
SIGNATURE = "Written by mlperf-track publish"  # near the top of each file with a fixed name, to tell that it is ours

_NAME_LENGTH = 20
_OUR_PART = re.compile(rf"[0-9a-f]{{{_NAME_LENGTH}}}\.(js|css|partial)")
_ASV_INDEX = b'src="asv.js"'
_HEAD_BYTES = 8192


class SiteFolder:
    def __init__(self, path: Path, packer: Executor) -> None:
        self._path = path
        self._packer = packer
        self._packing: dict[str, Future[bytes]] = {}
        self._parts = path / PARTS
        self._found = self._list_parts()
        self._used: set[str] = set()
        self.replaced = False

    def add_asset(self, content: bytes, suffix: str) -> str:
        """Store a script or style sheet, and return its URL."""
        name = _digest(content) + suffix
        if self._is_new(name):
            self._stage(name, content).replace(self._parts / name)
        return f"{PARTS}/{name}"

    def add_bytes(self, content: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> str:
        """Store data for `loadBytes` in data.js, and return its key. It is a script, since file:// allows no fetch."""
        key = _digest(content)
        if self._is_new(name := f"{key}.js"):
            self._packing[name] = self._packer.submit(_packed, key, content, strategy)
        return key

    def add_json(self, value: object) -> str:
        return self.add_bytes(to_json(value))

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Put the files with fixed names in place. All are written before any is renamed, and the index is last."""
        for name, packed in self._packing.items():
            self._stage(name, packed.result()).replace(self._parts / name)
        staged = {name: self._stage(name, content) for name, content in files.items()}
        self.replaced = True
        for name in sorted(staged, key=lambda name: name == INDEX):
            staged[name].replace(self._path / name)
        self._remove(self._list_parts() - self._used)

    def discard(self) -> None:
        self._remove(self._list_parts() - self._found)

    def _is_new(self, name: str) -> bool:
        if name in self._used:
            return False
        self._used.add(name)
        # A power cut can leave a renamed file empty.
        return name not in self._found or not (self._parts / name).stat().st_size

    def _stage(self, name: str, content: bytes) -> Path:
        staged = self._parts / f"{_digest(name.encode())}.partial"
        staged.write_bytes(content)
        return staged

    def _list_parts(self) -> set[str]:
        return {path.name for path in self._parts.iterdir() if _OUR_PART.fullmatch(path.name)}

    def _remove(self, names: set[str]) -> None:
        for name in names:
            (self._parts / name).unlink(missing_ok=True)


@contextmanager
def open_site(path: Path) -> Iterator[SiteFolder]:
    """Wait for other publishers. Unless `replace` is reached, the folder's site stays as it was."""
    if path.exists() and not path.is_dir():
        raise TrackError(f"can't publish to {path}: it is not a folder")
    for name in FIXED_NAMES:
        if _is_foreign(path / name):
            raise TrackError(f"{path / name} was not written by mlperf-track: move it, or publish to another folder")
    with locked(path / PARTS / ".lock"), ThreadPoolExecutor(1) as packer:  # zlib lets the rest of the work go on
        site = SiteFolder(path, packer)
        try:
            yield site
        finally:
            if not site.replaced:
                site.discard()


def is_site_file(relative_url: str) -> bool:
    folder, _, name = relative_url.partition("/")
    return relative_url in FIXED_NAMES or (folder == PARTS and _OUR_PART.fullmatch(name) is not None)


def _is_foreign(path: Path) -> bool:
    """asv's own front page counts as ours: it is a generated view of the same results."""
    if not path.is_file():
        return path.exists() or path.is_symlink()
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return SIGNATURE.encode() not in head and not (path.name == INDEX and _ASV_INDEX in head)


def _packed(key: str, content: bytes, strategy: int) -> bytes:
    compressor = zlib.compressobj(1, strategy=strategy)
    text = base64.b64encode(compressor.compress(content) + compressor.flush())
    return b'receivePart("%b","%b")\n' % (key.encode(), text)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_NAME_LENGTH]
