"""The recipe for a library's own commits: build, then install on the working tree's pins."""

import contextlib
import functools
import logging
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from mlperf_track.measure.envs.base import Spec, asv_variables, digest
from mlperf_track.measure.envs.building import Builder, names_commit
from mlperf_track.measure.envs.builds import Build
from mlperf_track.measure.envs.contents import contents_of
from mlperf_track.measure.envs.distributions import is_from_index
from mlperf_track.measure.envs.layout import is_package, paths_under
from mlperf_track.measure.envs.needs import Needs
from mlperf_track.measure.envs.pyproject import Pyproject
from mlperf_track.measure.envs.recipes import RUNNER_PACKAGES, InstallRequest, Recipe
from mlperf_track.measure.envs.requirements import by_name, without
from mlperf_track.measure.envs.resolver import Stack
from mlperf_track.measure.envs.slots import Slot
from mlperf_track.measure.envs.wheels import Wheel
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.project import Project
from mlperf_track.reach.contents import Contents

log = logging.getLogger(__name__)

# Every environment of asv's has these, so suites and commands expect them.
_ASV_TOOLS = ("build", "pip", "setuptools", "wheel")
_FLAGS = "( --?[a-z-]+)*"
_INSTALLS_WHEEL = re.compile(rf"(in-dir=\S+ )?(python3? -m ?|uv )?pip install{_FLAGS} \{{wheel_file\}}{_FLAGS}")


