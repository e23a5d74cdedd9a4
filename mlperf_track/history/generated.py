"""A short git history that we write ourselves, such as one of package sets."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from mlperf_track.history.command import run_git
from mlperf_track.history.releases import PIN_FILE, create_bare


def write_history(path: Path, texts: Sequence[str]) -> list[str]:
    """A row of commits whose pins file has these texts. Equal texts give equal hashes, so stored results stay valid."""
    branch = "refs/heads/" + hashlib.sha256(ascii(texts).encode()).hexdigest()[:20]
    commands = (
        f"commit {branch}\ncommitter mlperf-track <> 0 +0000\ndata 0\n"
        f"M 644 inline {PIN_FILE}\ndata {len(text.encode())}\n{text}\n"
        for text in texts
    )
    path.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        create_bare(path)
        run_git(path, "fast-import", "--quiet", "--force", stdin=f"reset {branch}\n" + "".join(commands))
    return run_git(path, "rev-list", "--reverse", branch).split()
