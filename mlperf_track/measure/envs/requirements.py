"""Lines of a requirements file."""

import re
from collections.abc import Iterable, Mapping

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


def overridden(lines: Iterable[str], overrides: Mapping[str, str | None]) -> list[str]:
    forced = {str(canonicalize_name(name)): version for name, version in overrides.items()}
    return [*without(lines, forced), *(f"{name}=={version}" for name, version in forced.items() if version)]
