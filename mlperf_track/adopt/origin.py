"""Where this copy of the tracker came from, so that a workflow can install the same one."""

import contextlib
import json
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mlperf_track.history.command import GitError, run_git, without_credentials
from mlperf_track.model.addresses import address, is_url

_WHEEL_REMEDY = (
    "commit a wheel to this repository (`uv build --wheel` in a clone of mlperf-track makes one), "
    "and set TRACKER in both workflows to its path."
)


def installed_from(root: Path) -> str:
    """An argument for `pip install` that works in a checkout of `root` elsewhere. Empty if there is none.

    It is never our bare name, which on an index may be somebody else's package.
    """
    record = _record()
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if not url.startswith("file:"):
        fragment = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
        return (_from_git(url, commit) if commit else without_credentials(url)) + fragment
    path = _path_of(url)
    if path.is_relative_to(root):
        return f"./{path.relative_to(root).as_posix()}"
    with contextlib.suppress(GitError):
        remote = run_git(path, "config", "--get", "remote.origin.url")
        if is_url(remote) and not remote.startswith("file:"):
            return _from_git(remote, commit or run_git(path, "rev-parse", "HEAD"))
    return ""


def source_warning(source: str, root: Path) -> str:
    """Why a runner may fail to install `source`, with the remedy. It asks no server."""
    if not source:
        return f"A runner can't reach where this mlperf-track came from: {_WHEEL_REMEDY}"
    if "://" not in source:
        path = (root / source.removesuffix("[dask]")).resolve()
        if path.exists() and path.is_relative_to(root) and not _is_ignored(root, path):
            return ""
        return f"A runner won't find {source}, which is missing, ignored or outside the repository: {_WHEEL_REMEDY}"
    shown = without_credentials(source)
    if _is_unpushed(source.rpartition("@")[2]):
        return f"A runner can't install {shown}, since that commit isn't pushed. Push it, or {_WHEEL_REMEDY}"
    return f"A runner installs {shown} without your credentials. If that source is private, {_WHEEL_REMEDY}"


def _record() -> dict[str, Any]:
    """What the installer noted about our source."""
    return dict(json.loads(distribution("mlperf-track").read_text("direct_url.json") or "{}"))


def _path_of(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path)).resolve()


def _is_ignored(root: Path, path: Path) -> bool:
    try:
        return bool(run_git(root, "check-ignore", "--", str(path)))
    except GitError:
        return False


def _is_unpushed(commit: str) -> bool:
    """Known only where we were installed from a local clone that has the commit."""
    url = _record().get("url", "")
    if not url.startswith("file:"):
        return False
    try:
        return not run_git(_path_of(url), "for-each-ref", f"--contains={commit}", "refs/remotes/origin")
    except GitError:
        return False


def _from_git(url: str, commit: str) -> str:
    """Over HTTPS, since a runner has none of the user's SSH keys."""
    return f"git+{without_credentials(url) if url.startswith('http') else f'https://{address(url)}'}@{commit}"
