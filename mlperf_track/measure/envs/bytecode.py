"""Keeps the bytecode of measured environments: out of the user's folders, never stale, and compiled once."""

import contextlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.envs.distributions import top_level
from mlperf_track.measure.envs.programs import shared_cache

_EARLIEST_DATE = 400_000_000  # 1982, as zip files know no date before 1980
_UNUSED_IN_STANDARD_LIBRARY = {"idlelib", "lib2to3", "site-packages", "test", "tests", "tkinter", "turtledemo"}


class Bytecode:
    def __init__(self, folder: Path) -> None:
        self.folder = folder  # for PYTHONPYCACHEPREFIX

    def drop(self, sources: Path) -> None:
        shutil.rmtree(self._of(sources), ignore_errors=True)

    def drop_unshared(self, site_packages: Path) -> None:
        for path in self._of(site_packages).glob("*"):
            if path.is_file():
                path.unlink()
            elif not path.is_symlink():
                shutil.rmtree(path)

    def renew(self, site_packages: Path, files: Mapping[str, str], is_commit: bool) -> None:
        """After a package was installed. `files` are its modules, with their SHA-256."""
        cached = self._of(site_packages)
        for module in set(map(top_level, files)):
            if (cached / module).is_symlink():
                (cached / module).unlink()
        if _date_by_content(site_packages, files) and is_commit:
            return  # the files that it shares with the previous commit keep their bytecode
        for module in set(map(top_level, files)):
            for file in cached.glob(f"{module}.*.pyc"):
                file.unlink()
            shutil.rmtree(cached / module, ignore_errors=True)
            source = site_packages / module / "__init__.py"
            if not is_commit and source.exists():
                shared = shared_cache() / "bytecode" / f"{module}-{digest(dict(files), source.stat().st_mtime_ns)}"
                cached.mkdir(parents=True, exist_ok=True)
                (cached / module).symlink_to(shared)

    def prepare(self, site_packages: Path) -> None:
        """Python writes nothing through a link to a folder that is yet to be made, or was cleaned away."""
        for link in self._of(site_packages).glob("*"):
            if link.is_symlink():
                link.readlink().mkdir(parents=True, exist_ok=True)

    def adopt_standard_library(self, python: Path) -> None:
        """The prefix hides the bytecode that came with Python."""
        for marker in python.resolve().parent.parent.glob("lib/python3*/os.py"):
            if (self._of(marker.parent) / "wsgiref").exists():
                continue
            for folder, children, _ in os.walk(marker.parent):
                children[:] = sorted(set(children) - _UNUSED_IN_STANDARD_LIBRARY - {"__pycache__"})
                cached = self._of(Path(folder))
                for file in Path(folder, "__pycache__").glob("*[0-9].pyc"):
                    if ".opt-" not in file.name:
                        cached.mkdir(parents=True, exist_ok=True)
                        with contextlib.suppress(FileExistsError):
                            (cached / file.name).symlink_to(file)

    def _of(self, sources: Path) -> Path:
        return self.folder / sources.relative_to(sources.anchor)


def _date_by_content(site_packages: Path, files: Mapping[str, str]) -> bool:
    """Python trusts bytecode while its source keeps its date and size, so equal dates must mean equal content.

    False if the files are links into uv's cache, which are not ours to change.
    """
    for name, checksum in files.items():
        if name.endswith(".py"):
            with contextlib.suppress(FileNotFoundError):  # see `_unshadow_suite`
                if (site_packages / name).stat().st_nlink > 1:
                    return False
                date = _EARLIEST_DATE + int(checksum, 16) % 2**30
                os.utime(site_packages / name, (date, date))
    return True
