"""Where this copy of the tracker came from, so that a workflow can install the same one."""

import contextlib
import json
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mlperf_track.history.command import GitError, run_git, without_credentials
from mlperf_track.model.addresses import address, is_url


def installed_from(root: Path) -> str:
    """An argument for `pip install` that works in a checkout of `root` elsewhere. Empty if there is none.

    It is never our bare name, which on an index may be somebody else's package.
    """
    record = json.loads(distribution("mlperf-track").read_text("direct_url.json") or "{}")
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if not url.startswith("file:"):
        fragment = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
        return (_from_git(url, commit) if commit else without_credentials(url)) + fragment
    path = Path(url2pathname(urlsplit(url).path)).resolve()
    if path.is_relative_to(root):
        return f"./{path.relative_to(root).as_posix()}"
    with contextlib.suppress(GitError):
        remote = run_git(path, "config", "--get", "remote.origin.url")
        if is_url(remote) and not remote.startswith("file:"):
            return _from_git(remote, commit or run_git(path, "rev-parse", "HEAD"))
    return ""


def _from_git(url: str, commit: str) -> str:
    """Over HTTPS, since a runner has none of the user's SSH keys."""
    return f"git+{without_credentials(url) if url.startswith('http') else f'https://{address(url)}'}@{commit}"
