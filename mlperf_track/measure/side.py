"""One installed commit, and the workers that run its cases."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from mlperf_track.measure.environments import Installation
from mlperf_track.measure.process import CaseFailed, CaseSkipped, WorkerProcess
from mlperf_track.measure.suite import SuiteOptions, Target
from mlperf_track.model.benchmarks import Benchmark
from mlperf_track.model.sizes import SIZE_VARIABLE

DISCOVERY_SECONDS = 600  # a suite may import whole frameworks, with no bytecode compiled yet

_python_versions: dict[Path, str] = {}  # asking starts a worker


class Side:
    """Keeps a worker between cases that may share one. All others get a process each, as under asv."""

    def __init__(self, installation: Installation, suite: SuiteOptions) -> None:
        self.installation = installation
        self.suite = suite
        self.imported_from: dict[str, str] = {}
        self._scratch = Path(tempfile.mkdtemp(prefix="mlperf-track-"))
        self._worker: WorkerProcess | None = None
        self._timeout = suite.default_timeout
        self._opening = False
        self._shared = False
        self._setup_caches: dict[str, Path | Exception] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end_process()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def end_process(self) -> None:
        worker, self._worker, self._opening = self._worker, None, False
        if worker is not None:
            worker.stop()

    def discover(self) -> list[Benchmark]:
        entries = self._once("discover", DISCOVERY_SECONDS, suite=str(self.suite.folder))
        return [Benchmark(entry) for entry in entries]

    def python_version(self) -> str:
        """Empty for an installation in which no worker starts: its cases hold the cause."""
        program = self.installation.python.resolve()
        if program not in _python_versions:
            with contextlib.suppress(CaseFailed):
                _python_versions[program] = str(self._once("python", DISCOVERY_SECONDS))
        return _python_versions.get(program, "")

    def open(self, target: Target) -> None:
        """Start setting a case up. That goes on until `ready` or the first `call`, so two sides can load at once."""
        benchmark = target.benchmark
        self._shared = self.suite.may_share_process(benchmark)
        if not self._shared:
            self.end_process()
        self._timeout = self.suite.timeout(benchmark)
        folder = self._working_folder(benchmark)
        self._worker = self._worker or self._spawn(fresh_peak=not benchmark.is_timing)
        self._worker.send(
            "open", suite=str(self.suite.folder), name=benchmark.name, params=target.case.params, folder=str(folder)
        )
        self._opening = True

    def ready(self) -> None:
        if self._opening:
            self._opening = False
            self._receive()

    def call(self, method: str, **arguments: Any) -> Any:
        """Ask the worker that holds the open case. Each request gets the benchmark's timeout."""
        self.ready()
        assert self._worker is not None, "no case is open"
        self._worker.send(method, **arguments)
        return self._receive()

    def finish(self) -> None:
        """Prove whose code ran, and tear the case down."""
        self.imported_from |= self.call("verify", expected=self._expected())
        self._close()

    def abandon(self) -> None:
        """Tear down a case whose result is no longer wanted."""
        if self._worker is not None:
            try:
                self._close()
            except (CaseFailed, CaseSkipped):
                self.end_process()

    @contextlib.contextmanager
    def opened(self, target: Target) -> Iterator[None]:
        try:
            self.open(target)
            self.ready()
            yield
            self.finish()
        except (CaseFailed, CaseSkipped):
            self.abandon()
            raise

    def _close(self) -> None:
        self.call("close")
        if not self._shared:
            self.end_process()

    def _receive(self) -> Any:
        assert self._worker is not None
        try:
            return self._worker.receive(self._timeout)
        except CaseFailed:
            self._shared = False  # whatever state the failure left must not reach the next case
            if not self._worker.idle:
                self.end_process()
            raise

    def _working_folder(self, benchmark: Benchmark) -> Path:
        """An empty folder, or the one that `setup_cache` filled, in a process of its own."""
        key = benchmark.entry.get("setup_cache_key")
        if key is None:
            return Path(tempfile.mkdtemp(dir=self._scratch))
        if key not in self._setup_caches:
            folder = self._setup_caches[key] = Path(tempfile.mkdtemp(dir=self._scratch))
            timeout = benchmark.entry.get("setup_cache_timeout") or self._timeout
            try:
                self._once(
                    "setup_cache", timeout, suite=str(self.suite.folder), name=benchmark.name, folder=str(folder)
                )
            except (CaseFailed, CaseSkipped) as error:
                self._setup_caches[key] = type(error)(f"setup_cache: {error}")
        cache = self._setup_caches[key]
        if isinstance(cache, Exception):
            raise cache
        return cache

    def _once(self, method: str, timeout: float, **arguments: Any) -> Any:
        worker = self._spawn()
        try:
            worker.send(method, **arguments)
            return worker.receive(timeout)
        finally:
            worker.stop()

    def _spawn(self, *, fresh_peak: bool = False) -> WorkerProcess:
        env = {**self.installation.env, SIZE_VARIABLE: self.suite.size}
        return WorkerProcess(self.installation.python, env, self._scratch, fresh_peak=fresh_peak)

    def _expected(self) -> dict[str, dict[str, Any]]:
        return {
            name: {"root": str(module.root), "files": dict(module.files)}
            for name, module in self.installation.expected.items()
            if name != self.suite.folder.name  # the suite takes this name, even from a library that ships one
        }
