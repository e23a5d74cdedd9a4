"""A local copy of a remote repository."""

import logging
import shutil
from pathlib import Path

from mlperf_track.history.command import GitError, run_git, without_credentials
from mlperf_track.model.addresses import address
from mlperf_track.model.errors import TrackError

log = logging.getLogger(__name__)


def update_mirror(url: str, path: Path) -> None:
    """Clone or fetch. A copy that can't be brought up to date is used as it is."""
    from filelock import FileLock  # slow to import

    shown = without_credentials(url)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if path.exists():
            try:
                run_git(path, "fetch", "--quiet", "--force", "--tags", "--", url, "refs/heads/*:refs/heads/*")
            except GitError as error:
                log.warning("Cannot fetch %s, so its newest commits may be missing: %s", shown, error)
            return
        log.info("Cloning %s", shown)
        partial = path.with_name(f"{path.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)  # what a killed run left
        try:
            run_git(path.parent, "clone", "--quiet", "--bare", "--", url, partial.name)
        except GitError as error:
            raise TrackError(f"cannot clone {shown}: {error}") from None
        partial.rename(path)


def enclosing_clone(folder: Path, url: str) -> Path | None:
    """The checkout that holds `folder`, if one of its remotes is `url`."""
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    try:
        remotes = run_git(root, "config", "--get-regexp", r"^remote\..*\.url$").splitlines() if root else []
    except GitError:
        return None
    return root if any(address(line.partition(" ")[2]) == address(url) for line in remotes) else None
