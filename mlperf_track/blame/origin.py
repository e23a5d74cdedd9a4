"""What an installed release says of its repository, and what building that will cost."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path

from mlperf_track.history.git import Repository
from mlperf_track.measure.environments import Installation
from mlperf_track.measure.envs.distributions import in_environment, recorded_modules
from mlperf_track.measure.envs.pyproject import Pyproject

# A guess until one build has been timed: CPU seconds for each megabyte of extension modules.
SECONDS_PER_MEGABYTE = 15
_ON_A_FORGE = re.compile(
    r"https?://(?:www\.)?((?:github\.com|codeberg\.org|bitbucket\.org)/(?!sponsors/|orgs/)[\w.-]+/[\w.-]+"
    r"|gitlab\.com/[\w.-]+(?:/(?!-/|issues\b|tree/|blob/)[\w.-]+)+)"
)
_CLONEABLE = re.compile(r"(?:git\+)?((?:https?|git|file)://\S+)")
_SOURCE_LABEL = re.compile(r"source|repo|\bcode\b|git")
_OTHER_LABELS = ("home", "issue", "bug", "track", "download", "change", "release")


@dataclass(frozen=True)
class Origin:
    url: str | None  # of the repository
    modules: frozenset[str]  # top-level
    compiled_bytes: int

    @property
    def build_seconds(self) -> float:
        return SECONDS_PER_MEGABYTE * self.compiled_bytes / 1e6 / (os.cpu_count() or 1)


def origin_of(installation: Installation, package: str) -> Origin:
    distribution = in_environment(installation.python)[package]
    compiled = (
        Path(str(distribution.locate_file(path))) for path in recorded_modules(distribution) if path[-3:] == ".so"
    )
    size = sum(path.stat().st_size for path in compiled)
    return Origin(repository_url(distribution), frozenset(installation.expected), size)


def repository_url(distribution: Distribution) -> str | None:
    return next(_repository_urls(distribution), None)


def package_folder(repository: Repository, commit: str, package: str) -> str | None:
    """Where a repository of several packages, or languages, keeps this one. None for its root."""
    files = repository.files(commit)
    named = (path for path in files if posixpath.basename(path) in ("pyproject.toml", "setup.py", "setup.cfg"))
    spelled = re.sub("-", "[-_.]", package)
    names_it = re.compile(rf"""(?im)\bname *= *(["']{spelled}["']|{spelled}$)""")
    for path in sorted(named, key=lambda path: (path.count("/"), path)):
        content = repository.content(files[path])
        if not path.endswith(".toml") or not (name := _project_name(content)):
            name = package if names_it.search(content.decode(errors="replace")) else ""
        is_roots_own = path == "setup.py" and not _has_named_root(repository, commit)
        if name == package or is_roots_own:
            return posixpath.dirname(path) or None
    return None


def _has_named_root(repository: Repository, commit: str) -> bool:
    entry = repository.files(commit).get("pyproject.toml")
    return entry is not None and bool(_project_name(repository.content(entry)))


def _project_name(content: bytes) -> str:
    try:
        return Pyproject(content).name
    except ValueError:
        return ""


def _repository_urls(distribution: Distribution) -> Iterator[str]:
    """The likeliest first."""
    metadata = distribution.metadata
    entries = [entry.partition(",")[::2] for entry in metadata.get_all("Project-URL") or ()]
    entries += ((field, url) for field in ("Home-page", "Download-URL") for url in metadata.get_all(field) or ())
    links = [(label.lower(), url.strip()) for label, url in entries]
    for label, url in links:
        if _SOURCE_LABEL.search(label) and "conduct" not in label:
            yield from _on_a_forge(url) or [found[1] for found in [_CLONEABLE.fullmatch(url)] if found]
    for word in (*_OTHER_LABELS, ""):
        for url in (url for label, url in links if word in label):
            yield from _on_a_forge(url) or [url] * (url.endswith(".git") or url.startswith("file://"))


def _on_a_forge(url: str) -> list[str]:
    found = _ON_A_FORGE.match(url)
    return [f"https://{found[1].removesuffix('.git')}"] if found else []
