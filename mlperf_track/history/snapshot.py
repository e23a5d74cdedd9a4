"""Commits a working tree without touching its repository."""

import contextlib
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
    paths = run_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *exclusions)
    with tempfile.TemporaryDirectory() as scratch:
        env = {**objects, **_identity(head), "GIT_INDEX_FILE": f"{scratch}/index"}
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(index, env["GIT_INDEX_FILE"])
        run_git(folder, *_WHOLE_INDEX, *_UPDATE, stdin=paths, env=env)
        tree = run_git(folder, *_WHOLE_INDEX, "write-tree", env=env)
        return run_git(
            folder, "commit-tree", "--no-gpg-sign", "-p", head.hash, "-m", "Uncommitted changes", tree, env=env
        )


def _identity(head: Commit) -> dict[str, str]:
    """Fixed, so that the same tree gets the same hash, and with it its stored results."""
    values = {"NAME": "mlperf-track", "EMAIL": "", "DATE": f"@{head.date} +0000"}
    return {f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in values.items()}
