"""asv's benchmark classes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlperf_track.measure.process import CaseFailed
from mlperf_track.measure.runners.base import CasePlan, Isolation, Runner
from mlperf_track.model.benchmarks import Benchmark, Case, Listing
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side

_LAUNCH_METHODS = ("auto", "spawn", "forkserver")


class AsvRunner(Runner):
    worker_module = "asv_classes"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.default_timeout = float(config.asv.get("default_benchmark_timeout") or Runner.default_timeout)
        self._launch_method = config.asv.get("launch_method") or "auto"
        if self._launch_method not in _LAUNCH_METHODS:
            raise TrackError(f"launch_method is {self._launch_method!r}, but must be {' or '.join(_LAUNCH_METHODS)}")

    def paths(self) -> list[Path]:
        folder = self.config.benchmark_dir
        if not (folder / "__init__.py").is_file():
            raise TrackError(f"{folder} is no benchmark suite: it has no __init__.py. `init` writes a suite")
        return [folder]

    def suite_arguments(self, side: "Side") -> dict[str, Any]:
        return {"folder": str(self.config.benchmark_dir), "preload_all": self._launch_method == "forkserver"}

    def discover(self, side: "Side") -> Listing:
        try:
            return super().discover(side)
        except CaseFailed:  # an import took the process with it
            suite = self.suite_arguments(side)
            modules = side.ask_runner("module_names", suite=suite)
            return sum((self._discover_alone(side, suite, module) for module in modules), Listing())

    def _discover_alone(self, side: "Side", suite: dict[str, Any], module: str) -> Listing:
        try:
            return Listing.of(side.ask_runner("discover", suite={**suite, "only": [module]}))
        except CaseFailed as error:
            return Listing(broken={module: str(error)})

    def plan(self, side: "Side", benchmark: Benchmark, case: Case) -> CasePlan:
        entry = benchmark.entry
        return CasePlan(
            {"name": case.name, "params": case.params, "module": entry["module"]},
            self._isolation(benchmark),
            imports="" if self._launch_method == "forkserver" else entry["module"],
            input_key=entry.get("input_key"),
            input_timeout=entry.get("setup_cache_timeout"),
        )

    def _isolation(self, benchmark: Benchmark) -> Isolation:
        if self._launch_method == "forkserver":
            return Isolation.ALWAYS_FORKED
        kind = benchmark.entry.get("type")
        may_share = benchmark.entry.get("shares_process", self.config.settings.share_process)
        if may_share and kind != "peakmemory":  # a peak is the whole process's
            return Isolation.SHARED
        # Any value but a timing may be of memory, which a fork counts differently.
        return Isolation.FORKED if benchmark.is_timing and self._launch_method == "auto" else Isolation.FRESH

    def own_modules(self) -> set[str]:
        return {self.config.benchmark_dir.name}

    def why_not_profiled(self, benchmark: Benchmark) -> str:
        if benchmark.name.rpartition(".")[2].lower().startswith("timeraw"):
            return "a timeraw benchmark runs in a process of its own"
        return super().why_not_profiled(benchmark)
