"""Follow a batch of jobs through Dask, which places them. A lost job gets one more try, elsewhere."""

import contextlib
import logging
import queue
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import distributed

from mlperf_track.measure.cluster.connection import POLL_SECONDS, Cluster, Worker
from mlperf_track.measure.cluster.messages import DiscoverJob, Ended, Job, Logged, Lost, Resolution, Started
from mlperf_track.measure.jobs import CompareJob, Measured, ReachJob
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.verdicts import unmeasured
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.errors import BuildError, TrackError

log = logging.getLogger(__name__)


@dataclass
class _Attempt:
    job: Job
    budget: Budget
    previous: "_Attempt | None" = None
    candidates: Sequence[Worker] = ()
    future: distributed.Future | None = None
    worker: Worker | None = None
    delivered: set[Case] = field(default_factory=set)
    end: Ended | Lost | None = None

    @property
    def where(self) -> str:
        return self.worker.address if self.worker else "a worker"


class Batch:
    """Has as many jobs under way as there are workers, so that they start in order and a budget cuts off the last."""

    def __init__(self, cluster: Cluster, env_name: str, usable: Callable[[], list[Worker]], jobs: Sequence[Job]):
        self._cluster = cluster
        self._env_name = env_name
        self._usable = usable
        self._commits = {commit for job in jobs for commit in _commits(job)}
        self._waiting = deque(_Attempt(j, Budget() if isinstance(j, DiscoverJob) else Budget(j.seconds)) for j in jobs)
        self._running: dict[str, _Attempt] = {}
        self._given_up: list[str] = []

    def results(self) -> Iterator[object]:
        try:
            while self._waiting or self._running:
                workers = self._usable() if self._running else self._cluster.wait_for(self._usable)
                yield from self._receive(wait=False)  # what a worker said before it was lost
                self._retire({worker.address for worker in workers})
                yield from self._start(workers)
                yield from self._receive(wait=bool(self._running))
        finally:
            for attempt in self._running.values():
                _release(attempt)
        if self._given_up:
            raise TrackError(f"{self._given_up[0]}. The rest is stored: run the command again to go on")

    def _start(self, workers: list[Worker]) -> Iterator[Comparison]:
        if not self._waiting or len(self._running) >= len(workers):
            return
        workers = self._cluster.supply(workers, self._commits)
        while self._waiting and len(self._running) < len(workers):
            attempt = self._waiting.popleft()
            job = attempt.job
            if not attempt.budget.left:
                if isinstance(job, CompareJob):
                    yield from (unmeasured(job, target) for target in job.targets)
                continue
            lost = attempt.previous and attempt.previous.worker
            attempt.candidates = [worker for worker in workers if not lost or worker.place != lost.place] or workers
            job = job if isinstance(job, DiscoverJob) else replace(job, seconds=attempt.budget.left)
            attempt.future = self._cluster.submit(job, self._env_name, attempt.candidates)
            self._running[str(attempt.future.key)] = attempt

    def _receive(self, *, wait: bool) -> Iterator[object]:
        with contextlib.suppress(queue.Empty):
            while True:
                key, message = self._cluster.inbox.get(wait, POLL_SECONDS)
                wait = False
                # A late word from an attempt that was given up would be a duplicate.
                if (attempt := self._running.get(key)) and not attempt.end and self._is_result(attempt, message):
                    yield message

    def _is_result(self, attempt: _Attempt, message: object) -> bool:
        match message:
            case Started(address):
                attempt.worker = self._cluster.admitted[address]
            case Logged(level, text):
                log.log(level, "%s: %s", attempt.where, text.strip())
            case Resolution(key, list(lines)):
                self._cluster.project.resolution(key, lambda: lines)
            case Ended() | Lost():
                attempt.end = message
            case Measured(target=target):
                attempt.delivered.add(target.case)
                return True
            case Comparison(case=case):
                attempt.delivered.add(case)
                return True
            case _:
                return True
        return False

    def _retire(self, present: set[str]) -> None:
        for key, attempt in list(self._running.items()):
            if (end := _end_of(attempt, present)) is None:
                continue
            _release(self._running.pop(key))
            if isinstance(end, Lost):
                self._retry(attempt, end.reason)
            elif isinstance(end.error, BuildError):
                raise end.error
            elif end.error:
                raise TrackError(f"worker {attempt.where}: {end.error}")

    def _retry(self, attempt: _Attempt, reason: str) -> None:
        job = attempt.job
        if not isinstance(job, DiscoverJob):
            job = replace(job, targets=tuple(target for target in job.targets if target.case not in attempt.delivered))
            if not job.targets:
                return
        commits = _commits(job)
        name = "..".join(commit[:8] for commit in (commits[0], *commits[1:][-1:]))
        if attempt.previous:
            self._given_up.append(
                f"lost the job for {name} on {attempt.previous.where}, then on {attempt.where}: {reason}"
            )
            return
        log.warning("Lost the job for %s on %s: %s. Trying once more.", name, attempt.where, reason)
        # One that never started, such as in a queue behind another client's, has used no try.
        self._waiting.appendleft(_Attempt(job, attempt.budget, previous=attempt if attempt.worker else None))


def _end_of(attempt: _Attempt, present: set[str]) -> Ended | Lost | None:
    """Not before Dask knows the worker to be free, or it might queue the next job behind a long one."""
    future = attempt.future
    assert future is not None
    if present.isdisjoint(worker.address for worker in ([attempt.worker] if attempt.worker else attempt.candidates)):
        return attempt.end or Lost("its worker was lost")
    if future.status == "error" and not attempt.end:
        error = future.exception()
        killed = isinstance(error, distributed.KilledWorker)
        return Lost("its worker was lost") if killed else Ended(TrackError(repr(error)))
    if future.status == "cancelled":
        return attempt.end or Lost("Dask cancelled it")
    return attempt.end if future.done() else None


def _release(attempt: _Attempt) -> None:
    """Dask cancels a task that nobody wants, and its worker then stops the job's process."""
    assert attempt.future is not None
    attempt.future.release()


def _commits(job: Job) -> tuple[str, ...]:
    if isinstance(job, ReachJob):
        return job.commits
    return (job.base, job.head) if isinstance(job, CompareJob) else (job.commit,)
