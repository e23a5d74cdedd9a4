"""Name the files that a commit gives the cases, without installing it."""

import functools
import re
import zipfile
from collections.abc import Iterable

from mlperf_track.history.git import Repository, TreeEntry
from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.envs.builds import Build
from mlperf_track.reach.contents import CHECKOUT, Contents

_PLAIN, _EXECUTABLE = "100644", "100755"
_STEERS_CHECKOUT = (".gitattributes", ".gitmodules")
_COUNTS_COMMITS = re.compile(r"(\.dev|\.post|\+).*")  # a build that is reused has another commit's count anyway


def contents_of(
    repository: Repository,
    commit_hash: str,
    build: Build | None,
    checkout: bool,
    rest: object,
    extras: Iterable[str] = (),
) -> Contents:
    """`checkout`: the cases can see it. `rest` is all else that they depend on. `extras` are those installed."""
    tree = repository.files(commit_hash)
    blobs = {entry.hash for entry in tree.values()}
    files: dict[str, str] = {}
    others: list[object] = [rest]
    if build is not None:
        wheel, patch = build.patch.wheel, build.patch.members
        members = build.donor.members | {name: entry.hash if entry else "" for name, entry in patch.items()}
        files = {name: blob for name, blob in members.items() if blob and ".dist-info/" not in name}
        entry_points = [blob for name, blob in members.items() if name.endswith(".dist-info/entry_points.txt")]
        release = _COUNTS_COMMITS.sub("", wheel.version)
        others += [wheel.name, release, sorted(wheel.needs(extras)), build.facts.added, entry_points]
    for path, entry in tree.items() if checkout else ():
        if entry.mode in (_PLAIN, _EXECUTABLE) and not path.endswith(_STEERS_CHECKOUT):
            files[CHECKOUT + path] = entry.hash + " executable" * (entry.mode == _EXECUTABLE)
        else:
            others.append((path, entry))
    return Contents(files, digest(others), functools.partial(_read, repository, files, blobs, build))


def _read(repository: Repository, files: dict[str, str], blobs: set[str], build: Build | None, name: str) -> bytes:
    blob = files[name].split()[0]
    if blob in blobs or build is None:
        return repository.content(TreeEntry(_PLAIN, blob))
    with zipfile.ZipFile(build.path) as wheel:  # the build made it
        return wheel.read(name)
