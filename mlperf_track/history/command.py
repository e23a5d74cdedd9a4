"""Runs git, and turns its failures into one line."""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from mlperf_track.model.errors import TrackError

# Git sets these for its hooks. Inherited, they would aim our commands and every build at the user's repository.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")


class GitError(TrackError):
    """Git refused. The message is its reason."""


def run_git(
    folder: Path, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, exact: bool = False
) -> str:
    """Git's output in `folder`, which is never taken for part of a repository above it.

    The last newline is dropped unless `exact`.
    """
    try:
        from git import Git  # slow to import, and fails where git is missing
    except ImportError:
        raise TrackError("git is not installed, or not on PATH") from None

    for name in _LOCATION_VARIABLES:
        os.environ.pop(name, None)  # GitPython can add to the environment, but not take from it
    variables = {"GIT_CEILING_DIRECTORIES": str(folder.resolve().parent), "GIT_TERMINAL_PROMPT": "0", **(env or {})}
    with tempfile.TemporaryFile() as stream:
        stream.write(stdin.encode(errors="surrogateescape"))
        stream.seek(0)
        status, output, errors = Git().execute(
            ["git", "-C", str(folder), *_SETTINGS, *arguments],
            istream=stream,
            env=variables,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=not exact,
        )
    if status:
        lines = errors.strip().splitlines() or [f"git {arguments[0]} failed"]
        reason = next((line for line in lines if line.startswith(("fatal: ", "error: "))), lines[-1])
        raise GitError(without_credentials(reason.removeprefix("fatal: ").removeprefix("error: ")))
    return bytes(output).decode(errors="surrogateescape")


def alternate_objects(*folders: Path) -> dict[str, str]:
    """Quoted, as a colon would split the path."""
    quoted = (json.dumps(str(folder), ensure_ascii=False) for folder in folders)
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(quoted)}


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)
