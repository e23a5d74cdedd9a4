"""uv.lock, poetry.lock and pylock.toml. Each lists packages for all platforms, and says in its own way which apply."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

Markers = Mapping[str, str]
_DEFAULT_INDEX = "https://pypi.org/simple"
# Poetry locks a package behind an extra only if something asks for that extra.
_ON_EXTRA, _ALWAYS = re.compile(r"""\bextra *== *["'][^"']*["']"""), 'python_version >= "0"'


class _UvEdge(msgspec.Struct):
    name: str
    version: str | None = None  # only where the file has several
    marker: str = ""
    extra: list[str] = []


class _UvPackage(msgspec.Struct, rename="kebab"):
    name: str
    version: str = ""
    source: dict[str, str] = {}
    dependencies: list[_UvEdge] = []
    optional_dependencies: dict[str, list[_UvEdge]] = {}
    dev_dependencies: dict[str, list[_UvEdge]] = {}


class _PoetryPackage(msgspec.Struct, rename="kebab"):
    name: str
    version: str
    python_versions: str = "*"
    markers: str | dict[str, str] = ""  # by group, where they differ
    source: dict[str, str] = {}
    dependencies: dict[str, str | dict[str, Any] | list[dict[str, Any]]] = {}


class _PylockPackage(msgspec.Struct):
    name: str
    version: str = ""
    marker: str = ""
    index: str = ""
    vcs: dict[str, str] = {}
    archive: dict[str, Any] = {}
    directory: dict[str, Any] = {}


def locked_lines(content: Mapping[str, Any], markers: Markers, folder: Path) -> list[str]:
    """The project's own code is left out: a script finds it in the working directory. Raises ValueError."""
    if "lock-version" in content:
        if not str(content["lock-version"]).startswith("1."):
            raise ValueError(f"it has lock-version {content['lock-version']}, and only 1.x is known")
        lines = _pylock(content, markers, folder)
    elif "metadata" in content and "package" in content:
        lines = _poetry(msgspec.convert(content["package"], list[_PoetryPackage]), markers)
    elif "version" in content and "requires-python" in content:
        lines = _uv(msgspec.convert(content.get("package", []), list[_UvPackage]), markers)
    else:
        raise ValueError("it is TOML, but no whole uv.lock, poetry.lock or pylock.toml")
    return sorted(set(lines))


def _uv(packages: Sequence[_UvPackage], markers: Markers) -> Iterator[str]:
    """Markers stand on the edges. From the project: its dependencies, then its groups and extras where they fit."""
    by_name: dict[str, list[_UvPackage]] = {}
    for package in packages:
        by_name.setdefault(package.name, []).append(package)
    required = {edge.name for package in packages for edge in _uv_edges(package)}
    roots = [each for each in packages if each.name not in required or {"editable", "virtual"} & each.source.keys()]
    chosen = {root.name: root for root in roots}
    seen: set[tuple[str, str]] = set()
    for start in (edge for root in roots for edge in _uv_edges(root)):
        pending = [start]
        while pending:
            edge = pending.pop()
            fitting = (each for each in by_name.get(edge.name, ()) if edge.version in (None, each.version))
            if _holds(edge.marker, markers) and (found := next(fitting, None)):
                package = chosen.setdefault(edge.name, found)
                for extra in {"", *edge.extra} - {name for each, name in seen if each == edge.name}:
                    seen.add((edge.name, extra))
                    pending += package.optional_dependencies.get(extra, []) if extra else package.dependencies
    for package in chosen.values():
        source = package.source
        if "git" in source:
            address, _, commit = source["git"].partition("#")
            yield f"{package.name} @ git+{address.partition('?')[0]}@{commit}"
        elif "url" in source:
            yield f"{package.name} @ {source['url']}"
        elif "registry" in source:
            yield from _from_index(package.name, package.version, source["registry"])


def _uv_edges(package: _UvPackage) -> Iterator[_UvEdge]:
    groups = (package.dependencies, *package.dev_dependencies.values(), *package.optional_dependencies.values())
    return (edge for group in groups for edge in group)


def _poetry(packages: Sequence[_PoetryPackage], markers: Markers) -> Iterator[str]:
    """From Poetry 2 on a package has its markers. Before, only the edges that lead to it had them."""
    leading_to: dict[str, list[str]] = {}
    for package in packages:
        for name, given in package.dependencies.items():
            edges = given if isinstance(given, list) else [given if isinstance(given, dict) else {}]
            leading_to.setdefault(canonicalize_name(name), []).extend(str(edge.get("markers", "")) for edge in edges)
    has_own_markers = any(package.markers for package in packages)
    chosen: dict[str, _PoetryPackage] = {}
    for package in sorted(packages, key=lambda package: Version(package.version)):
        name, own = canonicalize_name(package.name), package.markers
        conditions = list(own.values()) if isinstance(own, dict) else [own]
        conditions = conditions if has_own_markers else leading_to.get(name, [""])
        if any(_holds(_ON_EXTRA.sub(_ALWAYS, each), markers) for each in conditions) and _runs_on(package, markers):
            chosen[name] = package
    for package in chosen.values():
        kind, url = package.source.get("type"), package.source.get("url", "")
        if kind == "git":
            yield f"{package.name} @ git+{url}@{package.source.get('resolved_reference', 'HEAD')}"
        elif kind == "url":
            yield f"{package.name} @ {url}"
        elif kind not in ("directory", "file"):
            yield from _from_index(package.name, package.version, url)


def _runs_on(package: _PoetryPackage, markers: Markers) -> bool:
    with contextlib.suppress(InvalidSpecifier, KeyError):  # such as `*`
        return markers["python_full_version"] in SpecifierSet(package.python_versions)
    return True


def _pylock(content: Mapping[str, Any], markers: Markers, folder: Path) -> Iterator[str]:
    groups = frozenset(msgspec.convert(content.get("default-groups", []), list[str]))
    values = {**markers, "extras": frozenset(), "dependency_groups": groups}
    for package in msgspec.convert(content.get("packages", []), list[_PylockPackage]):
        if package.directory or not _holds(package.marker, values):
            continue
        if vcs := package.vcs:
            yield f"{package.name} @ {vcs.get('type')}+{vcs.get('url')}@{vcs.get('commit-id')}"
        elif archive := package.archive:
            yield f"{package.name} @ {archive.get('url') or (folder / str(archive.get('path'))).as_uri()}"
        else:
            yield from _from_index(package.name, package.version, package.index)


def _from_index(name: str, version: str, index: str) -> Iterator[str]:
    """The user's own index serves, but a build such as `2.5.0+cpu` is only on the one that the file names."""
    yield f"{canonicalize_name(name, validate=True)}=={Version(version)}"
    if Version(version).local and "://" in index and index.rstrip("/") != _DEFAULT_INDEX:
        yield f"--extra-index-url {index.split()[0]}"


def _holds(marker: str, values: Mapping[str, Any]) -> bool:
    if not marker:
        return True
    try:
        return Marker(marker).evaluate({"extra": "", **values})
    except (UndefinedComparison, UndefinedEnvironmentName) as error:
        raise ValueError(f"the marker {marker!r} can't be evaluated: {error}") from None
