"""Join an executor to the store, for one command in one environment."""

import contextlib
import importlib.util
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mlperf_track.measure.comparer import Comparer
from mlperf_track.measure.discovery import Discovery
from mlperf_track.measure.environments import Environment, environments
from mlperf_track.measure.jobs import Executor
from mlperf_track.measure.local import LocalExecutor
from mlperf_track.measure.measurer import Measurer
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.reach import Reach
from mlperf_track.measure.runners.suggestions import nothing_to_measure
from mlperf_track.measure.suite import suite_options
from mlperf_track.model.errors import TrackError
from mlperf_track.model.thresholds import Thresholds
from mlperf_track.project import Project


@dataclass(frozen=True)
class Options:
    size: str | None = None
    threshold: float | None = None
    retry: bool = False  # measure again what failed, was skipped or stayed inconclusive
    budget: Budget = field(default_factory=Budget)
    scheduler: str | None = None  # the address of a Dask scheduler
    measure_all: bool = False  # skip no case as unreached


class Session:
    """`discovery` lists the cases, `measurer` gets values at single commits, and `comparer` verdicts on pairs.

    `reach` tells which of them a change can't affect.
    """

    def __init__(
        self,
        project: Project,
        local: LocalExecutor,
        executor: Executor,
        options: Options,
        thresholds: Thresholds | None = None,
    ) -> None:
        self.project = project
        self.local = local
        self.executor = executor
        self.options = options
        self.thresholds = thresholds or Thresholds.of(project.config, options.threshold)
        self.discovery = Discovery(executor, local.environment, local.suite)
        self.measurer = Measurer(project.store, executor, retry=options.retry)
        self.reach = Reach(executor, measure_all=options.measure_all)
        suite_digest = local.suite.runner.digest()
        self.comparer = Comparer(
            project, local.environment, executor, suite_digest, self.thresholds, retry=options.retry
        )

    @property
    def environment(self) -> Environment:
        return self.local.environment

    @property
    def env_name(self) -> str:
        return self.environment.testbed.env_name

    def at_thresholds(self, by_label: Mapping[str, float]) -> "Session":
        """The same environment and store. Rounds that were measured for other thresholds count."""
        return Session(self.project, self.local, self.executor, self.options, self.thresholds.with_cases(by_label))

    def require_installation(self) -> None:
        if not self.environment.can_install:
            raise TrackError('an "existing" environment holds one version only: set environment_type to "virtualenv"')


@contextlib.contextmanager
def open_sessions(project: Project, options: Options) -> Iterator[list[Session]]:
    """One for each environment in asv's matrix."""
    if not project.config.can_measure:
        raise nothing_to_measure()
    suite = suite_options(project, options.size)
    local_executors = [LocalExecutor(environment, suite) for environment in environments(project)]
    if options.scheduler is None:
        yield [Session(project, local, local, options) for local in local_executors]
        return
    if importlib.util.find_spec("distributed") is None:
        raise TrackError("--scheduler needs the `dask` extra: pip install 'dask[distributed]'")
    from mlperf_track.measure.cluster.connection import connect
    from mlperf_track.measure.cluster.executor import executors

    for local in local_executors:
        local.environment.measures_here = False
    with connect(options.scheduler, project, suite.size) as cluster:
        yield [
            Session(project, local, executor, options)
            for local in local_executors
            for executor in executors(cluster, local.environment.testbed.env_name)
        ]
