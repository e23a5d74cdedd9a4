"""What each kind of history installs for a commit."""

import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mlperf_track.history.releases import PIN_FILE, parse_requirement
from mlperf_track.measure.envs.base import Overrides, Spec, digest
from mlperf_track.measure.envs.conda import conda_packages
from mlperf_track.measure.envs.declarations import declarations
from mlperf_track.measure.envs.needs import Needs, NeedsReader
from mlperf_track.measure.envs.programs import shared_cache
from mlperf_track.measure.envs.pyproject import Pyproject
from mlperf_track.measure.envs.requirements import (
    by_name,
    loosened,
    name_of,
    overridden,
    parse_pins,
    without,
)
from mlperf_track.measure.envs.resolver import Resolver, Stack
from mlperf_track.measure.envs.slots import Slot
from mlperf_track.measure.envs.wheels import repack
from mlperf_track.measure.runners import runner_for
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.project import Project
from mlperf_track.store.files import MAX_SETTINGS_BYTES, read_text

RUNNER_PACKAGES = ("asv-runner", "pympler")
_FINDS_CHECKOUT = re.compile(rb"BUILD_(CACHE_)?DIR|ASV_ENV_DIR|ASV_COMMIT")


@dataclass(frozen=True)
class InstallRequest:
    """One request to fill a slot."""

    commit: str
    overrides: Overrides


class Recipe(ABC):
    def __init__(self, project: Project, spec: Spec) -> None:
        self.project = project
        self.spec = spec
        self.resolver = Resolver(project, spec)
        if spec.is_conda:
            self.resolver.matrix += conda_packages(project.config, spec).from_pip
        config = project.config
        self.subdir = posixpath.normpath(config.asv.get("repo_subdir") or ".")
        reader = self.needs_reader(_read_requirements, config.folder)
        named = reader.needs(config.settings.with_packages)
        listed = reader.needs(files=[config.folder / name for name in config.settings.with_requirements])
        self.resolver.matrix = [*without(self.resolver.matrix, by_name(named.lines)), *named.lines]
        self.added = Needs(listed.lines, sorted({*named.extras, *listed.extras}), [*named.folders, *listed.folders])
        self.harness = runner_for(config).requirements()

    def needs_reader(self, read: Callable[[Path], str], folder: Path) -> NeedsReader:
        project = self.project
        root = project.repository.path.resolve()
        library = (root / self.subdir).resolve()
        name = parse_requirement(project.releases).name if project.releases else Pyproject.in_folder(library).name
        return NeedsReader(read, folder, root, library, frozenset([name] if name else []), project.cache)

    @cached_property
    def cases_see_checkout(self) -> bool:
        """An asv suite can only find it through one of asv's variables."""
        config = self.project.config
        if config.settings.runner != "asv":
            return True
        sources = filter(Path.is_file, config.benchmark_dir.rglob("*.py"))
        return any(_FINDS_CHECKOUT.search(path.read_bytes()) for path in sources)

    def runs_from_checkout(self, commit_hash: str) -> bool:
        return False

    def needs_build(self, commit_hash: str) -> bool:
        """Whether `key` would build it."""
        return False

    def needs_submodules(self, commit_hash: str) -> bool:
        return self.cases_see_checkout or self.runs_from_checkout(commit_hash) or self.installs_in_place(commit_hash)

    def folders(self, commit_hash: str) -> list[str]:
        """Other packages in the repository, which are installed from the checkout."""
        return self.added.folders

    def installs_in_place(self, commit_hash: str) -> bool:
        """Whether the installation may use any file of the checkout, and what installing left there."""
        return bool(self.folders(commit_hash))

    @abstractmethod
    def key(self, commit_hash: str, may_build: bool) -> str:
        """Equal only if `fill` would install the same. It may take a build to know that."""

    @abstractmethod
    def fill(self, slot: Slot, request: InstallRequest) -> list[str]:
        """Install the commit, and return the packages that stand for it."""

    def sync(self, slot: Slot, lines: Sequence[str], overrides: Overrides, replaced: str | None = None) -> None:
        lines = overridden(lines, overrides)
        missing = [name for name in RUNNER_PACKAGES if name not in by_name(lines)]
        runner = [repack(name, shared_cache() / "runner") for name in missing]
        slot.sync([*lines, *runner], replaced, declarations(self.spec).flagged)

    def working_pins(self) -> list[str]:
        config = self.project.config
        if config.settings.pins is None:
            return self.added.lines
        path = config.folder / config.settings.pins
        if not path.is_file():
            raise TrackError(f"the config's pins file, {path}, does not exist")
        return self.with_added(parse_pins(read_text(path)))

    def with_added(self, lines: Sequence[str]) -> list[str]:
        return [*without(lines, by_name(self.added.lines)), *self.added.lines]


def _read_requirements(path: Path) -> str:
    if not path.is_file():
        raise TrackError(f"the requirements file {path} does not exist")
    return read_text(path, MAX_SETTINGS_BYTES)


class PinsRecipe(Recipe):
    """Each commit's own pins file, and nothing built."""

    def __init__(self, project: Project, spec: Spec) -> None:
        super().__init__(project, spec)
        pins = (project.config.folder / str(project.config.settings.pins)).resolve()
        self._path = os.path.relpath(pins, project.repository.path.resolve())
        if self._path.startswith("../"):
            raise TrackError(f"{project.repository.path} has nothing to build, and the pins file {pins} is outside it")

    def runs_from_checkout(self, commit_hash: str) -> bool:
        return self.project.config.settings.runner != "asv"

    def key(self, commit_hash: str, may_build: bool) -> str:
        try:
            return digest(sorted(self._pins(commit_hash)), self.resolver.matrix, self.harness)
        except BuildError as error:
            return digest(str(error))

    def fill(self, slot: Slot, request: InstallRequest) -> list[str]:
        pins = without(self._pins(request.commit), by_name(self.resolver.matrix))
        self.sync(slot, self.resolver.resolve([*pins, *self.resolver.matrix, *self.harness]), request.overrides)
        return list(by_name(pins))

    def _pins(self, commit_hash: str) -> list[str]:
        repository = self.project.repository
        entry = repository.files(commit_hash).get(self._path)
        if entry is None:
            raise BuildError(f"the commit has no {self._path}")
        try:
            return self.with_added(parse_pins(repository.content(entry).decode()))
        except (TrackError, UnicodeDecodeError) as error:
            raise BuildError(f"{self._path}: {error}") from None


class ReleaseRecipe(Recipe):
    """One release on the working tree's pins."""

    def __init__(self, project: Project, spec: Spec) -> None:
        super().__init__(project, spec)
        self._requirement = parse_requirement(str(project.releases))
        self._pins = self.working_pins()
        self._stack = Stack(self.resolver, self._pins, self.harness)
        self._extras = sorted({*self._requirement.extras, *self.added.extras})

    def key(self, commit_hash: str, may_build: bool) -> str:
        return digest(commit_hash, self._extras, self._stack.key)

    def fill(self, slot: Slot, request: InstallRequest) -> list[str]:
        repository, package = self.project.repository, self._requirement.name
        release = repository.content(repository.files(request.commit)[PIN_FILE]).decode().strip()
        pinned = [loosened(line) for line in self._pins if name_of(line) == package and "[" in line]
        wanted = [release, f"{package}[{','.join(self._extras)}]", *pinned]
        if self.project.config.index_view.as_of_each_release:
            lines = self._stack.as_of(repository.resolve(request.commit).date, package, wanted)
        else:
            lines = self._stack.with_requirements(package, wanted)
        self.sync(slot, lines, request.overrides)
        return [package]
