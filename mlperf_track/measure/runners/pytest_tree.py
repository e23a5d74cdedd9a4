"""The folder that one side runs pytest in: the working tree's suite and data around the commit's code.

No way of importing can reach the working tree's library from here, and what a test writes stays here.
"""

import contextlib
import itertools
import os
import shutil
from pathlib import Path

from mlperf_track.history.command import GitError, run_git
from mlperf_track.measure.envs.base import Installation
from mlperf_track.measure.runners.base import files_under, is_left_out
from mlperf_track.measure.runners.pytest_files import PYTEST_FILES, SuiteFiles
from mlperf_track.model.settings import Config

# Data is copied, since a test may overwrite it. Past these limits it is linked.
LARGEST_COPY = 64 * 2**20  # bytes
MOST_COPIED = 512 * 2**20
MOST_UNTRACKED_FILES = 2000  # in one folder and below
_CODE = (".py", ".pyc", ".so", ".pyd")


class Tree:
    def __init__(self, config: Config, suite: SuiteFiles, installation: Installation, folder: Path) -> None:
        self._config, self._suite, self._installation = config, suite, installation
        self._outside = [path for path in suite.paths() if not path.is_relative_to(suite.root)]
        self._origin = Path(os.path.commonpath([suite.root.parent, *self._outside]))
        self._folder = folder
        self.checkout = installation.checkout if _is_own_history(config, suite.root, installation) else None
        self._runs_in_place = bool(self.checkout and installation.from_checkout)
        self._tracked = _tracked_paths(suite.root)
        self._folders = self._suite_folders()
        self._above_suite = {above for path in (*self._folders, *suite.loose) for above in path.parents}
        self._copied = 0
        self.first_on_path: list[Path] = []  # folders where a package lies with its tests inside

    def place_of(self, path: Path) -> Path:
        return self._folder / path.relative_to(self._origin)

    def build(self) -> None:
        self._merge(self._suite.root, self.checkout, in_package=False)
        self.place_of(self._config.folder).mkdir(parents=True, exist_ok=True)
        for file in {file for path in self._outside for file in files_under(path, self._config)}:
            self._copy(file)

    def _suite_folders(self) -> set[Path]:
        suite = self._suite
        modules = set(self._installation.expected)
        folders = {each for each in suite.folders | suite.shared_folders if modules != {each.name}}
        if self._runs_in_place:
            others = (path for path in self._tracked if path.suffix == ".py" and path not in suite.loose)
            has_other_code = any(folders.isdisjoint(path.parents) for path in others)
            return folders if has_other_code else set()  # the code under test then lies among the tests
        # What the library didn't install can't be part of it.
        named = {path if path.is_dir() else path.parent for path in suite.named} - {suite.root}
        return folders | {folder for folder in named if not self._touches_library(folder)}

    def _touches_library(self, folder: Path) -> bool:
        if not folder.is_relative_to(self._suite.root):
            return False
        modules = self._installation.expected
        below = (path.name for path in self._tracked if folder in path.parents)
        names = {name.removesuffix(".py") for name in (*folder.relative_to(self._suite.root).parts, *below)}
        return not modules or not names.isdisjoint({"src", "setup", "pyproject.toml", *modules})

    def _merge(self, own: Path, commits: Path | None, *, in_package: bool) -> None:
        """Fill the place of the working tree's folder `own`. `commits` is the same folder of the commit."""
        for name in sorted({*_names(own), *_names(commits)} - {".git", "__pycache__"}):
            path = own / name
            other = commits / name if commits and (commits / name).exists() else None
            if is_left_out(path, self._config):
                continue
            if path in self._folders or path in self._suite.loose:
                self._copy_all(path)
            elif not in_package and (installed := self._installed_as(path, other)):
                self._place_library(path, installed)
            elif self._is_inner_link(path) and path not in self._above_suite:
                self._link(path, self.place_of(path.resolve()))
            elif path.is_dir() or (other and other.is_dir() and not path.exists()):
                self._place_folder(path, other, in_package=in_package)
            else:
                self._place_file(path, other, in_package=in_package)

    def _installed_as(self, path: Path, other: Path | None) -> Path | None:
        module = self._installation.expected.get(path.name.removesuffix(".py"))
        in_other_package = path.parent != self._suite.root and (path.parent / "__init__.py").is_file()
        is_module = path.suffix == ".py" or any((each / "__init__.py").is_file() for each in (path, other) if each)
        if module is None or in_other_package or not is_module or self._runs_in_place:
            return None
        return module.root / path.name

    def _place_library(self, path: Path, installed: Path) -> None:
        if path in self._above_suite:
            self.first_on_path.append(self.place_of(path.parent))
            self._merge(path, installed, in_package=True)
        else:  # without its code, the folder gives way to the installed package
            for file in files_under(path, self._config):
                if file.suffix not in _CODE:
                    self._copy(file)

    def _place_folder(self, path: Path, other: Path | None, *, in_package: bool) -> None:
        is_untracked = other is None and path not in self._tracked and path not in self._above_suite
        if (is_untracked and _is_large(path)) or (path.is_symlink() and path not in self._above_suite):
            self._link(path, path)
        else:
            self.place_of(path).mkdir(parents=True, exist_ok=True)
            self._merge(path, other if other and other.is_dir() else None, in_package=in_package)

    def _place_file(self, path: Path, other: Path | None, *, in_package: bool) -> None:
        is_code = path.suffix in _CODE
        # Beside code that runs where it lies, a file such as config.yaml is part of what is measured.
        if other and (is_code or in_package or self._runs_in_place or not path.exists()):
            if path.exists() or path.name not in PYTEST_FILES:
                self._link(path, other)
        elif not is_code or not (in_package or (self.checkout and path in self._tracked)):
            self._copy(path)

    def _copy_all(self, path: Path) -> None:
        holds_tests = path in self._above_suite or path in self._folders
        if self._is_inner_link(path) and not holds_tests and path not in self._suite.loose:
            self._link(path, self.place_of(path.resolve()))
        elif not path.is_dir():
            self._copy(path)
        elif not holds_tests and (path.is_symlink() or (path not in self._tracked and _is_large(path))):
            self._link(path, path)
        elif not is_left_out(path, self._config):
            self.place_of(path).mkdir(parents=True, exist_ok=True)
            for name in _names(path):
                self._copy_all(path / name)

    def _is_inner_link(self, path: Path) -> bool:
        """It could lead to the working tree's library."""
        return path.is_symlink() and path.exists() and path.resolve().is_relative_to(self._suite.root)

    def _copy(self, file: Path) -> None:
        if not (file.is_file() and os.access(file, os.R_OK)):
            return
        size = file.stat().st_size
        if file.suffix not in _CODE and (size > LARGEST_COPY or self._copied + size > MOST_COPIED):
            self._link(file, file)
        else:
            self._copied += size
            self.place_of(file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, self.place_of(file))

    def _link(self, path: Path, target: Path) -> None:
        self.place_of(path).parent.mkdir(parents=True, exist_ok=True)
        self.place_of(path).symlink_to(target)


def _names(folder: Path | None) -> list[str]:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        return [child.name for child in folder.iterdir()] if folder else []
    return []


def _is_large(folder: Path) -> bool:
    files = (name for _, _, names in os.walk(folder) for name in names)
    return any(itertools.islice(files, MOST_UNTRACKED_FILES, None))


def _tracked_paths(root: Path) -> set[Path]:
    """The files and folders of HEAD. A cluster's worker has no index to ask."""
    try:
        names = run_git(root, "ls-tree", "-r", "-t", "-z", "--name-only", "HEAD", exact=True)
    except GitError:
        return set()
    return {root / name for name in names.split("\0") if name}


def _is_own_history(config: Config, root: Path, installation: Installation) -> bool:
    """Whether the checkout is of the working tree's repository, and not of another library's or of releases."""
    if installation.checkout is None:
        return False
    try:
        run_git(root, "cat-file", "-e", run_git(installation.checkout, "rev-parse", "HEAD").strip())
    except GitError:
        return config.repo == str(root) and installation.from_checkout  # a snapshot of uncommitted work
    return True
