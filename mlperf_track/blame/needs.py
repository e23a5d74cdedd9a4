"""The packages that a script needs: those of its PEP 723 block or else its imports, and what the user adds."""

import contextlib
import logging
import re
import sys
import tomllib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from mlperf_track.blame.workspace import Row, Workspace
from mlperf_track.history.index import IndexUnreachable, list_releases
from mlperf_track.measure.envs.distributions import in_environment, recorded, top_level
from mlperf_track.measure.envs.needs import Needs, NeedsReader
from mlperf_track.measure.envs.requirements import by_name, without
from mlperf_track.measure.runners.script_statements import imported_modules
from mlperf_track.model.errors import TrackError
from mlperf_track.store.files import MEGABYTE, read_text

log = logging.getLogger(__name__)

LARGEST_REQUIREMENTS = 8 * MEGABYTE  # with hashes they grow large
_BLOCK = re.compile(r"(?m)^# /// script[ \t]*\n((?:#(?: .*)?\n)+?)# ///[ \t]*$")
# No index can be asked which package has a module. For most, it is the one of that name.
_PACKAGES = {
    "attr": "attrs",
    "Bio": "biopython",
    "bs4": "beautifulsoup4",
    "Crypto": "pycryptodome",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "fitz": "pymupdf",
    "git": "gitpython",
    "grpc": "grpcio",
    "haiku": "dm-haiku",
    "hydra": "hydra-core",
    "imblearn": "imbalanced-learn",
    "jwt": "pyjwt",
    "mpl_toolkits": "matplotlib",
    "OpenSSL": "pyopenssl",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "pyro": "pyro-ppl",
    "pywt": "pywavelets",
    "ruamel": "ruamel-yaml",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "tree": "dm-tree",
    "umap": "umap-learn",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}
_SHARED_BY_MANY = {"azure", "google", "jaraco", "nvidia", "zope"}  # the package of such a name is another one


class _Block(msgspec.Struct, rename="kebab"):
    dependencies: list[str] | None = None
    requires_python: str = ""


@dataclass(frozen=True)
class ScriptNeeds:
    lines: Sequence[str]  # as declared
    extras: Sequence[str]  # of the package that is followed
    modules: Collection[str]  # imported, from outside the standard library and the script's folder
    is_declared: bool  # by a PEP 723 block, so that no import is looked up
    pythons: SpecifierSet


def script_needs(workspace: Workspace, package: str | None) -> ScriptNeeds:
    path, suite = Path(workspace.request.script).expanduser().absolute(), workspace.request.suite
    source = workspace.runner.script.source
    block, pythons = _read_block(source, path)
    declared = read_requirements(workspace, package, block.dependencies or ())
    added = read_requirements(workspace, package, suite.with_packages, map(Path, suite.with_requirements))
    helpers = workspace.runner.helpers
    modules = imported_modules(source)
    for file in (file for files in helpers.values() for file in files):
        with contextlib.suppress(SyntaxError, ValueError):  # importing it will say so
            modules |= imported_modules(file.read_bytes())
    own = {name for name in helpers if package_of(name) != package}
    return ScriptNeeds(
        lines=[*without(declared.lines, by_name(added.lines)), *added.lines],
        extras=sorted({*declared.extras, *added.extras}),
        modules=modules - own - sys.stdlib_module_names - {"__main__"},
        is_declared=block.dependencies is not None,
        pythons=pythons,
    )


def read_requirements(
    workspace: Workspace, package: str | None, lines: Iterable[str] = (), files: Iterable[Path] = ()
) -> Needs:
    """A line for `package` gives only its extras."""

    def read(path: Path) -> str:
        if not path.is_file():
            raise TrackError(f"the requirements file {path} does not exist")
        return read_text(path, LARGEST_REQUIREMENTS)

    cache = workspace.blank().cache_path  # no repository is measured here, and this folder stands for none
    reader = NeedsReader(read, Path.cwd(), cache, cache, frozenset(filter(None, [package])), cache)
    return reader.needs(lines, [file.expanduser().absolute() for file in files])


def package_of(module: str) -> str:
    return canonicalize_name(_PACKAGES.get(module, module))


def packages_to_add(
    workspace: Workspace, needs: ScriptNeeds, names: Collection[str], open_row: Callable[[], Row]
) -> list[str]:
    """For the imports that nothing at the bad end provides. `names` are the packages that are installed there."""
    unclear = {module for module in needs.modules if package_of(module) not in names} - _SHARED_BY_MANY
    if needs.is_declared or not unclear:
        return []
    row = open_row()
    with row.session.environment.install(row.bad.hash) as installation:
        files = (path for each in in_environment(installation.python).values() for path in recorded(each))
        unclear -= set(map(top_level, files))
    found = sorted({package_of(module) for module in unclear if _exists(workspace, package_of(module), needs)})
    if found:
        log.info("Installing %s for the script's imports", ", ".join(found))
    return found


def _exists(workspace: Workspace, package: str, needs: ScriptNeeds) -> bool:
    project = workspace.blank(needs.lines)
    try:
        return bool(list_releases(package, project.pythons(), project.config))
    except IndexUnreachable:
        raise
    except TrackError:
        return False  # the import may be optional. If it is not, running the script will name it


def _read_block(source: str, path: Path) -> tuple[_Block, SpecifierSet]:
    found = _BLOCK.search(source)
    text = re.sub(r"(?m)^# ?", "", found[1]) if found else ""
    try:
        block = msgspec.convert(tomllib.loads(text), _Block)
        return block, SpecifierSet(block.requires_python)
    except ValueError as error:
        raise TrackError(f"{path}: its `# /// script` block can't be read: {error}") from None
