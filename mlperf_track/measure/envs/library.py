"""The recipe for a library's own commits: build, then install on the working tree's pins."""

import functools
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlperf_track.history.git import TreeEntry
from mlperf_track.measure.envs.base import Spec, digest
from mlperf_track.measure.envs.building import Builder
from mlperf_track.measure.envs.builds import Build, BuildCache, BuildFacts
from mlperf_track.measure.envs.distributions import is_from_index
from mlperf_track.measure.envs.layout import declared_requirements, is_package, paths_under
from mlperf_track.measure.envs.needs import Needs
from mlperf_track.measure.envs.recipes import RUNNER_PACKAGES, InstallRequest, Recipe
from mlperf_track.measure.envs.requirements import build_requirements, by_name, is_option, without
from mlperf_track.measure.envs.resolver import Stack
from mlperf_track.measure.envs.slots import Slot
from mlperf_track.measure.envs.sources import Sources, read_sources
from mlperf_track.measure.envs.wheels import read_wheel
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.project import Project

log = logging.getLogger(__name__)

# Every environment of asv's has these, so suites and commands expect them.
_ASV_TOOLS = ("build", "pip", "setuptools", "wheel")
_INSTALLS_WHEEL = re.compile(
    r"(in-dir=\S+ )?(python3? -m ?|uv )?pip install( --?[a-z-]+)* \{wheel_file\}( --?[a-z-]+)*"
)
_LEFTOVERS = "output"  # in a slot: what a build without a wheel made, for the install_command


