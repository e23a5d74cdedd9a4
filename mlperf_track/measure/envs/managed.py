"""An environment that we install commits into."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version

from mlperf_track.measure.envs.base import Environment, ExpectedModule, Installation, Overrides, Spec, digest
from mlperf_track.measure.envs.distributions import STRAY_PACKAGES
from mlperf_track.measure.envs.library import LibraryRecipe, builds_library
from mlperf_track.measure.envs.recipes import InstallRequest, PinsRecipe, Recipe, ReleaseRecipe
from mlperf_track.measure.envs.slots import PAIR, Slot, SlotState, claim_slot
from mlperf_track.model.errors import BuildError
from mlperf_track.project import Project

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
        if commit_hash not in self._keys:
            self._keys[commit_hash] = self._recipe.key(commit_hash)
        return self._keys[commit_hash]

    def prefer_slot(self, commit_hash: str) -> int | None:
        content = self._content(commit_hash, {})
        states = (Slot(self.project, self.spec, self._purpose, number).state() for number in range(PAIR))
        return next((number for number, state in enumerate(states) if state and state.content == content), None)

    @contextmanager
    def install(self, commit_hash: str, slot: int = 0, overrides: Overrides | None = None) -> Iterator[Installation]:
        request = InstallRequest(commit_hash, overrides or {}, self._asv_variables(commit_hash))
        with claim_slot(self.project, self.spec, self._purpose, slot) as held:
            state = self._holding(held, request)
            env = {**held.variables(), **self.testbed.env_vars, **request.variables}
            if held.checkout.exists():
                env["ASV_BUILD_DIR"] = str(held.checkout / (self.project.config.asv.get("repo_subdir") or ""))
            root = held.site_packages
            expected = {name: ExpectedModule(root, files) for name, files in state.proofs.items()}
            yield Installation(held.python, env, state.dependencies, expected)

    @cached_property
    def _recipe(self) -> Recipe:
        if builds_library(self.project):
            return LibraryRecipe(self.project, self.spec)
        return (ReleaseRecipe if self.project.releases else PinsRecipe)(self.project, self.spec)

    def _content(self, commit_hash: str, overrides: Overrides) -> str:
        return digest(self.content_key(commit_hash), dict(overrides), _RUNNER_VERSION)

    def _holding(self, slot: Slot, request: InstallRequest) -> SlotState:
        content = self._content(request.commit, request.overrides)
        if (state := slot.state()) and state.content == content:
            return state
        if content in self._failures:
            raise self._failures[content]
        if state is None:
            log.info("Setting up an environment for %s", self.testbed.env_name)
        try:
            with slot.changing():
                tracked = self._recipe.fill(slot, request)
        except BuildError as error:
            self._failures[content] = error
            raise
        self._unshadow_suite(slot)
        return slot.save(content, tracked, self._changed_files(request.commit))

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
