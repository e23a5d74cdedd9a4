"""Runs git, and turns its failures into one line."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from mlperf_track.model.errors import TrackError

# Git sets the first ones for hooks. Inherited, they would aim our commands and every build at the user's repository.
_REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}
    | {"GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE"}
)
# Each repository here was named by the user or made by us, so none is a bare one that was found by accident.
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "gc.auto=0", "safe.bareRepository=all")


class GitError(TrackError):
    """Git refused. The message is its reason."""


def run_git(
    folder: Path, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, exact: bool = False
) -> str:
    """Git's output in `folder`, which is never taken for part of a repository above it.

    The last newline is dropped unless `exact`.
    """
    variables = {"GIT_CEILING_DIRECTORIES": str(folder.resolve().parent), "GIT_TERMINAL_PROMPT": "0", **(env or {})}
    command = ["git", "-C", str(folder), *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    try:
        done = subprocess.run(
            command,
            input=stdin.encode(errors="surrogateescape"),
            env=child_environment() | variables | {"LC_ALL": "C", "LANGUAGE": "C"},
            capture_output=True,
        )
    except FileNotFoundError:
        raise TrackError("git is not installed, or not on PATH") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"git {arguments[0]} failed"]
        reason = next((line for line in lines if line.startswith(("fatal: ", "error: "))), lines[-1])
        raise GitError(without_credentials(reason.removeprefix("fatal: ").removeprefix("error: ")))
    output = done.stdout.decode(errors="surrogateescape")
    return output if exact else output.removesuffix("\n")


def child_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def alternate_objects(*folders: Path) -> dict[str, str]:
    """Quoted, as a colon would split the path."""
    quoted = (json.dumps(str(folder), ensure_ascii=False) for folder in folders)
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(quoted)}


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)
