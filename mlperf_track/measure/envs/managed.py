"""An environment that we install commits into."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version

from mlperf_track.measure.envs.base import (
    Environment,
    ExpectedModule,
    Installation,
    Overrides,
    Spec,
    asv_variables,
    digest,
)
from mlperf_track.measure.envs.distributions import STRAY_PACKAGES
from mlperf_track.measure.envs.layout import paths_under, top_level_modules
from mlperf_track.measure.envs.library import LibraryRecipe, builds_library
from mlperf_track.measure.envs.recipes import InstallRequest, PinsRecipe, Recipe, ReleaseRecipe
from mlperf_track.measure.envs.slots import PAIR, Slot, SlotState, claim_slot
from mlperf_track.model.errors import BuildError
from mlperf_track.project import Project
from mlperf_track.reach.contents import Contents

log = logging.getLogger(__name__)

_RUNNER_VERSION = version("asv-runner")


class ManagedEnvironment(Environment):
    can_install = True

    def __init__(self, project: Project, spec: Spec) -> None:
        super().__init__(project, spec)
        self._purpose = project.slug or "own"
        self._keys: dict[str, str] = {}
        self._failures: dict[str, BuildError] = {}

    def content_key(self, commit_hash: str) -> str:
        recipe = self._recipe
        try:
            if recipe.cases_see_checkout or recipe.runs_from_checkout(commit_hash):
                return digest(recipe.key(commit_hash, may_build=False), self.project.repository.tree(commit_hash))
            return self._installed_key(commit_hash) if self.measures_here else recipe.key(commit_hash, may_build=False)
        except BuildError:
            return commit_hash

    def contents(self, commit_hash: str, *, may_build: bool) -> Contents | None:
        try:
            return self._recipe.contents(commit_hash, may_build) if isinstance(self._recipe, LibraryRecipe) else None
        except BuildError:
            return None

    def prefer_slot(self, commit_hash: str) -> int | None:
        """Builds nothing."""
        known = commit_hash in self._keys or not self._recipe.needs_build(commit_hash)
        content = self._content(commit_hash, {}) if known else None
        states = (Slot(self.project, self.spec, self._purpose, number).state() for number in range(PAIR))
        return next((number for number, state in enumerate(states) if state and state.content == content), None)

    @contextmanager
    def install(self, commit_hash: str, slot: int = 0, overrides: Overrides | None = None) -> Iterator[Installation]:
        request = InstallRequest(commit_hash, overrides or {})
        content = self._content(commit_hash, request.overrides)
        with claim_slot(self.project, self.spec, self._purpose, slot) as held:
            state = self._holding(held, request, content)
            source = held.checkout / self._recipe.subdir
            env = {**held.variables(), **self.testbed.env_vars, **asv_variables(self.project, self.spec, commit_hash)}
            expected = {name: ExpectedModule(held.site_packages, files) for name, files in state.proofs.items()}
            if from_checkout := self._recipe.runs_from_checkout(commit_hash):
                env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(source), env.get("PYTHONPATH")]))
                paths = paths_under(self.project.repository.files(commit_hash), self._recipe.subdir)
                modules = top_level_modules(paths, self.project.config.settings)
                expected |= {name: ExpectedModule(source, {}) for name in modules}
            yield Installation(
                held.python, env, state.dependencies, expected, held.checkout, from_checkout, held.site_packages
            )

    def _installed_key(self, commit_hash: str) -> str:
        if commit_hash not in self._keys:
            try:
                in_place = self._recipe.installs_in_place(commit_hash)
                tree = self.project.repository.tree(commit_hash) if in_place else None
                key = self._recipe.key(commit_hash, may_build=True)
                self._keys[commit_hash] = digest(key, tree, self._recipe.folders(commit_hash))
            except BuildError:  # installing it will say why
                self._keys[commit_hash] = commit_hash
        return self._keys[commit_hash]

    @cached_property
    def _recipe(self) -> Recipe:
        if builds_library(self.project):
            return LibraryRecipe(self.project, self.spec)
        return (ReleaseRecipe if self.project.releases else PinsRecipe)(self.project, self.spec)

    def _content(self, commit_hash: str, overrides: Overrides) -> str:
        return digest(self._installed_key(commit_hash), dict(overrides), _RUNNER_VERSION)

    def _holding(self, slot: Slot, request: InstallRequest, content: str) -> SlotState:
        state, in_place = slot.state(), self._recipe.installs_in_place(request.commit)
        if state and state.content == content:
            if not in_place:
                self._check_out(slot, request.commit)
            if not in_place or slot.checkout_files.restore():
                return state
        if content in self._failures:
            raise self._failures[content]
        if state is None:
            log.info("Setting up an environment for %s", self.testbed.env_name)
        try:
            with slot.changing():
                self._check_out(slot, request.commit)
                tracked = self._recipe.fill(slot, request)
                if folders := self._recipe.folders(request.commit):
                    slot.begin_change(by_command=True)
                    slot.installer.add_editable(slot.checkout, folders)
        except BuildError as error:
            self._failures[content] = error
            raise
        self._unshadow_suite(slot)
        if in_place:
            slot.checkout_files.take()
        return slot.save(content, tracked, self._changed_files(request.commit))

    def _check_out(self, slot: Slot, commit_hash: str) -> None:
        slot.check_out(self.project.repository, commit_hash)
        if self._recipe.needs_submodules(commit_hash):
            slot.fetch_submodules()

    def _unshadow_suite(self, slot: Slot) -> None:
        """Some wheels install their own `benchmarks`, which a benchmark's child processes would import for ours."""
        name = self.project.config.benchmark_dir.name
        if name in STRAY_PACKAGES:
            shutil.rmtree(slot.site_packages / name, ignore_errors=True)

    def _changed_files(self, commit_hash: str) -> list[str]:
        repository = self.project.repository
        return [
            path
            for parent in repository.parents(commit_hash)[:1]
            for path in repository.changed_files(parent, commit_hash)
        ]
