"""Commits a working tree without touching its repository."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlperf_track.history.command import run_git
from mlperf_track.model.benchmarks import Commit

_WHOLE_INDEX = ("-c", "core.splitIndex=false")  # the other half would be written to the repository
_UPDATE = ("update-index", "--add", "--remove", "--replace", "--ignore-skip-worktree-entries", "-z", "--stdin")


def commit_working_tree(
    folder: Path, index: Path, head: Commit, objects: Mapping[str, str], left_out: Sequence[Path]
) -> str:
    """The new commit's hash. `objects` are the variables that send git's new objects elsewhere."""
    inside = [path.relative_to(folder) for path in left_out if folder in path.parents]
    exclusions = [f":(exclude,literal){path}" for path in inside]
    edited = [name for name, pinned in _submodules(folder, head.hash).items() if _is_edited(folder / name, pinned)]
    paths = [path for path in _files(folder, exclusions) if path not in edited]
    # Nobody could fetch an edited submodule's state, so its files join the commit as plain files.
    paths += [f"{name}/{path}" for name in edited for path in _all_files(folder / name)]
    with tempfile.TemporaryDirectory() as scratch:
        env = {**objects, **_identity(head), "GIT_INDEX_FILE": f"{scratch}/index"}
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(index, env["GIT_INDEX_FILE"])
        if edited:
            run_git(folder, *_WHOLE_INDEX, "update-index", "--force-remove", "--", *edited, env=env)
        run_git(folder, *_WHOLE_INDEX, *_UPDATE, stdin="".join(f"{path}\0" for path in paths), env=env)
        tree = run_git(folder, *_WHOLE_INDEX, "write-tree", env=env)
        return run_git(
            folder, "commit-tree", "--no-gpg-sign", "-p", head.hash, "-m", "Uncommitted changes", tree, env=env
        )


def _files(folder: Path, pathspecs: Sequence[str] = ()) -> list[str]:
    listing = run_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *pathspecs)
    return listing.split("\0")[:-1]


def _all_files(folder: Path) -> list[str]:
    """Also those of its own submodules."""
    paths = []
    for name in _files(folder):
        if (folder / name / ".git").exists() and not (folder / name).is_symlink():
            paths += [f"{name.rstrip('/')}/{path}" for path in _all_files(folder / name)]
        elif (folder / name).is_symlink() or not (folder / name).is_dir():
            paths.append(name)
    return paths


def _submodules(folder: Path, commit_hash: str) -> dict[str, str]:
    """Those that are checked out, each with the hash that the commit gives it."""
    if not (folder / ".gitmodules").exists():
        return {}
    tree = run_git(folder, "ls-tree", "-r", "-z", commit_hash)
    by_path = {path: pinned for pinned, path in re.findall(r"160000 commit (\w+)\t([^\0]+)", tree)}
    names = re.findall(r"160000 \w+ \d\t([^\0]+)", run_git(folder, "ls-files", "--stage", "-z"))
    return {name: by_path.get(name, "") for name in names if (folder / name / ".git").exists()}


def _is_edited(submodule: Path, pinned: str) -> bool:
    status = "--no-optional-locks", "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"
    return run_git(submodule, "rev-parse", "HEAD") != pinned or bool(run_git(submodule, *status))


def _identity(head: Commit) -> dict[str, str]:
    """Fixed, so that the same tree gets the same hash, and with it its stored results."""
    values = {"NAME": "mlperf-track", "EMAIL": "", "DATE": f"@{head.date} +0000"}
    return {f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in values.items()}
