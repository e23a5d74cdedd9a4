"""Lines of a requirements file."""

import contextlib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from mlperf_track.model.errors import TrackError

_NAME = re.compile(r"([A-Za-z0-9][\w.-]*)\s*($|[\[<>=!~@;(])")
_OTHER_FILE = re.compile(r"-[rce]|--(requirement|constraint|editable)\b")


def parse_pins(text: str) -> list[str]:
    """Requirements and index options, without comments, hashes or spacing that changes nothing."""
    lines = []
    uncommented = "\n".join(re.sub(r"(^|\s)#.*", "", line) for line in text.removeprefix("\ufeff").splitlines())
    for written in uncommented.replace("\\\n", " ").splitlines():
        line = " ".join(re.sub(r"--hash[= ]\S+", "", written).split())
        if _OTHER_FILE.match(line):
            raise TrackError(f"{line!r} refers to other files, but the pins must stand in one")
        if line:
            lines.append(line)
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
    with contextlib.suppress(OSError, ValueError):
        content = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
        return list(content.get("build-system", {}).get("requires", []))
    return []


def overridden(lines: Iterable[str], overrides: Mapping[str, str | None]) -> list[str]:
    forced = {str(canonicalize_name(name)): version for name, version in overrides.items()}
    return [*without(lines, forced), *(f"{name}=={version}" for name, version in forced.items() if version)]
