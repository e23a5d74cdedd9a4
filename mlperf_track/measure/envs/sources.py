"""Which of a commit's files can reach its installation. In doubt, a file counts."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any

from mlperf_track.history.git import TreeEntry
from mlperf_track.measure.envs.base import digest

# Top-level names that hold no library code unless the build says so.
_ASIDE = re.compile(
    r"docs?|tests?|examples?|tutorials?|benchmarks|asv_bench|\.asv|\.(github|circleci|ci|devcontainer|vscode)"
    r"|.*\.(md|rst)|(README|LICENSE|COPYING|AUTHORS|CHANGES|CHANGELOG|CITATION)(\.txt|\.cff)?|asv\.conf\.jsonc?"
    r"|\.(pre-commit-config|readthedocs|gitlab-ci|travis|codecov)\.ya?ml|\.(flake8|editorconfig|mailmap|clang-format)"
    r"|(mypy|pytest|tox)\.ini|mkdocs\.yml"
)
_BUILD_SCRIPTS = ("setup.py", "hatch_build.py", "pdm_build.py", "build.py", "meson.build", "Cargo.toml", "build.rs")
_BUILD_TABLES = (
    *("hatch.build", "flit", "pdm.build", "poetry.build", "poetry.include", "poetry.packages"),
    *("maturin", "scikit-build", "uv.build-backend"),
)
_KNOWN_BACKENDS = re.compile("setuptools|hatchling|flit_core|pdm|poetry|maturin|mesonpy|scikit_build_core|uv_build")
DOCUMENTS = (".md", ".rst")
_SYMLINK = "120000"


@dataclass(frozen=True)
class Sources:
    files: dict[str, TreeEntry]  # relative to the folder that is built
    build_text: str  # what steers the build, with every path that it may name in quotes
    finds_namespaces: bool  # folders without `__init__.py` can be installed

    @property
    def key(self) -> str:
        return digest(self.files)

    def mentions(self, name: str) -> bool:
        return _mentions(self.build_text, name)


def read_sources(
    tree: Mapping[str, TreeEntry], text: Callable[[TreeEntry], str], subdir: str, commands: str
) -> Sources:
    files = {posixpath.relpath(path, subdir): entry for path, entry in tree.items()} if subdir != "." else dict(tree)

    def read(name: str) -> str:
        return text(files[name]) if name in files else ""

    pyproject = _parse_toml(read("pyproject.toml"))
    tables = json.dumps([_without_exclusions(_table(pyproject, f"tool.{name}")) for name in _BUILD_TABLES], default=str)
    setuptools = json.dumps(_without_exclusions(_table(pyproject, "tool.setuptools")), default=str)
    # A README that setup.py reads is the package's description.
    scripts = re.sub(r"README[\w.]*", "", "\n".join(map(read, _BUILD_SCRIPTS)))
    options = "".join(re.findall(r"(?ms)^\[options.*?(?=^\[|\Z)", read("setup.cfg")))
    build_text = "\n".join([tables, setuptools, scripts, _quoted(options, read("CMakeLists.txt"), commands)])
    for path, entry in files.items():
        # One top-level document that links to another brings neither into the build.
        is_document = "/" not in path and path.endswith(DOCUMENTS) and not _mentions(build_text, path)
        if entry.mode == _SYMLINK and not is_document:
            build_text += _quoted(text(entry))

    finds = _namespace_search(pyproject, "find_namespace" in scripts + options)
    backend = str(_table(pyproject, "build-system.build-backend") or "setuptools")
    unknown_backend = not _KNOWN_BACKENDS.match(backend) or _table(pyproject, "build-system.backend-path")
    if unknown_backend or "__init__.py" in files or re.search(r'"(\./?"|/?\*)', tables):
        return Sources(files, build_text, finds_namespaces=True)

    def is_aside(top: str) -> bool:
        name = top.rpartition("/")[2]
        importable = f"{top}/__init__.py" in files or (top not in files and "." not in name and finds(name))
        return bool(_ASIDE.fullmatch(name)) and not importable and not _mentions(build_text, name)

    aside = set(filter(is_aside, {top_of(path) for path in files}))
    relevant = {path: entry for path, entry in files.items() if top_of(path) not in aside}
    return Sources(relevant, build_text, finds_namespaces=any(map(finds, map(top_of, relevant))))


def top_of(path: str) -> str:
    """The top-level file or folder; outside the folder that is built, the one beside it."""
    above = path[: 3 * path.count("../")] if path.startswith("../") else ""
    return above + path.removeprefix(above).partition("/")[0]


def _quoted(*texts: str) -> str:
    return json.dumps(re.findall(r"[\w./-]+", " ".join(texts)))


def _mentions(build_text: str, name: str) -> bool:
    return re.search(rf"""["'/]{re.escape(name)}(\.\w+)*["'/*]""", build_text) is not None


def _namespace_search(pyproject: Mapping[str, Any], in_script: bool) -> Callable[[str], bool]:
    """Whether setuptools would take a top-level folder without `__init__.py` for a package."""
    find = _table(pyproject, "tool.setuptools.packages.find")
    if not isinstance(find, dict) or not find.get("namespaces", True) or "." not in find.get("where", ["."]):
        return lambda name: in_script
    included = [pattern.partition(".")[0] for pattern in find.get("include", ["*"])]
    excluded = [pattern for pattern in find.get("exclude", []) if pattern.endswith("*")]  # others spare subfolders
    return lambda name: any(fnmatch(name, p) for p in included) and not any(fnmatch(name, p) for p in excluded)


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return {}  # the build will say so


def _table(content: Any, path: str) -> Any:
    for key in path.split("."):
        content = content.get(key) if isinstance(content, dict) else None
    return content


def _without_exclusions(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_exclusions(item) for key, item in value.items() if not key.startswith(("exclude", "sdist"))}
