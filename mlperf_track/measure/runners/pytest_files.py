"""Which files of the working tree belong to a pytest suite. All other code is under test, and is the commit's."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from mlperf_track.measure.runners.base import files_under
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config

PYTEST_FILES = (
    *("conftest.py", "pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
_WORD = r"(tests?|bench(es|marks?|marking)?|perf(ormance)?)"
_TEST_FOLDER = re.compile(rf"(?i)((unit|micro|speed|integration|pytest|{_WORD})[_-]?)?{_WORD}")
_TEST_FILE = re.compile(r"(test_.*|.*_test)\.py")
_HELPER_FILE = re.compile(rf"(_?{_WORD}(ing)?_.*|.*_{_WORD}|(.*_)?(helpers?|fixtures))\.py")
_SHARED_FOLDERS = ("test", "tests")  # benchmarks borrow their helpers
_PLUGINS = ("pytest_benchmark", "pytest_codspeed")


class SuiteFiles:
    def __init__(self, config: Config) -> None:
        self._config = config
        folder = config.folder
        self.root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
        self.named = [Path(os.path.normpath(folder / text.partition("::")[0])) for text in config.settings.pytest]
        if missing := [path for path in self.named if not path.exists()]:
            raise TrackError(f"there is no {missing[0]} for pytest to collect")

    @cached_property
    def tests(self) -> list[Path]:
        found = (file for path in self.named for file in files_under(path, self._config))
        return sorted({file for file in found if file in self.named or _may_hold_tests(file)})

    @cached_property
    def folders(self) -> set[Path]:
        """Those that hold nothing but tests and what they need."""
        holding_tests = {folder for file in self.tests for folder in self._folders_above(file)} - {self.root}
        return {folder for folder in holding_tests if _TEST_FOLDER.fullmatch(folder.name)}

    @cached_property
    def shared_folders(self) -> set[Path]:
        return {self.root / name for name in _SHARED_FOLDERS if (self.root / name).is_dir()}

    @cached_property
    def loose(self) -> set[Path]:
        """Tests, conftest files, pytest's settings and helpers, which may lie among the code under test."""
        folders = {folder for file in self.tests for folder in self._folders_above(file)}
        settings = {folder / name for folder in folders for name in PYTEST_FILES}
        helpers = {file for folder in folders for file in _helpers_in(folder, self.root)}
        named_tests = {file for file in self.tests if file in self.named or _TEST_FILE.fullmatch(file.name)}
        return {*named_tests, *helpers, *filter(Path.is_file, settings)}

    def paths(self) -> list[Path]:
        borrowed = (file for folder in self.shared_folders for file in files_under(folder, self._config))
        beside = (file for folder in {test.parent for test in self.tests} for file in folder.glob("*.py"))
        code = {file for file in (*borrowed, *beside) if file.suffix == ".py"}
        return sorted({*self.named, *self.folders, *self.loose, *code} - {self.root})

    def plugins_imported(self) -> list[str]:
        """A suite may import these for their types, though it runs without them."""
        files = {file for path in (*self.folders, *self.loose) for file in files_under(path, self._config)}
        text = b"\n".join(file.read_bytes() for file in files if file.suffix == ".py")
        return [name.replace("_", "-") for name in _PLUGINS if _imports(text, name)]

    def _folders_above(self, file: Path) -> list[Path]:
        return [folder for folder in file.parents if folder.is_relative_to(self.root)] or [file.parent]


def _may_hold_tests(file: Path) -> bool:
    """`python_files` may name any file, so in a folder for tests all count."""
    in_test_folder = file.suffix == ".py" and _TEST_FOLDER.fullmatch(file.parent.name)
    is_library = (file.parent.parent / "__init__.py").is_file()
    return bool(_TEST_FILE.fullmatch(file.name) or (in_test_folder and not is_library))


def _helpers_in(folder: Path, root: Path) -> Iterator[Path]:
    """Modules that are named like a test's helper, are no part of a package, and serve no code under test."""
    if folder != root and (folder / "__init__.py").is_file():
        return
    modules = [file for file in folder.glob("*.py") if file.is_file() and file.name != "conftest.py"]
    candidates = [file for file in modules if _HELPER_FILE.fullmatch(file.name)]
    in_packages = (file for marker in folder.glob("*/__init__.py") for file in marker.parent.rglob("*.py"))
    others = [file for file in (*modules, *in_packages) if candidates and _is_under_test(file, folder)]
    text = b"\n".join(file.read_bytes() for file in others)
    yield from (file for file in candidates if not _imports(text, file.stem))


def _is_under_test(file: Path, folder: Path) -> bool:
    in_test_folder = any(map(_TEST_FOLDER.fullmatch, file.relative_to(folder).parts[:-1]))
    is_helper = file.parent == folder and _HELPER_FILE.fullmatch(file.name)
    return file.is_file() and not (in_test_folder or is_helper)


def _imports(source: bytes, module: str) -> bool:
    before = rb"""(?m)(^\s*from +|^\s*import +([\w.]+( +as +\w+)? *, *)*|(importorskip|find_spec)\(["'])"""
    return re.search(before + re.escape(os.fsencode(module)) + rb"\b", source) is not None