class LibraryRecipe(Recipe):
    def __init__(self, project: Project, spec: Spec) -> None:
        super().__init__(project, spec)
        settings = {} if _builds_nothing(project) else project.config.asv
        self._build, self._install, self._uninstall = (
            _commands(settings.get(f"{step}_command")) for step in ("build", "install", "uninstall")
        )
        self._builder = Builder(project, spec, self.resolver)
        self._stack = Stack(self.resolver, self.working_pins(), [*self._tools(), *self.harness])
        conda = spec.testbed.env_name if spec.is_conda else None
        subdir = project.config.asv.get("repo_subdir") or ""
        context = digest(spec.testbed.python, conda, dict(spec.build_vars), self._build, subdir)
        self._cache = BuildCache(project, context)
        self._context = digest(context, self._install, self._stack.key, self.added.extras)
        self._text = functools.cache(lambda entry: project.repository.content(entry).decode(errors="replace"))
        self._sources = functools.lru_cache(maxsize=4)(self._read_sources)
        self._unpackaged = functools.cache(self._read_unpackaged)
        self._missing_extras: set[str] = set()

    def runs_from_checkout(self, commit_hash: str) -> bool:
        return self._unpackaged(commit_hash) is not None

    def folders(self, commit_hash: str) -> list[str]:
        needs = self._unpackaged(commit_hash)
        return [*super().folders(commit_hash), *(needs.folders if needs else ())]

    def installs_in_place(self, commit_hash: str) -> bool:
        return super().installs_in_place(commit_hash) or not all(map(_INSTALLS_WHEEL.fullmatch, self._install or ()))

    def key(self, commit_hash: str) -> str:
        needs = self._unpackaged(commit_hash)
        return digest(self._context, needs.lines if needs else self._sources(commit_hash).key)

    def fill(self, slot: Slot, request: InstallRequest) -> list[str]:
        if needs := self._unpackaged(request.commit):
            lines = without(needs.lines, by_name([*self.resolver.matrix, *self.added.lines]))
            self.sync(slot, self._stack.with_requirements("", lines), request.overrides)
            return []
        variables = dict(request.variables)
        source = slot.checkout
        if self._build or self._install or self._uninstall:
            source = self._builder.source_folder(slot)
            variables["ASV_BUILD_DIR"] = str(source)
        if self._uninstall and slot.state():
            self._builder.run_commands(self._uninstall, slot, slot.prefix, variables)
        with tempfile.TemporaryDirectory(dir=slot.folder) as scratch:
            build = self._get_build(slot, InstallRequest(request.commit, {}, variables), Path(scratch))
            lines = self._install_requirements(slot, request, build)
            if self._install is not None:
                variables["ASV_BUILD_CACHE_DIR"] = str(build.wheel.parent if build else slot.folder / _LEFTOVERS)
                self._builder.run_commands(self._install, slot, source, variables, build.wheel if build else None)
            elif build is None:
                raise BuildError("the build_command left no wheel in {build_cache_dir}")
            else:
                slot.install_wheel(build.wheel)
                return [read_wheel(build.wheel).name]
        others = {*by_name(lines), *RUNNER_PACKAGES}
        return [name for name, found in slot.distributions().items() if name not in others and not is_from_index(found)]

    def _get_build(self, slot: Slot, request: InstallRequest, scratch: Path) -> Build | None:
        if self._build == [] or (self._build is None and self._install and not _uses_wheel(self._install)):
            return None
        sources = self._sources(request.commit)
        if found := self._cache.find(sources, self._stack.base, scratch):
            return found
        log.info("Building %s", request.commit[:8])
        return self._cache.add(sources, lambda output: self._make(slot, request, output))

    def _make(self, slot: Slot, request: InstallRequest, output: Path) -> BuildFacts:
        base = self._stack.base
        if not self._build:
            return self._builder.build_wheel(request.commit, output, base, request.variables)
        self.sync(slot, base, {})
        before = slot.distributions()
        variables = {**request.variables, "ASV_BUILD_CACHE_DIR": str(output)}
        self._builder.run_commands(self._build, slot, Path(variables["ASV_BUILD_DIR"]), variables)
        if not any(output.glob("*.whl")):
            shutil.rmtree(slot.folder / _LEFTOVERS, ignore_errors=True)
            shutil.move(output, slot.folder / _LEFTOVERS)
        after = slot.distributions().items()
        added = [f"{name}=={found.version}" for name, found in after if name not in before and is_from_index(found)]
        return BuildFacts([line for line in base if not is_option(line)], added)

    def _install_requirements(self, slot: Slot, request: InstallRequest, build: Build | None) -> list[str]:
        if build is None:
            if not self._build:  # else the commands have just run here, and may have installed the commit themselves
                self.sync(slot, self._stack.base, request.overrides)
            return self._stack.base
        wheel = read_wheel(build.wheel)
        needs = [] if any("--no-deps" in command for command in self._install or ()) else wheel.needs(())
        needs += [line for line in wheel.needs(self.added.extras) if line not in wheel.needs(())]
        for extra in sorted(set(self.added.extras) - {*wheel.extras, *self._missing_extras}):
            self._missing_extras.add(extra)
            log.warning("%s has no extra %r at %s.", wheel.name, extra, request.commit[:8])
        date = self.project.repository.resolve(request.commit).date
        lines = self._stack.around_build(wheel.name, wheel.version, [*needs, *build.facts.added], date)
        self.sync(slot, lines, request.overrides, replaced=wheel.name if self._install is None else None)
        return lines

    def _tools(self) -> list[str]:
        if self._build or self._install or self._uninstall:
            return [*_ASV_TOOLS, *build_requirements(self.project.config.folder)]
        return [] if self.project.config.settings.pins else list(_ASV_TOOLS)

    def _read_unpackaged(self, commit_hash: str) -> Needs | None:
        """What a commit with no build file requires. None if it is a package."""
        if self._build or self._install:
            return None
        files = self.project.repository.files(commit_hash)
        root = self.project.repository.path.resolve()
        folder = root / self.subdir

        def read(path: Path) -> str:
            name = os.path.relpath(path, root)
            if name not in files:
                raise BuildError(f"the commit has no {name}, which its requirements include")
            return self._text(files[name]).removeprefix("\ufeff")

        paths = paths_under(files, self.subdir)
        pyproject, setup_cfg = (
            read(folder / name) if name in paths else "" for name in ("pyproject.toml", "setup.cfg")
        )
        if not paths or is_package(paths, pyproject, setup_cfg, self.project.config.settings.runner):
            return None
        listed = [folder / name for name in ["requirements.txt"] if name in paths]
        try:
            return self.needs_reader(read, folder).needs(declared_requirements(pyproject, self.added.extras), listed)
        except TrackError as error:
            raise BuildError(f"the commit's requirements: {error}") from None

    def _read_sources(self, commit_hash: str) -> Sources:
        commands = " ".join([*(self._build or ()), *(self._install or ())])
        files = self.project.repository.files(commit_hash)
        if "{commit}" in commands:  # they can install something else for each
            files["{commit}"] = TreeEntry("", commit_hash)
        return read_sources(files, self._text, self._builder.subdir, commands)


def builds_library(project: Project) -> bool:
    """Whether a commit brings code of its own, and not only versions of packages."""
    if project.releases:
        return False
    if project.slug or not project.config.settings.pins:
        return True
    return not _builds_nothing(project) and _has_build(project)


def _has_build(project: Project) -> bool:
    settings = project.config.asv
    if settings.get("build_command") or settings.get("install_command") or settings.get("repo_subdir"):
        return True
    return not project.repository.files("HEAD").keys().isdisjoint({"pyproject.toml", "setup.py"})


def _builds_nothing(project: Project) -> bool:
    """The config says that its own repository is a history of pins."""
    settings = project.config.asv
    return (
        bool(project.config.settings.pins)
        and settings.get("build_command") == []
        and not settings.get("install_command")
    )


def _commands(setting: str | list[str] | None) -> list[str] | None:
    return ([setting] if setting else []) if isinstance(setting, str) else setting


def _uses_wheel(commands: Sequence[str]) -> bool:
    return any("{wheel_file}" in command or "{build_cache_dir}" in command for command in commands)
