"""List the suite's benchmarks, without building anything when the answer is known."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from mlperf_track.measure.environments import Environment
from mlperf_track.measure.jobs import Executor
from mlperf_track.measure.suite import SuiteOptions
from mlperf_track.model.benchmarks import Benchmark, Commit
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.model.sizes import SIZE_VARIABLE
from mlperf_track.store.files import write_atomic

log = logging.getLogger(__name__)


class Discovery:
    def __init__(self, executor: Executor, environment: Environment, suite: SuiteOptions, cache: Path) -> None:
        if not (suite.folder / "__init__.py").is_file():
            raise TrackError(f"{suite.folder} is no benchmark suite: it has no __init__.py. `init` writes a suite")
        self._executor = executor
        self._environment = environment
        self._cache = cache
        self._suite_digest = _digest(suite)

    def at(self, commit: Commit) -> list[Benchmark]:
        """Raises BuildError."""
        if not self._environment.can_install:
            return self._executor.discover(commit.hash)
        key = [self._suite_digest, self._environment.testbed.env_name, self._environment.content_key(commit.hash)]
        path = self._cache / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()}.json"
        if path.is_file():
            return [Benchmark(entry) for entry in json.loads(path.read_bytes())]
        log.info("Discovering benchmarks at %s", commit.name)
        benchmarks = self._executor.discover(commit.hash)
        write_atomic(path, json.dumps([benchmark.entry for benchmark in benchmarks]))
        return benchmarks

    def at_first_working(self, commits: Iterable[Commit]) -> list[Benchmark]:
        failures = {}
        for commit in commits:
            if commit in failures:
                continue
            try:
                return self.at(commit)
            except BuildError as error:
                log.debug("%s", error.log)
                failures[commit] = f"{commit.name}: {error}"
        others = f" ({len(failures) - 1} more commits failed too)" if len(failures) > 1 else ""
        raise TrackError(
            f"cannot list the benchmarks at {next(iter(failures.values()))}{others}. --verbose shows the log"
        )


def _digest(suite: SuiteOptions) -> str:
    variables = {name: value for name, value in os.environ.items() if name.startswith(("MLPERF_TRACK_", "ASV_"))}
    digest = hashlib.sha256(json.dumps({**variables, SIZE_VARIABLE: suite.size}, sort_keys=True).encode())
    for path in sorted(suite.folder.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            # By size and time, as Python's own bytecode cache does: a suite may hold large data files.
            status = path.stat()
            digest.update(repr((str(path), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
