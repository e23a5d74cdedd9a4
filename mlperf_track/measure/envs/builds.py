"""The wheels built so far, and the commits that each can stand for."""

import contextlib
import logging
import os
import posixpath
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.envs.observation import Observed
from mlperf_track.measure.envs.requirements import by_name, name_of
from mlperf_track.measure.envs.reuse import Donor, Files, NeedsBuild, Patch, Proof, apply_patch, describe, installed_key
from mlperf_track.measure.envs.slots import PAIR
from mlperf_track.measure.envs.wheels import read_wheel
from mlperf_track.model.errors import BuildError
from mlperf_track.project import Project

log = logging.getLogger(__name__)

MAX_CACHE_BYTES = 4 * 2**30
_RECORD = "build.json"
_DONOR = "donor.json"
_OUTPUT = "output"


@dataclass(frozen=True)
class BuildFacts:
    built_with: list[str]  # the pins of the environment that it was built in
    passed_over: list[str]  # the pins that it was offered, and that its build requirements ruled out
    added: list[str] = field(default_factory=list)  # what a `build_command` installed on the way


@dataclass(frozen=True)
class Build:
    """A real build's wheel, and the patch that makes it a commit's."""

    path: Path
    facts: BuildFacts
    donor: Donor
    patch: Patch

    @property
    def key(self) -> str:
        return digest(installed_key(self.donor, self.patch), self.facts.added)


class BuildCache:
    def __init__(self, project: Project, context: str) -> None:
        """`context` names all that a build depends on besides its sources and packages."""
        self._project = project
        self._folder = project.cache / "builds" / context
        settings = project.config.asv
        self._pyproject = posixpath.normpath(posixpath.join(settings.get("repo_subdir") or "", "pyproject.toml"))
        self._most = settings.get("build_cache_size", settings.get("wheel_cache_size"))
        for abandoned in self._folder.parent.glob(".building-*"):  # where earlier versions built
            shutil.rmtree(abandoned, ignore_errors=True)

    def find(self, files: Files, base: Sequence[str]) -> Build | None:
        """The commit's own build, or another that is proven to hold for it."""
        obstacle = None
        for folder, facts in self._agreeing(digest(files), base):
            try:
                donor = msgspec.json.decode((folder / _DONOR).read_bytes(), type=Donor)
                packages = [name_of(line) for line in facts.built_with]
                patch = Proof(donor, files, self._project.repository.content, self._pyproject, packages).patch()
                os.utime(folder)
            except NeedsBuild as error:
                obstacle = obstacle or error
            except FileNotFoundError:
                continue  # another run has pruned it
            else:
                if wheel := self._wheel_in(folder / _OUTPUT):
                    return Build(wheel, facts, donor, patch)
        if obstacle:
            log.debug("The last build can't be reused, because of %s", obstacle)
        return None

    def add(self, files: Files, output: Path, facts: BuildFacts, observed: Observed | None) -> Build | None:
        """Take the folder that a build has filled. None, and it stays, if it has no wheel."""
        if (wheel := self._wheel_in(output)) is None:
            return None
        donor = describe(wheel, read_wheel(wheel), files, observed)
        entry = output.with_name("entry")
        shutil.rmtree(entry, ignore_errors=True)
        entry.mkdir()
        output.rename(entry / _OUTPUT)
        (entry / _DONOR).write_bytes(msgspec.json.encode(donor))
        (entry / _RECORD).write_bytes(msgspec.json.encode(facts))
        folder = self._folder / f"{digest(files)}-{digest(facts.built_with)[:8]}"
        self._folder.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        entry.rename(folder)
        self._prune()
        return Build(folder / _OUTPUT / wheel.name, facts, donor, Patch(donor.wheel))

    def place(self, build: Build, output: Path) -> Path:
        """Make `output` what the commit's own build would have left, and return the wheel there."""
        wheel = output / build.path.name
        shutil.rmtree(output, ignore_errors=True)
        shutil.copytree(build.path.parent, output, symlinks=True)
        if build.patch != Patch(build.donor.wheel):
            apply_patch(build.path, build.donor, build.patch, self._project.repository.content, wheel)
        return wheel

    def _newest_first(self) -> list[Path]:
        dated = {}
        for folder in self._folder.glob("*"):
            with contextlib.suppress(FileNotFoundError):
                dated[folder] = folder.stat().st_mtime_ns
        return sorted(dated, key=dated.__getitem__, reverse=True)

    def _agreeing(self, preferred: str, base: Sequence[str]) -> Iterator[tuple[Path, BuildFacts]]:
        """A C++ extension only works with the version of torch, say, that it was built against."""
        pins = by_name(line for line in base if "==" in line)  # under conda, the others are not resolved
        for folder in sorted(self._newest_first(), key=lambda folder: not folder.name.startswith(preferred)):
            try:
                facts = msgspec.json.decode((folder / _RECORD).read_bytes(), type=BuildFacts)
            except FileNotFoundError:
                continue
            if all(pins.get(name_of(line), line) in (line, *facts.passed_over) for line in facts.built_with):
                yield folder, facts

    def _wheel_in(self, folder: Path) -> Path | None:
        """`pip wheel` leaves the dependencies' wheels beside the project's."""
        wheels = sorted(folder.glob("*.whl"))
        if len(wheels) > 1:
            name = canonicalize_name(self._project.name)
            wheels = [wheel for wheel in wheels if canonicalize_name(wheel.name.partition("-")[0]) == name]
            if len(wheels) != 1:
                raise BuildError(f"the build gave several wheels, and not exactly one is named {name}")
        return wheels[0] if wheels else None

    def _prune(self) -> None:
        total = 0
        with contextlib.suppress(FileNotFoundError):  # another run is pruning too
            for newer, folder in enumerate(self._newest_first()):
                total += sum(wheel.stat().st_size for wheel in folder.glob(f"{_OUTPUT}/*.whl"))
                too_many = self._most is not None and newer >= self._most
                if newer >= PAIR and (too_many or total > MAX_CACHE_BYTES):
                    shutil.rmtree(folder)
