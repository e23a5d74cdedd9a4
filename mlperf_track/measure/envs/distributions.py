"""Reads what is installed, and picks the files that prove it."""

import base64
import contextlib
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from importlib.metadata import Distribution, distributions
from pathlib import Path

from installer.records import Hash, parse_record_file
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_PROOF_FILES = 4
# Wheels ship these by accident, and other folders of the same name rightly hide them.
STRAY_PACKAGES = frozenset({"benchmarks", "doc", "docs", "examples", "scripts", "test", "tests", "tools"})


def installed(folders: Iterable[str | Path]) -> dict[str, Distribution]:
    found: dict[str, Distribution] = {}
    for distribution in distributions(path=[str(folder) for folder in folders]):
        if name := _header(distribution, "Name"):
            found.setdefault(canonicalize_name(name), distribution)
    return found


def in_environment(python: Path) -> dict[str, Distribution]:
    return installed(python.parent.parent.glob("lib/*/site-packages"))


def marker_values(python: str) -> dict[str, str]:
    """Those that differ between our Python and that version of it, such as `3.12`."""
    if not (version := re.match(r"(\d+\.\d+)(\.\d+)?", python)):
        return {}
    return {"python_version": version[1], "python_full_version": version[1] + (version[2] or ".99")}


def requirements_of(distribution: Distribution, python: str) -> list[Requirement]:
    """Those that apply on that version of Python, with no extra."""
    found = []
    for line in distribution.requires or ():
        with contextlib.suppress(ValueError):  # old uploads have lines that no longer parse
            requirement = Requirement(line)
            if requirement.marker is None or requirement.marker.evaluate({**marker_values(python), "extra": ""}):
                found.append(requirement)
    return found


def versions(found: Mapping[str, Distribution]) -> dict[str, str]:
    return {name: _header(found[name], "Version") for name in sorted(found)}


def _header(distribution: Distribution, field: str) -> str:
    """The standard parser reads each long description too, which takes a second for an ML stack."""
    text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    match = re.search(rf"(?m)^{field}: *(\S+)", text)
    return match[1] if match else ""


def is_from_index(distribution: Distribution) -> bool:
    return distribution.read_text("direct_url.json") is None


def recorded(distribution: Distribution) -> dict[str, str]:
    """Each installed file, and its checksum as the wheel declared it."""
    rows = filter(None, (distribution.read_text("RECORD") or "").splitlines())
    return {path: checksum for path, checksum, _ in parse_record_file(rows)}


def recorded_modules(distribution: Distribution) -> dict[str, str]:
    """Each importable file's SHA-256."""
    files = {}
    for path, checksum in recorded(distribution).items():
        if checksum.startswith("sha256=") and path.endswith((".py", ".so")) and top_level(path).isidentifier():
            files[path] = base64.urlsafe_b64decode(f"{Hash.parse(checksum).value}==").hex()
    return files


def top_level(path: str) -> str:
    return path.partition("/")[0].partition(".")[0]


def proofs(files: Mapping[str, str], changed: Collection[str] = ()) -> dict[str, dict[str, str]]:
    """A few files for each top-level module: first those that the commit changed, then those that hold a version."""
    changed_tails = {path.split("/", depth)[-1] for path in changed for depth in range(3)}

    def rank(path: str) -> tuple[bool, int, bool, bool]:
        return path not in changed_tails, path.count("/"), not path.endswith("/__init__.py"), "version" not in path

    modules = {top_level(path) for path in files if "/" not in path or path == f"{top_level(path)}/__init__.py"}
    chosen: dict[str, dict[str, str]] = {name: {} for name in modules - STRAY_PACKAGES - sys.stdlib_module_names}
    for path in sorted(files, key=rank):
        its_files = chosen.get(top_level(path))
        # Libraries can be hundreds of megabytes, so one counts only if it is the module itself.
        if its_files is not None and len(its_files) < _PROOF_FILES and (path.endswith(".py") or "/" not in path):
            its_files[path] = files[path]
    return chosen
