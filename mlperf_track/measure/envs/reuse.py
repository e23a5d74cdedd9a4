"""Gives a commit the compiled parts of an earlier build, when only its Python files differ."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mlperf_track.history.git import TreeEntry
from mlperf_track.measure.envs.sources import DOCUMENTS, Sources, top_of
from mlperf_track.measure.envs.wheels import executables, wheel_contents, write_wheel

_NATIVE_SOURCE = re.compile(
    r".*(\.(c|cc|cpp|cxx|cu|cuh|h|hpp|m|mm|pyx|pxd|pxi|rs|f|f90|pyf|go|zig|s|in|cmake|proto)|CMakeLists\.txt|meson\.build)",
    re.IGNORECASE,
)
_LIBRARIES = (".so", ".dylib")
_PYTHON = (".py", ".pyi")
_PLAIN_MODES = ("100644", "100755")

Patch = dict[str, TreeEntry | None]  # name in the wheel → its new content; None: removed


class NeedsBuild(Exception):
    """A change may reach the compiled parts, or it is unclear whether a build would ship it."""


@dataclass(frozen=True)
class Donor:
    """A real build with compiled parts."""

    files: dict[str, TreeEntry]  # its sources
    shipped: dict[str, str]  # the sources that its wheel holds unchanged → their names there
    made: list[str]  # the wheel's other files


def describe(wheel: Path, sources: Sources) -> Donor | None:
    """None if nothing was compiled, or if mypyc did it, which compiles Python files."""
    contents = wheel_contents(wheel)
    if not any(name.endswith(_LIBRARIES) for name in contents) or any("__mypyc" in name for name in contents):
        return None
    algorithm = "sha1" if len(next(iter(sources.files.values())).hash) == 40 else "sha256"
    blobs = {
        name: hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() for name, data in contents.items()
    }
    shipped = {}
    for path, entry in sources.files.items():
        names = (path.split("/", depth)[-1] for depth in range(3))  # under src/ or the like
        if name := next((name for name in names if blobs.get(name) == entry.hash), None):
            shipped[path] = name
    return Donor(sources.files, shipped, sorted(contents.keys() - shipped.values()))


def plan_patch(donor: Donor, sources: Sources) -> Patch:
    """Raises NeedsBuild unless every difference is sure to leave the compiled parts as they are."""
    files = {**donor.files, **sources.files}
    native = {
        top_of(path)
        for path, entry in files.items()
        if _NATIVE_SOURCE.fullmatch(path) or entry.mode not in _PLAIN_MODES
    }
    patch: Patch = {}
    for path in files:
        if donor.files.get(path) == sources.files.get(path):
            continue
        top = top_of(path)
        feeds_build = top in native or top == path or top.startswith("../") or sources.mentions(top)
        if files[path].mode not in _PLAIN_MODES or _may_be_compiled(path, donor, sources):
            raise NeedsBuild(path)
        name = _name_in_wheel(path, donor, sources)
        if feeds_build and not (path.endswith(DOCUMENTS) or (name and path.endswith(_PYTHON))):
            raise NeedsBuild(path)
        if name:
            patch[name] = sources.files.get(path)
    return patch


def apply_patch(wheel: Path, patch: Patch, content: Callable[[TreeEntry], bytes], target: Path) -> None:
    files = {name: data for name, data in wheel_contents(wheel).items() if name not in patch}
    written = {name: entry for name, entry in patch.items() if entry}
    executable = (executables(wheel) - patch.keys()) | {
        name for name, entry in written.items() if entry.mode == "100755"
    }
    write_wheel(target, files | {name: content(entry) for name, entry in written.items()}, frozenset(executable))


def _may_be_compiled(path: str, donor: Donor, sources: Sources) -> bool:
    """The build names the file or imports its package, or made something of the same name."""
    file = PurePosixPath(path)
    stem = posixpath.splitext(donor.shipped.get(path, path))[0]
    package = re.escape(donor.shipped.get(path, path).partition("/")[0])
    return (
        any(f"/{made.partition('.')[0]}".endswith(f"/{stem}") or f"/{path}".endswith(f"/{made}") for made in donor.made)
        or sources.mentions(file.name)
        or re.search(rf"(?m)^\s*(from|import)\s+{package}\b", sources.build_text) is not None
    )


def _name_in_wheel(path: str, donor: Donor, sources: Sources) -> str | None:
    """A new file goes where the nearest files of its kind went."""
    if path in donor.files:
        return donor.shipped.get(path)
    file = PurePosixPath(path)
    if file.suffix == ".py" and f"{file.parent}/__init__.py" not in sources.files and not sources.finds_namespaces:
        raise NeedsBuild(path)
    for folder in file.parents[:-1]:
        prefixes = {
            _prefix(other, donor.shipped)
            for other in donor.files
            if other.startswith(f"{folder}/") and other.endswith(file.suffix)
        }
        if len(prefixes) == 1:
            prefix = prefixes.pop()
            return None if prefix is None else path.removeprefix(prefix)
        if prefixes:
            break
    raise NeedsBuild(path)


def _prefix(path: str, shipped: Mapping[str, str]) -> str | None:
    return path.removesuffix(shipped[path]) if path in shipped else None
