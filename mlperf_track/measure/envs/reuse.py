"""Proves that an earlier build holds for another commit, once the files that it only shipped are exchanged."""

import hashlib
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from mlperf_track.history.git import TreeEntry
from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.envs.observation import Observed, folders_of
from mlperf_track.measure.envs.pyproject import Pyproject
from mlperf_track.measure.envs.wheels import Wheel, executables, wheel_contents, with_requirements, write_wheel

_LIBRARIES = (".so", ".dylib")
_PLAIN_MODES = ("100644", "100755")
_STEERS_CHECKOUT = (".gitattributes", ".gitmodules")

Files = Mapping[str, TreeEntry]
Read = Callable[[TreeEntry], bytes]


class NeedsBuild(Exception):
    """Nothing proves that the change to this file leaves the rest of the build alone."""


@dataclass(frozen=True)
class Donor:
    """A real build."""

    files: dict[str, TreeEntry]  # of its commit
    members: dict[str, str]  # name in the wheel → git's hash of its content
    wheel: Wheel
    observed: Observed | None


@dataclass(frozen=True)
class Patch:
    wheel: Wheel
    members: dict[str, TreeEntry | None] = field(default_factory=dict)  # name in the wheel → content; None: removed


def describe(path: Path, wheel: Wheel, files: Files, observed: Observed | None) -> Donor:
    algorithm = "sha256" if any(len(entry.hash) > 40 for entry in files.values()) else "sha1"
    members = {
        name: hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest()
        for name, data in wheel_contents(path).items()
    }
    if observed:
        packed = {file: names for file, names in observed.packed.items() if file in files}
        altered = {file for file, names in packed.items() if any(members.get(n) != files[file].hash for n in names)}
        observed = replace(observed, used=observed.used | altered, packed=packed)
    return Donor(dict(files), members, wheel, observed)


def installed_key(donor: Donor, patch: Patch) -> str:
    """Names what the patched wheel installs, without the description and licences that no code runs."""
    members = donor.members | {name: entry.hash if entry else "" for name, entry in patch.members.items()}
    kept = {
        name: content
        for name, content in members.items()
        if content and (".dist-info/" not in name or name.endswith("/entry_points.txt"))
    }
    return digest(kept, patch.wheel.name, patch.wheel.version, sorted(patch.wheel.requirements))


def apply_patch(path: Path, donor: Donor, patch: Patch, read: Read, target: Path) -> None:
    files = {name: data for name, data in wheel_contents(path).items() if name not in patch.members}
    written = {name: entry for name, entry in patch.members.items() if entry}
    executable = executables(path) | {name for name, entry in written.items() if entry.mode == "100755"}
    if patch.wheel != donor.wheel:
        files = with_requirements(files, patch.wheel)
    write_wheel(target, files | {name: read(entry) for name, entry in written.items()}, frozenset(executable))


@dataclass
class Proof:
    """That `donor` can stand for the commit with `files`."""

    donor: Donor
    files: Files
    read: Read
    pyproject: str  # its path
    build_packages: list[str]

    def patch(self) -> Patch:
        """Raises NeedsBuild."""
        patch = Patch(self.donor.wheel)
        for path in sorted({path for path, _ in self.donor.files.items() ^ self.files.items()}):
            before, after = self.donor.files.get(path), self.files.get(path)
            modes = {entry.mode for entry in (before, after) if entry}
            is_plain = len(modes) == 1 and modes <= {*_PLAIN_MODES} and not path.endswith(_STEERS_CHECKOUT)
            if not is_plain or path in self._seen.used or path in self._seen.probed:
                raise NeedsBuild(path)
            if path in self._seen.described:
                patch = replace(patch, wheel=self._described(path, patch.wheel))
            elif path == self.pyproject:
                raise NeedsBuild(path)  # we read it ourselves, to choose the backend
            if not (before and after):
                self._check_surroundings(path)
            names = self._seen.packed.get(path, []) if before else self._names_of_new(path)
            patch.members.update(dict.fromkeys(names, after))
        return patch

    @property
    def _seen(self) -> Observed:
        if self.donor.observed is None:
            raise NeedsBuild("an unwatched build")
        return self.donor.observed

    @cached_property
    def _shared_folders(self) -> set[str]:
        return folders_of(self.donor.files) & folders_of(self.files)

    def _described(self, path: str, wheel: Wheel) -> Wheel:
        """The backend read it: as its settings, or as the package's description."""
        if path not in self.files or self.pyproject not in self.files or self.pyproject not in self.donor.files:
            raise NeedsBuild(path)
        try:
            before, after = (Pyproject(self.read(files[self.pyproject])) for files in (self.donor.files, self.files))
            if path == posixpath.join(posixpath.dirname(self.pyproject), before.readme):
                return wheel
            if path == self.pyproject and before.builds_like(after, self.build_packages):
                unchanged = before.requirements() == after.requirements()
                return wheel if unchanged else replace(wheel, requirements=after.requirements(), extras=after.extras())
        except (ValueError, TypeError, AttributeError):
            pass  # the build will say what is wrong with it
        raise NeedsBuild(path)

    def _check_surroundings(self, path: str) -> None:
        """A file that comes or goes is noticed by whoever lists its folder, or seeks it along a search path."""
        seen, folder = self._seen, posixpath.dirname(path)
        file = PurePosixPath(path)
        if file.name == "__init__.py" and folder in self._shared_folders and folder in seen.listed:
            raise NeedsBuild(path)  # the folder becomes a package, or ceases to be one
        while folder not in self._shared_folders:
            if folder in seen.probed or folder in seen.used:
                raise NeedsBuild(path)
            folder = posixpath.dirname(folder)
        used_files = [PurePosixPath(other) for other in seen.used if other in self.donor.files]
        if folder in seen.used or any(other.name == file.name or other.parent == file.parent for other in used_files):
            raise NeedsBuild(path)

    def _names_of_new(self, path: str) -> list[str]:
        """Only the backend can have noticed it. To spare a compilation, it goes where the files of its kind went."""
        file = PurePosixPath(path)
        folders = [str(folder) for folder in file.parents[:-1]]
        if next((folder for folder in folders if folder in self._shared_folders), "") not in self._seen.listed:
            return []
        if not any(name.endswith(_LIBRARIES) for name in self.donor.members):
            raise NeedsBuild(path)
        for folder in folders:
            kin = [
                other for other in self.donor.files if other.startswith(f"{folder}/") and other.endswith(file.suffix)
            ]
            if kin and file.suffix:
                return self._names_like(path, kin)
        raise NeedsBuild(path)

    def _names_like(self, path: str, kin: list[str]) -> list[str]:
        packed = self._seen.packed
        if not any(other in packed for other in kin):
            return []
        prefixes = {other.removesuffix(name) for other in kin for name in packed.get(other, [""])}
        prefix = prefixes.pop()
        name = path.removeprefix(prefix)
        if prefixes or not path.startswith(prefix) or name in self.donor.members:
            raise NeedsBuild(path)
        ships_only_packages = all(_in_package(other, self.donor.files) for other in kin)
        if path.endswith(".py") and ships_only_packages and not _in_package(path, self.files):
            raise NeedsBuild(path)
        return [name]


def _in_package(path: str, files: Files) -> bool:
    return f"{posixpath.dirname(path)}/__init__.py" in files
