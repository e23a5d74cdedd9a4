"""Find a release in its repository."""

import re

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from mlperf_track.history.git import Repository
from mlperf_track.model.errors import TrackError

_PLAIN_PREFIX = re.compile(r"(releases?|rel|version|ver|tags?)?")
_PYTHON_PREFIX = re.compile(r"py|python|pypi")
_NEXT_TO_VERSION = re.compile(r"(^|[-_/@ =.]+|(?<=\d))v?[._]?$")
_VERSION_START = re.compile(r"(?<!\d)\d")
_ENDING = re.compile(r"[-_.](release|final|stable|ga)$")
_NIGHTLY_COMMIT = re.compile(r"(?:^|\.)g(?:it)?\.?([0-9a-f]{7,40})\b")


def release_tag(repository: Repository, package: str, version: str) -> str:
    """Such as `1.2.0`, `v1.02`, `rel_1_2_0`, `py-1.2.0` or `name/v1.2.0`."""
    wanted = Version(Version(version).public)
    tags = repository.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/tags").splitlines()
    ranked = [(rank, tag) for tag in tags if (rank := _rank(tag.lower(), package, wanted)) is not None]
    if not ranked:
        raise TrackError(f"the repository has no tag for version {version}")
    return min(ranked)[1]


def release_ref(repository: Repository, package: str, version: str) -> str:
    """Its tag or, for a nightly such as `2.1.dev3+g1a2b3c4`, the commit that its version names."""
    named = _NIGHTLY_COMMIT.search(Version(version).local or "")
    return named[1] if named else f"refs/tags/{release_tag(repository, package, version)}"


def _rank(tag: str, package: str, wanted: Version) -> int | None:
    """A repository of several packages gives each its own prefix, so a tag with this one's name wins."""
    tag = _ENDING.sub("", tag)
    for start in _VERSION_START.finditer(tag):
        if _spells(tag[start.start() :], wanted):
            prefix = canonicalize_name(_NEXT_TO_VERSION.sub("", tag[: start.start()]).rpartition("/")[2])
            is_named = prefix in (package, f"{package}-v", f"{package}v")
            is_related = bool(set(prefix.split("-")) & {*package.split("-"), package.removeprefix("py")})
            signs = (is_named, _PYTHON_PREFIX.fullmatch(prefix), _PLAIN_PREFIX.fullmatch(prefix), is_related)
            return next((rank for rank, sign in enumerate(signs) if sign), None)
    return None


def _spells(text: str, version: Version) -> bool:
    try:
        return Version(re.sub(r"(?<=\d)[-_](?=\d)", ".", text)) == version
    except InvalidVersion:
        return False
