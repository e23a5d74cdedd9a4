"""A package's releases as a git history.

Each release is a parentless commit that depends on nothing but its name, version and upload time. Replace refs
put them in version order, so no hash changes when a release appears between two others.
"""

import functools
import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import InvalidVersion, Version

from mlperf_track.history.command import run_git
from mlperf_track.history.git import Repository
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config

if TYPE_CHECKING:
    from mlperf_track.history.index import Release

log = logging.getLogger(__name__)

BRANCH = "main"
PIN_FILE = "requirements.txt"
_NAMED_PER_REASON = 4
_IN_ORDER = ("-c", "core.useReplaceRefs=true")


def parse_requirement(text: str) -> Requirement:
    try:
        requirement = Requirement(text.strip())
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url or requirement.marker:
        raise TrackError(f"{text!r} is not a package name with an optional range, such as 'transformers>=4.56'")
    requirement.name = canonicalize_name(requirement.name)
    return requirement


class ReleaseRepository(Repository):
    """Holds every release. Ranges hold only those that the requirement admits."""

    def __init__(self, path: Path, cache: Path, requirement: Requirement) -> None:
        super().__init__(path, cache, BRANCH)
        self.requirement = requirement

    def git(self, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, exact: bool = False) -> str:
        return super().git(*_IN_ORDER, *arguments, stdin=stdin, env=env, exact=exact)

    def commits(self, range: str | None = None) -> list[Commit]:
        admits = functools.partial(self.requirement.specifier.contains, prereleases=True)
        return [commit for commit in super().commits(range) if any(map(admits, commit.tags))]

    def hashes(self, range: str | None = None) -> list[str]:
        return [commit.hash for commit in self.commits(range)]

    def snapshot(self) -> Commit:
        raise TrackError("a release history has no uncommitted changes: name two releases")

    def _spellings(self, ref: str) -> list[str]:
        """`HEAD` is the newest release in the range, and `v5.0` is 5.0.0."""
        if head := re.fullmatch(r"HEAD([~^].*)?", ref):
            return [commit.hash + (head[1] or "") for commit in self.commits()[-1:]]
        try:
            version = canonicalize_version(Version(ref))
        except InvalidVersion:
            return [ref]
        return [*(f"refs/tags/{tag}" for tag in _tags(self.path) if canonicalize_version(tag) == version), ref]

    def _unknown(self, ref: str) -> str:
        return f"{ref!r} is not a release of {self.requirement.name}, or is yanked, a prerelease or for another Python"


def is_generated(path: Path) -> bool:
    return (path / "refs/heads" / BRANCH).exists()


def update_releases(
    path: Path, requirement: Requirement, pythons: Sequence[Version], config: Config, stored: Mapping[str, int]
) -> None:
    """Create or extend the repository at `path`. `stored` are the hashes that have results, with their dates or 0."""
    from filelock import FileLock

    from mlperf_track.history.index import IndexUnreachable, list_releases  # both slow to import

    try:
        releases = list_releases(requirement.name, pythons, config)
    except IndexUnreachable as error:
        if not is_generated(path):
            raise
        log.warning("Using the releases known so far: %s", error)
        return
    asked = [release for release in releases if requirement.specifier.contains(release.version, prereleases=True)]
    usable = [release for release in releases if not release.left_out]
    if all(release.left_out for release in asked):
        span = f"its releases go from {usable[0].version} to {usable[-1].version}" if usable else "it has none"
        raise TrackError(f"no usable release matches '{requirement}': {_left_out(asked) or span}")
    if left_out := _left_out(asked):
        log.info("Left out of %s: %s", requirement.name, left_out)
    path.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        _generate(path, requirement.name, usable, stored)


def _left_out(releases: Sequence["Release"]) -> str:
    versions = defaultdict(list)
    for release in releases:
        if release.left_out:
            versions[release.left_out].append(str(release.version))
    parts = []
    for reason, names in versions.items():
        older = f" and {len(names) - _NAMED_PER_REASON} older" if len(names) > _NAMED_PER_REASON else ""
        parts.append(f"{', '.join(names[-_NAMED_PER_REASON:])}{older} ({reason})")
    return "; ".join(parts)


def create_bare(path: Path) -> None:
    options = "--quiet", "--bare", "--template=", "--object-format=sha1", f"--initial-branch={BRANCH}"
    run_git(path, "init", *options, env={"GIT_DEFAULT_REF_FORMAT": "files"})


def _generate(path: Path, package: str, releases: Sequence["Release"], stored: Mapping[str, int]) -> None:
    if not is_generated(path):
        create_bare(path)
    hashes, imports = _tags(path), []
    for release in releases:
        known = hashes.get(str(release.version))
        measured = None if known in stored else _measured_as(package, release, stored)
        if measured or not known:
            imports.append(_import_commands(package, release, *measured or (str(release.version), release.uploaded)))
    if imports:
        run_git(path, "fast-import", "--quiet", "--force", stdin="".join(imports))
        hashes = _tags(path)
    chain = [hashes[str(release.version)] for release in releases]
    if is_generated(path) and run_git(path, *_IN_ORDER, "rev-list", "--reverse", BRANCH).split() == chain:
        return
    # A release that was yanked since keeps its tag and its parent, so its results keep their place.
    (path / "info").mkdir(exist_ok=True)
    (path / "info/grafts").write_text("".join(f"{b} {a}\n" for a, b in pairwise(chain)))
    run_git(path, "replace", "--force", "--convert-graft-file")
    run_git(path, "update-ref", "-d", f"refs/replace/{chain[0]}")
    run_git(path, "update-ref", f"refs/heads/{BRANCH}", chain[-1])


def _tags(path: Path) -> dict[str, str]:
    lines = run_git(path, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/tags").splitlines()
    return dict(line.split() for line in lines)


def _measured_as(package: str, release: "Release", stored: Mapping[str, int]) -> tuple[str, int] | None:
    """The version and date under which it has results. Another index may spell or date it otherwise."""
    dates = sorted({0, *release.upload_times, *stored.values()})
    candidates = product(sorted({str(release.version), *release.spellings}), dates)
    return next((each for each in candidates if _commit_hash(package, *each) in stored), None)


def _commit_hash(package: str, version: str, date: int) -> str:
    """That of the commit that `_import_commands` makes."""

    def name(kind: bytes, content: bytes) -> bytes:
        return hashlib.sha1(b"%b %d\0%b" % (kind, len(content), content)).digest()

    tree = name(b"tree", f"100644 {PIN_FILE}\0".encode() + name(b"blob", f"{package}=={version}\n".encode()))
    who = f"mlperf-track <> {date} +0000"
    return name(b"commit", f"tree {tree.hex()}\nauthor {who}\ncommitter {who}\n\n{package} {version}\n".encode()).hex()


def _import_commands(package: str, release: "Release", version: str, date: int) -> str:
    """Any change to this text changes every hash, and orphans every stored result."""
    return (
        f"commit refs/tags/{release.version}\n"
        f"committer mlperf-track <> {date} +0000\n"
        f"data <<END\n{package} {version}\nEND\n"
        f"M 644 inline {PIN_FILE}\n"
        f"data <<END\n{package}=={version}\nEND\n"
    )
