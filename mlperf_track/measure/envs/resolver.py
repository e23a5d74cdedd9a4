"""Resolves requirements once, so that a commit gets the same packages whenever it is measured."""

import contextlib
import logging
import platform
import sys
import tempfile
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from mlperf_track.measure.envs.base import Spec, digest
from mlperf_track.measure.envs.declarations import declarations
from mlperf_track.measure.envs.programs import run_installer
from mlperf_track.measure.envs.requirements import by_name, is_option, loosened, name_of, without
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.project import Project

log = logging.getLogger(__name__)

_NEVER = "9000-01-01T00:00:00Z"


class Resolver:
    def __init__(self, project: Project, spec: Spec) -> None:
        self._project = project
        self._spec = spec
        self.matrix = declarations(spec).lines

    def resolve(self, lines: Sequence[str], prefer: Sequence[str] = (), as_of: int = 0) -> list[str]:
        """The index options, then an exact pin for every package. Versions in `prefer` stay unless they can't.

        Today's packages stand in where those of the date don't resolve, as on an index that dates no file.
        """
        if date := as_of or self._project.config.index_view.as_of:
            with contextlib.suppress(BuildError):
                return self.resolve_as_of(date, lines, prefer)
        return self.resolve_as_of(0, lines, prefer)

    def resolve_as_of(self, date: int, lines: Sequence[str], prefer: Sequence[str] = ()) -> list[str]:
        """With nothing that was uploaded after that day, but for the packages that are pinned. 0 is today."""
        options = [line for line in dict.fromkeys([*prefer, *lines]) if is_option(line)]
        wanted = sorted(line for line in set(lines) if not is_option(line))
        if not wanted or self._spec.is_conda:  # there the installer goes by what conda has put in place
            return [*options, *wanted]
        preferred = [line for line in prefer if not is_option(line)]
        limits = _date_limits(date, [*wanted, *preferred]) if date else []
        question = [options, wanted, preferred, *limits]
        resolved = self.remembered(question, lambda: self._compile(options + wanted, preferred, limits))
        return [*(line for line in options if not line.startswith(("-c", "-r"))), *resolved]

    def remembered(self, question: object, answer: Callable[[], list[str]]) -> list[str]:
        key = digest(self._spec.testbed.python, sys.platform, platform.machine(), question)
        return self._project.resolution(key, answer)

    def _compile(self, lines: Sequence[str], prefer: Sequence[str], limits: Sequence[str]) -> list[str]:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "requirements.txt")
            output.write_text("\n".join(prefer), encoding="utf-8")  # uv keeps the versions in an existing output
            options = "--quiet", "--no-header", "--no-annotate", "--python", self._spec.executable, "-o", output
            command: list[str | Path] = ["compile", *options, *limits]
            done = run_installer(command, lines, self._project.config.folder, self._spec.build_vars)
            if done.code:
                raise done.installer_error("cannot resolve the requirements")
            return [line for line in output.read_text(encoding="utf-8").splitlines() if line and not is_option(line)]

    def first_release_after(self, package: str, date: int) -> list[str]:
        """Its pin, else the newest release's, else nothing."""

        def look_up() -> list[str]:
            releases = self.releases(package)
            chosen = next((version for version, uploaded in releases if uploaded >= date), None)
            return [f"{package}=={chosen or releases[-1][0]}"] if releases else []

        return self.remembered(["first release after", package, date], look_up)

    def releases(self, package: str) -> list[tuple[Version, int]]:
        from mlperf_track.history.index import IndexUnreachable, list_releases  # slow to import

        try:
            found = list_releases(package, self._project.pythons(), self._project.config)
        except IndexUnreachable:
            raise
        except TrackError:
            return []
        return [(release.version, release.uploaded) for release in found if not release.left_out]


def _date_limits(date: int, lines: Sequence[str]) -> list[str]:
    next_day = datetime.fromtimestamp(date, UTC).date() + timedelta(days=1)
    pinned = sorted({name_of(line) for line in lines if loosened(line) != line})
    return [f"--exclude-newer={next_day}T00:00:00Z", *(f"--exclude-newer-package={name}={_NEVER}" for name in pinned)]


class Stack:
    """The pins and the matrix, as the base on which one tracked package moves."""

    def __init__(self, resolver: Resolver, pins: Sequence[str], tools: Sequence[str] = ()) -> None:
        self.resolver = resolver
        self._pins = without(pins, by_name(resolver.matrix))
        self._fixed = [*resolver.matrix, *tools]
        self._announced: set[str] = set()
        self.key = digest(self._pins, self._fixed)

    @cached_property
    def base(self) -> list[str]:
        try:
            return self.resolver.resolve([*self._pins, *self._fixed])
        except BuildError as error:  # no commit is at fault
            raise TrackError(f"the matrix, the pins or --with: {error}") from None

    def with_requirements(self, package: str, lines: Sequence[str]) -> list[str]:
        """The base, with `lines` in place of what it says about `package`."""
        if not lines and package not in by_name(self.base):
            return self.base
        others = without([*map(loosened, self._pins), *self._fixed], [package])
        return self.resolver.resolve([*others, *lines], prefer=self.base)

    def as_of(self, date: int, package: str, lines: Sequence[str]) -> list[str]:
        """As `with_requirements`, but all that isn't pinned is as it was on that day."""
        return self.resolver.resolve([*without([*self._pins, *self._fixed], [package]), *lines], as_of=date)

    def around_build(self, package: str, version: str, needs: Sequence[str], date: int) -> list[str]:
        """What to install beside a commit's own wheel."""
        needs = [self._stand_in(line, date) if _follows_a_branch(line) else line for line in needs]
        try:
            lines = self.with_requirements(package, needs)
        except BuildError:
            released = [self._stand_in(line, date) if self._is_unreleased(line) else line for line in needs]
            if released == needs:
                raise
            needs, lines = released, self.with_requirements(package, released)
        if package in by_name(lines):  # another package requires it, so take one that goes with this version
            try:
                lines = self.with_requirements(package, [*needs, f"{package}=={Version(version).base_version}"])
            except BuildError:
                log.debug("No release of the packages that require %s goes with %s", package, version)
        return without(lines, [package])

    def _is_unreleased(self, line: str) -> bool:
        specifier = Requirement(line).specifier
        return bool(specifier) and not any(version in specifier for version, _ in self.resolver.releases(name_of(line)))

    def _stand_in(self, line: str, date: int) -> str:
        release = self.resolver.first_release_after(name_of(line), date)
        if not release:
            return line
        if release[0] not in self._announced:
            self._announced.add(release[0])
            log.warning("%r names no release: using %s, the nearest to the commit's date.", line, release[0])
        marker = Requirement(line).marker
        return f"{release[0]}; {marker}" if marker else release[0]


def _follows_a_branch(line: str) -> bool:
    """A git URL for a default branch means today's code, which an old commit was never run with."""
    url = Requirement(line).url or ""
    _, marked, revision = url.partition("#")[0].rpartition("/")[2].partition("@")
    return url.startswith("git+") and (not marked or revision in ("main", "master", "HEAD"))
