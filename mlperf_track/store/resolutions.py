"""What each set of requirements first resolved to. Kept with the results, so that old commits don't drift."""

import re
from collections.abc import Callable
from pathlib import Path

from mlperf_track.store.files import MAX_SETTINGS_BYTES, read_text, write_atomic

FOLDER_NAME = "resolutions"
# Results get published and copied. A local path means nothing elsewhere, and a URL's user or query may be a secret.
_UNSHAREABLE = re.compile(r"\bfile:|^(-e +)?[./]|://[^/\s]*@|://\S*\?")


class Resolutions:
    def __init__(self, results: Path, cache: Path) -> None:
        self._shared = results / FOLDER_NAME
        self._local = cache / FOLDER_NAME  # also where earlier releases kept them all

    def get(self, key: str, resolve: Callable[[], list[str]], *, may_share: bool = True) -> list[str]:
        shared, local = self._shared / f"{key}.txt", self._local / f"{key}.txt"
        if shared.exists():
            return _read(shared)
        lines = _read(local) if local.exists() else resolve()
        place = shared if may_share and not any(map(_UNSHAREABLE.search, lines)) else local
        write_atomic(place, "".join(f"{line}\n" for line in lines))
        return lines

    def all(self) -> dict[str, list[str]]:
        return {path.stem: _read(path) for folder in (self._local, self._shared) for path in folder.glob("[!.]*.txt")}


def _read(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path, MAX_SETTINGS_BYTES).splitlines() if line.strip()]
