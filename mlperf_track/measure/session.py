"""Join an executor to the store: measure only what is missing, and keep each result as it comes."""

import contextlib
import importlib.util
import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from mlperf_track.measure.discovery import Discovery
from mlperf_track.measure.environments import Environment, environments
from mlperf_track.measure.jobs import CompareJob, Executor, Measured, RunJob
from mlperf_track.measure.local import LocalExecutor
from mlperf_track.measure.progress import Budget, Progress
from mlperf_track.measure.suite import SuiteOptions, Target
from mlperf_track.measure.verdicts import IDENTICAL_FILES, NO_SIGN, OUT_OF_TIME, from_identical_files
from mlperf_track.model.benchmarks import Benchmark, Case, Commit, Measurement, State
from mlperf_track.model.errors import TrackError
from mlperf_track.model.findings import Comparison, Verdict
from mlperf_track.model.sizes import size_from_environment
from mlperf_track.project import Project
from mlperf_track.store.triage import load_decisions

log = logging.getLogger(__name__)

ASV_DEFAULT_TIMEOUT = 60.0
Requests = Mapping[tuple[Commit, Commit], Sequence[Target]]
Hunches = Collection[tuple[Commit, Commit, Case]]  # see CompareJob


@dataclass(frozen=True)
class Options:
    size: str | None = None
    threshold: float | None = None
    retry: bool = False  # measure again what failed, was skipped or stayed inconclusive
    budget: Budget = field(default_factory=Budget)
    scheduler: str | None = None  # the address of a Dask scheduler


