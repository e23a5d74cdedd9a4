"""Private checkouts to build in."""

import os
import shutil
import time
from pathlib import Path

from mlperf_track.history.command import GitError, run_git
from mlperf_track.history.git import Repository
from mlperf_track.model.errors import TrackError

_RACY_SECONDS = 2


def check_out(repository: Repository, commit_hash: str, folder: Path, fresh: bool = False) -> None:
    """Make `folder` hold exactly that commit, in a repository of its own. The caller has it locked.

    `fresh` writes every file anew, so that no compiler cache can know one by its date without opening it.
    """
    try:
        _switch(repository, commit_hash, folder, fresh)
    except GitError:  # such as a lock file that a killed git left
        shutil.rmtree(folder)
        try:
            _switch(repository, commit_hash, folder, fresh)
        except GitError as error:
            raise TrackError(f"cannot check out {commit_hash[:8]}: {error}") from None


def _switch(repository: Repository, commit_hash: str, folder: Path, fresh: bool) -> None:
    git_dir = folder / ".git"
    if not git_dir.exists():
        _create(repository, folder)
    # A clone would miss snapshots, and commits that no ref leads to.
    (git_dir / "objects/info/alternates").write_text("".join(f"{path}\n" for path in repository.object_folders))
    # Builds derive their version from the tags.
    (git_dir / "packed-refs").write_text(
        repository.git("for-each-ref", "--format=%(objectname) %(refname)%0a", "refs/tags").replace("\n\n", "\n"),
        errors="surrogateescape",
    )
    if repository.is_shallow:
        shutil.copyfile(repository.git_path("shallow"), git_dir / "shallow")
    if (folder / ".gitmodules").exists():
        run_git(folder, "submodule", "deinit", "--force", "--all")
    if fresh:
        (git_dir / "index").unlink(missing_ok=True)
    run_git(folder, "clean", "-ffdxq")  # first, as it passes over a folder that has become a submodule
    run_git(folder, "-c", "core.autocrlf=false", "checkout", "--quiet", "--force", "--detach", commit_hash, "--")
    if fresh:  # `git status` in a build would read every file that is as young as the index
        later = time.time() + _RACY_SECONDS
        os.utime(git_dir / "index", (later, later))


def _create(repository: Repository, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    hash_format = repository.git("rev-parse", "--show-object-format")
    files = {"GIT_DEFAULT_REF_FORMAT": "files"}
    run_git(folder, "init", "--quiet", "--template=", f"--object-format={hash_format}", env=files)
    # Relative submodule addresses start from here.
    origin = repository.git("config", "--default", str(repository.path), "--get", "remote.origin.url")
    run_git(folder, "config", "--", "remote.origin.url", origin)
