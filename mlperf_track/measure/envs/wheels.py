"""Reads and writes wheels."""

import io
import re
import zipfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from importlib.metadata import distribution
from pathlib import Path

from installer.records import Hash, RecordEntry
from installer.utils import Scheme, construct_record_file, copyfileobj_with_hashing
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlperf_track.measure.envs.requirements import name_of, without
from mlperf_track.model.errors import BuildError
from mlperf_track.store.files import replacing

_INSTALLER_FILES = ("INSTALLER", "REQUESTED", "direct_url.json")
_EXTRA = re.compile(r'extra == "([^"]*)"')


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    requirements: list[str]  # also those of extras
    extras: list[str]

    def needs(self, extras: Iterable[str]) -> list[str]:
        """The requirements with these extras, and with those that they name in turn."""
        chosen = set(extras)
        while True:
            lines = [line for text in self.requirements if (line := _under_extras(text, chosen))]
            own = [Requirement(line) for line in lines if name_of(line) == self.name]
            named = {canonicalize_name(extra) for need in own for extra in need.extras}
            if named <= chosen:
                return without(lines, [self.name])
            chosen |= named


def _under_extras(line: str, extras: Collection[str]) -> str | None:
    """The rest of a marker is left to the installer, which knows the measured Python."""
    named = {canonicalize_name(name) for name in _EXTRA.findall(line)}
    if named and named.isdisjoint(extras):
        return None
    always, never = 'python_version >= "0"', 'python_version < "0"'
    decided = _EXTRA.sub(lambda match: always if canonicalize_name(match[1]) in extras else never, line)
    return decided.removesuffix(f"; {always}").strip()


def read_wheel(path: Path) -> Wheel:
    try:
        with zipfile.ZipFile(path) as archive:
            metadata = BytesHeaderParser().parsebytes(archive.read(f"{_dist_info(archive.namelist())}/METADATA"))
        needs = [Requirement(" ".join(line.split())) for line in metadata.get_all("Requires-Dist", [])]
    except (zipfile.BadZipFile, KeyError, StopIteration, ValueError) as error:
        raise BuildError(f"the build gave an invalid wheel, {path.name}: {' '.join(str(error).split())}") from None
    extras = [str(canonicalize_name(name)) for name in metadata.get_all("Provides-Extra", [])]
    return Wheel(canonicalize_name(metadata["Name"]), metadata["Version"], list(map(str, needs)), extras)


def wheel_contents(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {item.filename: archive.read(item) for item in archive.infolist() if not item.is_dir()}


def executables(path: Path) -> set[str]:
    with zipfile.ZipFile(path) as archive:
        return {item.filename for item in archive.infolist() if item.external_attr >> 16 & 0o100}


def with_requirements(files: Mapping[str, bytes], wheel: Wheel) -> dict[str, bytes]:
    """A wheel's files, with its metadata saying what `wheel` requires."""
    name = f"{_dist_info(list(files))}/METADATA"
    first, rest = re.sub(rb"(?m)^(Requires-Dist|Provides-Extra):.*\n", b"", files[name]).split(b"\n", 1)
    added = [
        *(f"Provides-Extra: {extra}" for extra in wheel.extras),
        *(f"Requires-Dist: {n}" for n in wheel.requirements),
    ]
    return {**files, name: b"\n".join([first, *map(str.encode, added), rest])}


def write_wheel(path: Path, files: Mapping[str, bytes], executable: frozenset[str] = frozenset()) -> None:
    record_name = f"{_dist_info(list(files))}/RECORD"
    contents = {name: data for name, data in files.items() if name != record_name}
    entries = [*(_record_entry(name, data) for name, data in contents.items()), RecordEntry(record_name, None, None)]
    with construct_record_file((Scheme("purelib"), entry) for entry in entries) as record:
        contents[record_name] = record.read()
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, data in contents.items():
            item = zipfile.ZipInfo(name)
            item.external_attr = (0o100755 if name in executable else 0o100644) << 16
            archive.writestr(item, data)


def repack(package: str, folder: Path) -> str:
    """A requirement for our own copy of a pure-Python package, which then needs no index and has our version."""
    ours = distribution(package)
    path = folder / f"{package.replace('-', '_')}-{ours.version}-py3-none-any.whl"
    if not path.exists():
        files = [file for file in ours.files or () if file.parts[0] != ".." and file.suffix != ".pyc"]
        write_wheel(path, {str(file): file.read_binary() for file in files if file.name not in _INSTALLER_FILES})
    return f"{package} @ {path.as_uri()}"


def _dist_info(names: list[str]) -> str:
    return next(folder for folder in (name.partition("/")[0] for name in names) if folder.endswith(".dist-info"))


def _record_entry(name: str, data: bytes) -> RecordEntry:
    checksum, size = copyfileobj_with_hashing(io.BytesIO(data), io.BytesIO(), "sha256")
    return RecordEntry(name, Hash("sha256", checksum), size)