class Session:
    """The work of one command in one asv environment."""

    def __init__(self, project: Project, local: LocalExecutor, executor: Executor, options: Options) -> None:
        self.project = project
        self.local = local
        self.executor = executor
        self.options = options
        self.threshold = options.threshold or project.config.settings.threshold
        self.discovery = Discovery(executor, local.environment, local.suite, project.cache / "discovery")

    @property
    def environment(self) -> Environment:
        return self.local.environment

    @property
    def testbed_names(self) -> set[tuple[str, str]]:
        """The machine and environment of each testbed, as stored records give them."""
        return {(testbed.machine_name, testbed.env_name) for testbed in self.executor.testbeds}

    def require_installation(self) -> None:
        if not self.environment.can_install:
            raise TrackError('an "existing" environment holds one version only: set environment_type to "virtualenv"')

    def unmuted(self, targets: Sequence[Target]) -> list[Target]:
        decisions = load_decisions(self.project.config)
        return [target for target in targets if not decisions.mutes(target.case.label)]

    def stored(self, commit: Commit, targets: Sequence[Target]) -> dict[Case, Measurement]:
        benchmarks = list({target.benchmark.name: target.benchmark for target in targets}.values())
        found: dict[Case, Measurement] = {}
        for testbed in self.executor.testbeds:
            found |= self.project.store.measurements(testbed, commit.hash, benchmarks)
        return {target.case: found[target.case] for target in targets if target.case in found}

    def missing(self, commit: Commit, targets: Sequence[Target]) -> list[Target]:
        stored = self.stored(commit, targets)
        done = {case for case, result in stored.items() if result.state is State.MEASURED or not self.options.retry}
        return [target for target in targets if target.case not in done]

    def measure(self, wanted: Mapping[Commit, Sequence[Target]], budget: Budget | None = None) -> int:
        """In the order given, until the budget is spent. Returns the number of new results."""
        seconds = (budget or self.options.budget).left
        missing = {commit.hash: tuple(self.missing(commit, targets)) for commit, targets in wanted.items()}
        commits = {commit.hash: commit for commit in wanted}
        left = {name: len(targets) for name, targets in missing.items()}
        progress = Progress(sum(left.values()))
        reported: set[tuple[str, str]] = set()
        for event in self.executor.run(
            [RunJob(name, targets, seconds) for name, targets in missing.items() if targets]
        ):
            if not isinstance(event, Measured):
                self.project.store.save_facts(event)
                continue
            commit, result = commits[event.commit], event.measurement
            self.project.store.save_measurements(event.testbed, commit, event.target.benchmark, [result])
            summary = result.reason.partition("\n")[0]
            if result.state is State.FAILED and (commit.hash, summary) not in reported:
                reported.add((commit.hash, summary))
                log.warning("%s failed at %s: %s", result.case.label, commit.name, summary)
            left[commit.hash] -= 1
            progress.advance(f"measured {commit.name}", announce=not left[commit.hash])
        return sum(map(len, missing.values())) - sum(left.values())

    def known(self, base: Commit, head: Commit, target: Target) -> Comparison | None:
        """The stored comparison, unless the unit, the direction or what gets installed has changed since."""
        benchmark = self._directed(target).benchmark
        known = self._known.get((base.hash, head.hash, target.case, benchmark.version))
        if known is None or (known.unit, known.direction) != (benchmark.unit, benchmark.direction):
            return None
        return None if known.reason == IDENTICAL_FILES and not self._identical(base, head) else known

    def compare(self, requests: Requests, hunches: Hunches = frozenset()) -> list[Comparison]:
        """Reuses stored comparisons, which is how a search resumes, and measures no pair with identical files."""
        results: list[Comparison] = []
        to_measure = {}
        for (base, head), targets in requests.items():
            new = []
            adjacent = self._adjacent(base.hash, head.hash)  # a backported release can come between two others
            for target in targets:
                known = self.known(base, head, target)
                if known is None or (known.reason == NO_SIGN and (base, head, target.case) not in hunches):
                    new.append(target)
                else:
                    results.append(known if known.adjacent == adjacent else self._keep(known))
            if not new:
                continue
            if not self._identical(base, head):
                to_measure[base, head] = new
                continue
            job, testbed = self._job(base, head, new, hunches), self.executor.testbeds[0]
            for target in job.targets:
                same = replace(
                    from_identical_files(job, target), machine=testbed.machine_name, env_name=testbed.env_name
                )
                results.append(self._keep(same))
        return results + self.compare_afresh(to_measure, hunches)

    def compare_afresh(
        self, requests: Requests, hunches: Hunches = frozenset(), *, keep: bool = True
    ) -> list[Comparison]:
        for (base, head), targets in requests.items():
            what = targets[0].case.label if len(targets) == 1 else f"{len(targets)} cases"
            log.info("Comparing %s with %s: %s", head.name, base.name, what)
        results = self.executor.compare([self._job(*pair, targets, hunches) for pair, targets in requests.items()])
        return [self._keep(comparison) if keep else comparison for comparison in results]

    def _job(self, base: Commit, head: Commit, targets: Sequence[Target], hunches: Hunches) -> CompareJob:
        own = frozenset(target.case for target in targets if (base, head, target.case) in hunches)
        directed = tuple(map(self._directed, targets))
        return CompareJob(base.hash, head.hash, directed, self.threshold, self.options.budget.left, own)

    def _directed(self, target: Target) -> Target:
        """With the config's direction, which goes before the benchmark's own."""
        higher = self.project.config.settings.higher_is_better_for(target.case.label)
        if higher is None:
            return target
        return replace(target, benchmark=Benchmark({**target.benchmark.entry, "higher_is_better": higher}))

    def _identical(self, base: Commit, head: Commit) -> bool:
        return self.environment.content_key(base.hash) == self.environment.content_key(head.hash)

    def _adjacent(self, base: str, head: str) -> bool:
        return self.project.repository.parents(head)[:1] == [base]

    def _keep(self, comparison: Comparison) -> Comparison:
        if comparison.reason == OUT_OF_TIME:
            return comparison
        adjacent = self._adjacent(comparison.base, comparison.head)
        comparison = replace(comparison, adjacent=adjacent, measured_at=int(time.time()))
        self._known[_key(comparison)] = comparison
        self.project.store.save_comparisons([comparison])
        return comparison

    @cached_property
    def _known(self) -> dict[tuple[str, str, Case, str | None], Comparison]:
        testbeds = self.testbed_names
        return {
            _key(comparison): comparison
            for comparison in self.project.store.comparisons()
            if (comparison.machine, comparison.env_name) in testbeds
            and comparison.threshold == self.threshold
            and (comparison.verdict.differs or comparison.verdict is Verdict.SAME or not self.options.retry)
        }


def _key(comparison: Comparison) -> tuple[str, str, Case, str | None]:
    return comparison.base, comparison.head, comparison.case, comparison.version


def suite_options(project: Project, size: str | None = None) -> SuiteOptions:
    config = project.config
    timeout = float(config.asv.get("default_benchmark_timeout") or ASV_DEFAULT_TIMEOUT)
    return SuiteOptions(config.benchmark_dir, size_from_environment(size), timeout, config.settings.share_process)


@contextlib.contextmanager
def open_sessions(project: Project, options: Options) -> Iterator[list[Session]]:
    """One for each environment in asv's matrix."""
    if project.config.path is None:
        raise TrackError("there is no asv.conf.json here: pass --config, or write one with `mlperf-track init`")
    suite = suite_options(project, options.size)
    local_executors = [LocalExecutor(environment, suite) for environment in environments(project)]
    if options.scheduler is None:
        yield [Session(project, local, local, options) for local in local_executors]
        return
    if importlib.util.find_spec("distributed") is None:
        raise TrackError("--scheduler needs the `dask` extra: pip install 'dask[distributed]'")
    from mlperf_track.measure.cluster.connection import connect
    from mlperf_track.measure.cluster.executor import executors

    with connect(options.scheduler, project, suite.size) as cluster:
        yield [
            Session(project, local, executor, options)
            for local in local_executors
            for executor in executors(cluster, local.environment.testbed.env_name)
        ]
