"""The matrix's requirements, which asv hands to `pip install` with any flags that they hold."""

import logging
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from mlperf_track.measure.envs.base import Spec
from mlperf_track.model.errors import TrackError

log = logging.getLogger(__name__)

_INDEX_FLAGS = {"-i", "--index-url", "--extra-index-url", "-f", "--find-links"}
_OTHERS_WITH_VALUE = {"-C", "--config-settings", "--only-binary", "--no-binary", "-c", "--constraint", "--trusted-host"}
_UNSUPPORTED_WITH_VALUE = {"--install-option", "--global-option", "--upgrade-strategy", "--timeout", "--retries"}
_SWITCHES = {"-e", "--editable", "--pre", "--no-deps", "--no-index", "--no-build-isolation"}
# An environment that is synced exactly leaves nothing for these to do.
_NEEDLESS = {"-U", "--upgrade", "--force-reinstall", "-I", "--ignore-installed", "--no-cache-dir", "--use-pep517"}
_NEEDLESS |= {"-v", "--verbose", "-q", "--quiet"}
_warned: set[str] = set()


@dataclass
class Declarations:
    lines: list[str] = field(default_factory=list)  # resolved with everything else
    flagged: list[list[str]] = field(default_factory=list)  # arguments of an installation of its own, afterwards


def declarations(spec: Spec) -> Declarations:
    found = Declarations()
    for key, version in spec.requirements.items():
        if spec.is_conda and not key.startswith("pip+"):
            continue  # conda installs it
        declaration = f"{key.removeprefix('pip+')} {version}".strip()
        flags, words = _split(declaration)
        requirement = re.sub(r"^(\S+) (?=\d)", r"\1==", " ".join(words))  # a bare version is exact
        requirement = re.sub(r"^([\w.\[\],-]+) (?=[\w+]+://)", r"\1 @ ", requirement)
        if not requirement:
            raise TrackError(f"the matrix requirement {key!r} is an option for pip, not a package")
        if flags:
            editable = ["--editable"] if {"-e", "--editable"} & {*flags} and "://" not in requirement else []
            found.flagged.append(
                [*(flag for flag in flags if flag not in ("-e", "--editable")), *editable, requirement]
            )
        else:
            found.lines.append(requirement)
    return found


def _split(declaration: str) -> tuple[list[str], list[str]]:
    """The flags that uv is to get, and the requirement's words."""
    if not re.search(r"(^|\s)-", declaration):
        return [], declaration.split()  # a marker keeps its quotes
    try:
        remaining: Iterator[str] = iter(shlex.split(declaration))
    except ValueError as error:
        raise TrackError(f"the matrix requirement {declaration!r}: {error}") from None
    flags, words = [], []
    for word in remaining:
        name, has_value, value = word.partition("=")
        if name in _INDEX_FLAGS | _OTHERS_WITH_VALUE | _UNSUPPORTED_WITH_VALUE and not has_value:
            value = next(remaining, "")
        if not word.startswith("-"):
            words.append(word)
        elif name in _INDEX_FLAGS | _OTHERS_WITH_VALUE:
            flags += [name, value]
        elif name in _SWITCHES:
            flags.append(name)
        elif name not in _NEEDLESS | _warned:
            _warned.add(name)
            log.warning("pip's flag %s in the matrix has no effect here.", name)
    return flags, words
