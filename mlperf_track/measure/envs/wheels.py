"""Reads and writes wheels."""

import base64
import csv
import hashlib
import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlperf_track.model.errors import BuildError
from mlperf_track.store.files import replacing

_INSTALLER_FILES = ("INSTALLER", "REQUESTED", "direct_url.json")


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    requirements: list[str]  # without those of extras


def read_wheel(path: Path) -> Wheel:
    try:
        with zipfile.ZipFile(path) as archive:
            metadata = BytesHeaderParser().parsebytes(archive.read(f"{_dist_info(archive.namelist())}/METADATA"))
        needs = [Requirement(" ".join(line.split())) for line in metadata.get_all("Requires-Dist", [])]
    except (zipfile.BadZipFile, KeyError, StopIteration, ValueError) as error:
        raise BuildError(f"the build gave an invalid wheel, {path.name}: {' '.join(str(error).split())}") from None
    required = [str(need) for need in needs if "extra ==" not in str(need.marker)]
    return Wheel(canonicalize_name(metadata["Name"]), metadata["Version"], required)


def wheel_contents(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {item.filename: archive.read(item) for item in archive.infolist() if not item.is_dir()}


def executables(path: Path) -> set[str]:
    with zipfile.ZipFile(path) as archive:
        return {item.filename for item in archive.infolist() if item.external_attr >> 16 & 0o100}


def write_wheel(path: Path, files: Mapping[str, bytes], executable: frozenset[str] = frozenset()) -> None:
    record_name = f"{_dist_info(list(files))}/RECORD"
    contents = {name: data for name, data in files.items() if name != record_name}
    record = io.StringIO()
    rows = [(name, f"sha256={_checksum(data)}", len(data)) for name, data in contents.items()]
    csv.writer(record, lineterminator="\n").writerows([*rows, (record_name, "", "")])
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, data in {**contents, record_name: record.getvalue().encode()}.items():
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


def _checksum(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
