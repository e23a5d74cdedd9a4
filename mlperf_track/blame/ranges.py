"""A range of releases, as the user types it and as the index has it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from mlperf_track.blame import pythons
from mlperf_track.blame.needs import ScriptNeeds
from mlperf_track.blame.workspace import Workspace
from mlperf_track.history.index import Release, list_releases
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import IndexView

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReleaseRange:
    package: str
    releases: Sequence[Release]  # all that the index has from the good end to the bad one

    @property
    def good(self) -> Release:
        return self.releases[0]

    @property
    def bad(self) -> Release:
        return self.releases[-1]

    def has_wheels(self, python: Version) -> bool:
        return all(end.installs_on(python, from_wheel=end.has_compiled_wheels) for end in (self.good, self.bad))

    def view(self, python: Version) -> IndexView:
        """Where both ends come compiled, a release between them is not worth compiling."""
        return IndexView(
            needs_wheel=self.has_wheels(python) and self.good.has_compiled_wheels and self.bad.has_compiled_wheels
        )

    def left_out(self, python: Version, prereleases: bool) -> dict[str, str]:
        reasons = {}
        for release in self.releases[1:-1]:
            if release.version.is_prerelease and not prereleases:
                continue
            if all(file.is_yanked for file in release.files):
                reasons[f"{self.package} {release.version}"] = "it is yanked"
            elif not release.installs_on(python, from_wheel=self.view(python).needs_wheel):
                reasons[f"{self.package} {release.version}"] = "it has no wheel for this Python and platform"
        return reasons


def parse_range(text: str) -> tuple[Version, Version | None]:
    """None for an open end."""
    good, dots, bad = (part.strip() for part in text.replace("...", "..").partition(".."))
    if not (good and dots):
        raise TrackError(f"blame needs the fast version and the slow one, as in 2.1.0..2.3.2 or 2.1.0.., not {text!r}")
    first, last = _version(good), _version(bad) if bad else None
    if last is not None and last < first:
        raise TrackError(f"the range {text} is reversed: the older version comes first, as in {bad}..{good}")
    if last == first:
        raise TrackError(f"the range {text} names one version twice")
    return first, last


def find_range(
    workspace: Workspace, package: str, good: Version, bad: Version | None, needs: ScriptNeeds
) -> ReleaseRange:
    project = workspace.blank(needs.lines)
    releases = list_releases(package, project.pythons(), project.config)
    start = _position(package, releases, good)
    if bad is not None:
        return ReleaseRange(package, releases[start : _position(package, releases, bad) + 1])
    return _up_to_newest(workspace, ReleaseRange(package, releases[start:]), needs)


def pythons_for(workspace: Workspace, found: ReleaseRange, needs: ScriptNeeds) -> list[str]:
    """Those for which both ends have wheels. One that the user chose may compile them."""
    allowed = pythons.candidates(workspace, needs.pythons)
    versions = {python: pythons.version_of(workspace, python) for python in allowed}
    if fitting := [python for python in allowed if found.has_wheels(versions[python])]:
        return fitting
    ends = found.good, found.bad
    compiling = [python for python in allowed if all(end.installs_on(versions[python]) for end in ends)]
    if compiling and workspace.request.suite.python:
        return compiling
    offers = []
    for end in ends:
        own = [python for python in allowed if end.installs_on(versions[python], from_wheel=end.has_compiled_wheels)]
        offers.append(f"{end.version} for {', '.join(sorted(own, key=versions.__getitem__)) or 'none'}")
    remedy = f". With --python {compiling[0]} they are compiled" if compiling else ""
    which = f"Python {allowed[0]}" if len(allowed) == 1 else "any one Python"
    raise TrackError(f"{found.package} lacks wheels of both ends for {which}: {'; '.join(offers)}{remedy}")


def _up_to_newest(workspace: Workspace, later: ReleaseRange, needs: ScriptNeeds) -> ReleaseRange:
    """The newest release that shares an installed Python with the good one."""
    allowed = pythons.candidates(workspace, needs.pythons)
    offered = [
        position
        for position, release in enumerate(later.releases)
        if position and not all(file.is_yanked for file in release.files)
        if workspace.request.prereleases or not release.version.is_prerelease
    ]
    if not offered:
        remedy = "" if workspace.request.prereleases or len(later.releases) == 1 else ": --pre takes in prereleases"
        raise TrackError(f"{later.package} has no release after {later.good.version}{remedy}")
    for position in reversed(offered):
        found = replace(later, releases=later.releases[: position + 1])
        fitting = (python for python in allowed if found.has_wheels(pythons.version_of(workspace, python)))
        if any(pythons.installed(fitting)):
            if position != offered[-1]:
                newest = later.releases[offered[-1]].version
                log.warning("Ending at %s: no installed Python has wheels of both it and %s", found.bad.version, newest)
            return found
    return replace(later, releases=later.releases[: offered[-1] + 1])


def _version(text: str) -> Version:
    try:
        return Version(Version(text).public)
    except InvalidVersion:
        remedy = "for commits, use `bisect GOOD..BAD --script FILE`"
        raise TrackError(f"{text!r} is not the version of a release, such as 2.1.0: {remedy}") from None


def _position(package: str, releases: Sequence[Release], version: Version) -> int:
    versions = [release.version for release in releases]
    if version in versions:
        return versions.index(version)
    final = [each for each in versions if not each.is_prerelease] or versions
    nearest = [*[each for each in final if each < version][-1:], *[each for each in final if each > version][:1]]
    raise TrackError(f"{package} has no release {version}: the nearest is {' or '.join(map(str, nearest))}")