class LibraryRecipe(Recipe):
    def __init__(self, project: Project, spec: Spec) -> None:
        super().__init__(project, spec)
        settings = {} if _builds_nothing(project) else project.config.asv
        self._build, self._install, self._uninstall = (
            _commands(settings.get(f"{step}_command")) for step in ("build", "install", "uninstall")
        )
        self._stack = Stack(self.resolver, self.working_pins(), [*self._tools(), *self.harness])
        self._builder = Builder(project, spec, self._stack, self._build)
        self._context = digest(self._builder.context, self._install, self._stack.key, self.added.extras)
        self._unpackaged = functools.cache(self._read_unpackaged)
        self._missing_extras: set[str] = set()
        self._wheel_only = self._install != [] and all(map(_INSTALLS_WHEEL.fullmatch, self._install or ()))
        # Such a suite may read what the command generates, so it runs for each installation, as in asv.
        self._suite_reads_build = (
            bool(self._build) and project.config.settings.runner == "asv" and self.cases_see_checkout
        )

    def runs_from_checkout(self, commit_hash: str) -> bool:
        return self._unpackaged(commit_hash) is not None

    def folders(self, commit_hash: str) -> list[str]:
        needs = self._unpackaged(commit_hash)
        return [*super().folders(commit_hash), *(needs.folders if needs else ())]

    def installs_in_place(self, commit_hash: str) -> bool:
        return super().installs_in_place(commit_hash) or not self._wheel_only or self._suite_reads_build

    def needs_submodules(self, commit_hash: str) -> bool:
        return super().needs_submodules(commit_hash) or bool(self._uninstall)

    def needs_build(self, commit_hash: str) -> bool:
        with contextlib.suppress(BuildError):
            return self._is_keyed_by_wheel(commit_hash) and self._builder.find(commit_hash) is None
        return False

    def _is_keyed_by_wheel(self, commit_hash: str) -> bool:
        return not (self._unpackaged(commit_hash) or self.installs_in_place(commit_hash) or self._build == [])

    def key(self, commit_hash: str, may_build: bool) -> str:
        if needs := self._unpackaged(commit_hash):
            return digest(self._context, needs.lines)
        if not (may_build and self._is_keyed_by_wheel(commit_hash)):
            by_commit = names_commit(self._build) or names_commit(self._install)
            return digest(self._context, commit_hash if by_commit else self.project.repository.tree(commit_hash))
        return digest(self._context, self._builder.wheel(commit_hash).key)

    def contents(self, commit_hash: str, may_build: bool) -> Contents | None:
        """None unless installing means a wheel or a checkout, and nothing else."""
        repository = self.project.repository
        if self.installs_in_place(commit_hash):
            return None
        if needs := self._unpackaged(commit_hash):
            return contents_of(repository, commit_hash, None, True, [self._context, needs.lines])
        if not self._is_keyed_by_wheel(commit_hash):
            return None
        build = self._builder.wheel(commit_hash) if may_build else self._builder.find(commit_hash)
        if build is None:
            return None
        return contents_of(repository, commit_hash, build, self.cases_see_checkout, self._context, self.added.extras)

    def fill(self, slot: Slot, request: InstallRequest) -> list[str]:
        variables = asv_variables(self.project, self.spec, request.commit)
        if self._uninstall and slot.state():
            self._builder.run_commands(self._uninstall, slot, self.project.config.env_dir, variables)
        slot.remove_generated()
        shutil.rmtree(slot.output, ignore_errors=True)
        if needs := self._unpackaged(request.commit):
            lines = without(needs.lines, by_name([*self.resolver.matrix, *self.added.lines]))
            self.sync(slot, self._stack.with_requirements("", lines), request.overrides)
            return []
        build = self._get_build(slot, request)
        wheel = self._builder.cache.place(build, slot.output) if build else None
        lines = self._install_requirements(slot, request, build)
        if self._install is not None:
            slot.output.mkdir(exist_ok=True)
            self._builder.run_commands(self._install, slot, self._builder.source_folder(slot), variables, wheel)
        elif build and wheel:
            slot.installer.add_wheel(wheel)
            return [build.patch.wheel.name]
        else:
            raise BuildError("the build_command left no wheel in {build_cache_dir}")
        others = {*by_name(lines), *RUNNER_PACKAGES}
        return [name for name, found in slot.distributions().items() if name not in others and not is_from_index(found)]

    def _get_build(self, slot: Slot, request: InstallRequest) -> Build | None:
        if self._build == [] or (self._build is None and self._install and not _uses_wheel(self._install)):
            return None
        if not (self._build and self.installs_in_place(request.commit)):
            return self._builder.wheel(request.commit)
        if not self._suite_reads_build and (found := self._builder.find(request.commit)):
            return found
        self.sync(slot, self._stack.base, {})
        return self._builder.build_in_place(slot, request.commit)

    def _install_requirements(self, slot: Slot, request: InstallRequest, build: Build | None) -> list[str]:
        if build is None:
            self._warn_of_extras([], "an installation without a wheel")
            if not self._build:  # else the commands have just run here, and may have installed the commit themselves
                self.sync(slot, self._stack.base, request.overrides)
            return self._stack.base
        wheel = build.patch.wheel
        self._warn_of_extras(wheel.extras, f"{wheel.name} at {request.commit[:8]}")
        needs = wheel.needs(self.added.extras)
        if any("--no-deps" in command for command in self._install or ()):
            needs = [line for line in needs if line not in wheel.needs(())]
        date = self.project.repository.resolve(request.commit).date
        lines = self._stack.around_build(wheel.name, wheel.version, [*needs, *build.facts.added], date)
        self.sync(slot, lines, request.overrides, replaced=wheel.name if self._install is None else None)
        return lines

    def _warn_of_extras(self, offered: Sequence[str], subject: str) -> None:
        for extra in sorted(set(self.added.extras) - {*offered, *self._missing_extras}):
            self._missing_extras.add(extra)
            log.warning("There is no extra %r in %s.", extra, subject)

    def _tools(self) -> list[str]:
        if self._build or self._install or self._uninstall:
            return [*_ASV_TOOLS, *Pyproject.in_folder(self.project.config.folder).build_requirements]
        return [] if self.project.config.settings.pins else list(_ASV_TOOLS)

    def _read_unpackaged(self, commit_hash: str) -> Needs | None:
        """What a commit with no build file requires. None if it is a package."""
        if self._build or self._install:
            return None
        repository = self.project.repository
        files, root = repository.files(commit_hash), repository.path.resolve()
        folder, paths = root / self.subdir, paths_under(files, self.subdir)

        def read(path: Path) -> str:
            name = os.path.relpath(path, root)
            if name not in files:
                raise BuildError(f"the commit has no {name}, which its requirements include")
            return repository.content(files[name]).decode("utf-8-sig", errors="replace")

        if not paths or "setup.py" in paths:
            return None
        settings, setup_cfg = (read(folder / name) if name in paths else "" for name in ("pyproject.toml", "setup.cfg"))
        try:
            pyproject = Pyproject(settings.encode())
            if is_package(paths, pyproject, setup_cfg, self.project.config.settings.runner):
                return None
            declared = Wheel(pyproject.name, "", pyproject.requirements(), []).needs(self.added.extras)
        except ValueError:
            return None  # the build will say what is wrong
        listed = [folder / "requirements.txt"] if "requirements.txt" in paths else []
        try:
            return self.needs_reader(read, folder).needs(declared, listed)
        except TrackError as error:
            raise BuildError(f"the commit's requirements: {error}") from None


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
