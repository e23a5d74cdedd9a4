"""The `Executor` that uses a Dask cluster."""

import contextlib
import itertools
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from mlperf_track.measure.cluster.connection import Cluster, Worker
from mlperf_track.measure.cluster.dispatch import Batch
from mlperf_track.measure.cluster.messages import Discovered, DiscoverJob, Job
from mlperf_track.measure.jobs import CompareJob, Measured, Reached, ReachJob, RunJob
from mlperf_track.model.benchmarks import Listing, RunFacts, Testbed
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.errors import TrackError
from mlperf_track.store.files import read_object
from mlperf_track.store.updating import MACHINE_FILE

log = logging.getLogger(__name__)

_HARDWARE = ("cpu", "gpu", "arch", "num_cpu")


class ClusterExecutor:
    """One asv environment on the workers that have the same hardware, whose values make one series."""

    def __init__(self, cluster: Cluster, testbed: Testbed) -> None:
        self._cluster = cluster
        self._first = testbed

    @property
    def testbeds(self) -> Sequence[Testbed]:
        present = [testbed for worker in self._cluster.admitted.values() for testbed in self._ours(worker)]
        return list({testbed.machine_name: testbed for testbed in (*present, *self._earlier_testbeds)}.values())

    @property
    def capacity(self) -> int:
        return len(self._cluster.wait_for(self._workers))

    def discover(self, commit: str) -> Listing:
        return [found for found in self._results([DiscoverJob(commit)]) if isinstance(found, Discovered)][-1].listing

    def run(self, jobs: Sequence[RunJob]) -> Iterator[Measured | RunFacts]:
        shares = math.ceil(self.capacity / len(jobs)) if jobs else 1
        results = self._results([part for job in jobs for part in _split(job, shares)])
        return (result for result in results if isinstance(result, Measured | RunFacts))

    def compare(self, jobs: Sequence[CompareJob]) -> Iterator[Comparison]:
        return (result for result in self._results(jobs) if isinstance(result, Comparison))

    def reach(self, job: ReachJob) -> Iterator[Reached]:
        results = (result for result in self._results([job]) if isinstance(result, Reached))
        return iter({result.head: result for result in results}.values())  # a second try starts from the beginning

    def _results(self, jobs: Sequence[Job]) -> Iterator[object]:
        return Batch(self._cluster, self._first.env_name, self._workers, jobs).results()

    def _workers(self) -> list[Worker]:
        return [worker for worker in self._cluster.workers() if self._ours(worker)]

    def _ours(self, worker: Worker) -> list[Testbed]:
        return [testbed for testbed in worker.testbeds if _kind(testbed) == _kind(self._first)]

    @cached_property
    def _earlier_testbeds(self) -> list[Testbed]:
        """Equal machines that have left, or changed their name: what they measured isn't measured again."""
        found = []
        for path in sorted(self._cluster.project.store.folder.glob(f"*/{MACHINE_FILE}")):
            with contextlib.suppress(TrackError):
                machine = {key: str(value) for key, value in read_object(path).items()}
                found.append(replace(self._first, machine={"machine": path.parent.name, **machine}))
        return [testbed for testbed in found if _kind(testbed) == _kind(self._first)]


def executors(cluster: Cluster, env_name: str) -> list[ClusterExecutor]:
    """One for each kind of hardware that can provide this environment."""
    workers = cluster.wait_for(cluster.workers)
    offered = [testbed for worker in workers for testbed in worker.testbeds]
    kinds = {_kind(testbed): testbed for testbed in offered if testbed.env_name == env_name}
    if not kinds:
        names = " and ".join(sorted({testbed.env_name for testbed in offered}))
        raise TrackError(f"the workers have {names}, not {env_name}: give them the client's Python and conda")
    for worker in workers:
        if all(testbed.env_name != env_name for testbed in worker.testbeds):
            log.warning("Not using worker %s for %s: it lacks that Python or conda.", worker.address, env_name)
    if len(kinds) > 1:
        names = "; ".join(sorted(_describe(testbed.machine) for testbed in kinds.values()))
        log.warning("The workers' hardware differs (%s), so each kind does all the work, for its own series.", names)
    return [ClusterExecutor(cluster, kinds[kind]) for kind in sorted(kinds)]


def _kind(testbed: Testbed) -> tuple[str, str]:
    return testbed.env_name, _describe(testbed.machine)


def _describe(machine: Mapping[str, str]) -> str:
    """Where the CPU is unknown, only the machine itself is sure to be equal."""
    keys = _HARDWARE if machine.get("cpu") else ("machine",)
    return ", ".join(machine[key] for key in keys if machine.get(key))


def _split(job: RunJob, shares: int) -> list[RunJob]:
    """For when there are more workers than commits. A benchmark's cases stay together: they may share a setup."""
    groups = [list(group) for _, group in itertools.groupby(job.targets, key=lambda target: target.benchmark.name)]
    parts = (tuple(itertools.chain.from_iterable(groups[start::shares])) for start in range(shares))
    return [replace(job, targets=targets) for targets in parts if targets]
