"""The wheels built so far: one build for each content."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.envs.requirements import by_name, name_of
from mlperf_track.measure.envs.reuse import Donor, NeedsBuild, apply_patch, describe, plan_patch
from mlperf_track.measure.envs.sources import Sources
from mlperf_track.model.errors import BuildError
from mlperf_track.project import Project

MAX_CACHE_BYTES = 4 * 2**30
_RECORD = "build.json"
_DONOR = "donor.json"


@dataclass(frozen=True)
class BuildFacts:
    built_with: list[str]  # the pins of the environment that it was built in
    added: list[str] = field(default_factory=list)  # what a `build_command` installed on the way


@dataclass(frozen=True)
class Build:
    wheel: Path
    facts: BuildFacts


class BuildCache:
    def __init__(self, project: Project, context: str) -> None:
        """`context` names all that a build depends on besides its sources and packages."""
        self._project = project
        self._folder = project.cache / "builds" / context

    def find(self, sources: Sources, base: Sequence[str], scratch: Path) -> Build | None:
        """A build of these sources, or one patched together in `scratch` around compiled parts that still hold."""
        for folder, build in self._agreeing(f"{sources.key}-*/{_RECORD}", base):
            os.utime(folder)
            return build
        for folder, build in self._agreeing(f"*/{_DONOR}", base):
            with contextlib.suppress(NeedsBuild):
                patch = plan_patch(msgspec.json.decode((folder / _DONOR).read_bytes(), type=Donor), sources)
                apply_patch(build.wheel, patch, self._project.repository.content, scratch / build.wheel.name)
                os.utime(folder)
                return Build(scratch / build.wheel.name, build.facts)
        return None

    def add(self, sources: Sources, make: Callable[[Path], BuildFacts]) -> Build | None:
        """`make` builds into the folder that it is given. None if it leaves no wheel there."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder.parent, prefix=".building-") as scratch:
            output = Path(scratch, "output")
            output.mkdir()
            facts = make(output)
            if (wheel := self._wheel_in(output)) is None:
                return None
            if donor := describe(wheel, sources):
                (output / _DONOR).write_bytes(msgspec.json.encode(donor))
            (output / _RECORD).write_bytes(msgspec.json.encode(facts))
            self._prune()
            folder = self._folder / f"{sources.key}-{digest(facts.built_with)[:8]}"
            if not (folder / wheel.name).exists():  # else another run has built it meanwhile
                shutil.rmtree(folder, ignore_errors=True)
                output.rename(folder)
            return Build(folder / wheel.name, facts)

    def _agreeing(self, pattern: str, base: Sequence[str]) -> Iterator[tuple[Path, Build]]:
        """A C++ extension only works with the version of torch, say, that it was built against."""
        pins = by_name(line for line in base if "==" in line)  # under conda, the others are not resolved
        for folder in sorted(file.parent for file in self._folder.glob(pattern)):
            facts = msgspec.json.decode((folder / _RECORD).read_bytes(), type=BuildFacts)
            wheel = self._wheel_in(folder)
            if wheel and all(pins.get(name_of(line), line) == line for line in facts.built_with):
                yield folder, Build(wheel, facts)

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
            for folder in sorted(self._folder.iterdir(), key=lambda folder: -folder.stat().st_mtime):
                total += sum(wheel.stat().st_size for wheel in folder.glob("*.whl"))
                if total > MAX_CACHE_BYTES:
                    shutil.rmtree(folder)
