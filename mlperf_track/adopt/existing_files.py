"""What is already in and around the folder that `init` writes to."""

import contextlib
import re
import tomllib
from pathlib import Path

from mlperf_track.history.command import GitError, run_git
from mlperf_track.model.addresses import github_commit_url
from mlperf_track.model.errors import TrackError
from mlperf_track.store.config import FILE_NAMES

_BUILD_FILES = ("pyproject.toml", "setup.py")
_ASV_BENCHMARK = re.compile(rb"(?m)^\s*def (time|timeraw|mem|peakmem|track)_")


def existing_config(folder: Path) -> Path | None:
    """In the folder, else one level down, as the other commands find it."""
    for pattern in ("", "[!.]*/"):
        found = sorted(path for name in FILE_NAMES for path in folder.glob(pattern + name))
        if len(found) > 1:
            raise TrackError(f"there are several configs, {' and '.join(map(str, found))}: run init beside just one")
        if found:
            return found[0]
    return None


def repository_root(folder: Path) -> Path | None:
    """None also where the repository ignores the folder, as one for a home folder's settings does."""
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    if root is None or root == folder:
        return root
    try:
        run_git(root, "check-ignore", "--quiet", "--", str(folder))
    except GitError:
        return root
    return None


def library_folder(folder: Path, root: Path) -> Path | None:
    """The nearest folder that can be built, from this one up to the repository's root."""
    inside = (parent for parent in (folder, *folder.parents) if parent.is_relative_to(root))
    return next((parent for parent in inside if any((parent / name).is_file() for name in _BUILD_FILES)), None)


def library_name(folder: Path) -> str:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return str(tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))["project"]["name"])
    return folder.name


def commit_url(root: Path) -> str:
    return github_commit_url(run_git(root, "config", "--default", "", "--get", "remote.origin.url"))


def is_our_suite(folder: Path) -> bool:
    return (folder / "harness" / "workload.py").is_file() and (folder / "requirements.txt").is_file()


def is_asv_suite(folder: Path) -> bool:
    """asv imports every module of a suite, so scripts or pytest files beside the benchmarks rule it out."""
    modules = [path for path in folder.rglob("*.py") if path.is_file()]
    for_pytest = any(path.name == "conftest.py" or path.name.startswith("test_") for path in modules)
    is_package = (folder / "__init__.py").is_file()
    return is_package and not for_pytest and any(_ASV_BENCHMARK.search(path.read_bytes()) for path in modules)


def is_free(folder: Path) -> bool:
    return not folder.is_symlink() and (not folder.exists() or (folder.is_dir() and not any(folder.iterdir())))
