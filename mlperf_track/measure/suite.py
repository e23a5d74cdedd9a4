"""The cases of a suite, and which of them to measure."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlperf_track.measure.runners import runner_for
from mlperf_track.measure.runners.base import Runner
from mlperf_track.model.benchmarks import Benchmark, Case, Selection, device_of
from mlperf_track.model.errors import TrackError
from mlperf_track.model.sizes import SIZES, in_size, size_from_environment
from mlperf_track.project import Project


@dataclass(frozen=True)
class Target:
    """A case with all that is needed to measure it."""

    case: Case
    benchmark: Benchmark
    ops: float


@dataclass(frozen=True)
class SuiteOptions:
    runner: Runner
    size: str

    @property
    def default_timeout(self) -> float:
        return self.runner.config.settings.timeout or self.runner.default_timeout

    def timeout(self, benchmark: Benchmark) -> float:
        return float(benchmark.entry.get("timeout") or self.default_timeout)


def suite_options(project: Project, size: str | None = None) -> SuiteOptions:
    return SuiteOptions(runner_for(project.config), size_from_environment(size))


def select(benchmarks: Sequence[Benchmark], selection: Selection, size: str) -> list[Target]:
    """The cases to measure, in the order of their names. Having none is an error that says why."""
    if targets := _targets(benchmarks, selection, size):
        return targets
    for larger in SIZES:
        if _targets(benchmarks, selection, larger):
            raise TrackError(f"no selected case is in size {size}: add --size {larger}")
    if not benchmarks:
        raise TrackError("the suite has no benchmarks")
    wanted = [f"--bench {pattern!r}" for pattern in selection.patterns]
    wanted += [f"--device {selection.device!r}"] if selection.device else []
    raise TrackError(f"none of the suite's {len(benchmarks)} benchmarks matches {' '.join(wanted) or 'any size'}")


def _targets(benchmarks: Sequence[Benchmark], selection: Selection, size: str) -> list[Target]:
    selection = selection.among(case for benchmark in benchmarks for case in benchmark.cases())
    return [
        Target(case, benchmark, benchmark.ops(index))
        for benchmark in sorted(benchmarks, key=lambda benchmark: benchmark.name)
        for index, case in enumerate(benchmark.cases())
        if in_size(benchmark, index, size)
        and selection.admits(case, device_of(case, benchmark.param_names, benchmark.entry.get("sweep")))
    ]
