"""asv's `existing` environment: a Python that the user keeps, measured as it is."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from mlperf_track.history.command import child_environment
from mlperf_track.measure.envs.base import Environment, Installation, Overrides, asv_variables
from mlperf_track.measure.envs.distributions import installed, versions
from mlperf_track.measure.envs.programs import run_program
from mlperf_track.model.errors import TrackError


class ExistingEnvironment(Environment):
    can_install = False

    def content_key(self, commit_hash: str) -> str:
        return commit_hash  # nothing is known of what is installed

    @contextmanager
    def install(self, commit_hash: str, slot: int = 0, overrides: Overrides | None = None) -> Iterator[Installation]:
        if overrides:
            raise TrackError("packages can't be changed in an existing environment")
        env = {**child_environment(), **self.testbed.env_vars, **asv_variables(self.project, self.spec, commit_hash)}
        yield Installation(Path(self.spec.executable), env, self._dependencies, {})

    @cached_property
    def _dependencies(self) -> dict[str, str]:
        command = [self.spec.executable, "-c", "import json, sys; print(json.dumps(sys.path[1:]))"]
        done = run_program(command, self.project.config.folder)
        if done.code:
            raise TrackError(f"{self.spec.executable} does not run: {done.summary}")
        return versions(installed(json.loads(done.output.splitlines()[-1])))
