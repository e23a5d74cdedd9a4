"""What a pyproject.toml says about a build."""

import contextlib
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# By the packaging standards, a backend copies these to the wheel's metadata as they are.
_METADATA = (
    *("dependencies", "optional-dependencies"),
    *("authors", "classifiers", "description", "keywords", "maintainers", "urls"),
)


class Pyproject:
    def __init__(self, content: bytes) -> None:
        """Raises ValueError."""
        self._content = tomllib.loads(content.decode("utf-8-sig"))

    @classmethod
    def in_folder(cls, folder: Path) -> "Pyproject":
        """Empty if there is none that can be read."""
        with contextlib.suppress(OSError, ValueError):
            return cls((folder / "pyproject.toml").read_bytes())
        return cls(b"")

    def __getitem__(self, path: str) -> Any:
        """None if it is absent."""
        found: Any = self._content
        for key in path.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found

    @property
    def name(self) -> str:
        return canonicalize_name(str(self["project.name"] or ""))

    @property
    def build_requirements(self) -> list[str]:
        return list(self["build-system.requires"] or ())

    @property
    def readme(self) -> str:
        return str(self["project.readme.file"] or self["project.readme"] or "")

    def extras(self) -> list[str]:
        return [canonicalize_name(name) for name in self["project.optional-dependencies"] or ()]

    def requirements(self) -> list[str]:
        """As a wheel lists them."""
        needs = [Requirement(line) for line in self["project.dependencies"] or ()]
        for extra, lines in (self["project.optional-dependencies"] or {}).items():
            for need in map(Requirement, lines):
                condition = f'extra == "{canonicalize_name(extra)}"'
                need.marker = Marker(f"({need.marker}) and {condition}" if need.marker else condition)
                needs.append(need)
        return list(map(str, needs))

    def builds_like(self, other: "Pyproject", build_packages: Collection[str]) -> bool:
        """Whether they differ only in metadata, and in the tables of tools that take no part in the build."""
        computes_requirements = any("dependencies" in key for key in self["project.dynamic"] or ())
        if computes_requirements and self.requirements() != other.requirements():
            return False
        return self._build_settings(build_packages) == other._build_settings(build_packages)

    def _build_settings(self, build_packages: Collection[str]) -> dict[str, Any]:
        foreign = [name for name in self["tool"] or () if not any(_owns(package, name) for package in build_packages)]
        return _without(self._content, ["dependency-groups"]) | {
            "project": _without(self["project"] or {}, _METADATA),
            "tool": _without(self["tool"] or {}, foreign),
        }


def _owns(package: str, table: str) -> bool:
    """`tool.NAME` belongs to the package of that name, give or take: flit_core reads `tool.flit`."""
    word = canonicalize_name(table).partition("-")[0]
    return word in package or (package == "setuptools" and word in ("distutils", "wheel"))


def _without(table: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: table[key] for key in table.keys() - keys}
