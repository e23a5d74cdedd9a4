"""Lines of a requirements file."""

import contextlib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from mlperf_track.model.errors import TrackError

_NAME = re.compile(r"([A-Za-z0-9][\w.-]*)\s*($|[\[<>=!~@;(])")
_OTHER_FILE = re.compile(r"-[rce]|--(requirement|constraint|editable)\b")


def logical_lines(text: str) -> list[str]:
    """Requirements and options, without comments, hashes or spacing that changes nothing."""
    uncommented = "\n".join(re.sub(r"(^|\s)#.*", "", line) for line in text.removeprefix("\ufeff").splitlines())
    joined = re.sub(r"--hash[= ]\S+|--require-hashes", "", uncommented.replace("\\\n", " "))
    return [" ".join(line.split()) for line in joined.splitlines() if line.strip()]


def parse_pins(text: str) -> list[str]:
    lines = logical_lines(text)
    if line := next(filter(_OTHER_FILE.match, lines), None):
        raise TrackError(f"{line!r} refers to other files, but the pins must stand in one")
    return lines


def is_option(line: str) -> bool:
    return line.startswith("-")


def name_of(line: str) -> str:
    """The package's name, or the line itself if that is a path, a URL or an option."""
    match = _NAME.match(line)
    return canonicalize_name(match[1]) if match else line


def by_name(lines: Iterable[str]) -> dict[str, str]:
    return {name_of(line): line for line in lines}


def without(lines: Iterable[str], names: Iterable[str]) -> list[str]:
    unwanted = set(names)
    return [line for line in lines if name_of(line) not in unwanted]


def loosened(line: str) -> str:
    """An exact pin without its version, so that the resolver may move it if it must."""
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return line
    if not any(specifier.operator in ("==", "===") for specifier in requirement.specifier):
        return line
    requirement.specifier = SpecifierSet()
    return str(requirement)


def from_matrix(requirements: Mapping[str, str]) -> list[str]:
    """A bare version is exact, as asv passes it to pip."""
    lines = []
    for key, version in requirements.items():
        name = key.removeprefix("pip+").strip()
        if is_option(name):
            raise TrackError(f"the matrix requirement {key!r} is an option for pip, not a package")
        joint = "==" if version[:1].isdigit() else " @ " if "://" in version and not version.startswith("@") else ""
        lines.append(f"{name}{joint}{version}")
    return lines


def build_requirements(folder: Path) -> list[str]:
    """Those of the pyproject.toml beside the config, which asv adds to every environment."""
    return list(_pyproject(folder).get("build-system", {}).get("requires", []))


def declared_name(folder: Path) -> str:
    """That of the package in `folder`, or empty."""
    return canonicalize_name(str(_pyproject(folder).get("project", {}).get("name", "")))


def _pyproject(folder: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError):
        return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
    return {}


def overridden(lines: Iterable[str], overrides: Mapping[str, str | None]) -> list[str]:
    forced = {str(canonicalize_name(name)): version for name, version in overrides.items()}
    return [*without(lines, forced), *(f"{name}=={version}" for name, version in forced.items() if version)]
