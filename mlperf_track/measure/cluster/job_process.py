"""Do one job on a worker's machine, from what the client has shipped there."""

import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path

from mlperf_track.history.git import Repository
from mlperf_track.measure import system
from mlperf_track.measure.cluster.messages import Discovered, DiscoverJob, Ended, Logged, Request, Resolution
from mlperf_track.measure.cluster.shipment import Shipment, moved_config
from mlperf_track.measure.environments import environments
from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.jobs import ReachJob, RunJob
from mlperf_track.measure.local import LocalExecutor
from mlperf_track.measure.suite import suite_options
from mlperf_track.model.errors import TrackError
from mlperf_track.project import Project


class ShippedProject(Project):
    """Takes its history and its resolved packages from the client, never from a remote or an index of its own."""

    def __init__(self, folder: Path, name: str, channel: Connection) -> None:
        delivery = folder / "shipments" / name
        delivery.touch()
        shipment: Shipment = pickle.loads((delivery / "shipment.pickle").read_bytes())
        config = moved_config(
            shipment, delivery / "files", folder / "env" / digest(str(shipment.config.path or shipment.config.folder))
        )
        super().__init__(config, releases=shipment.releases, slug=shipment.slug)
        self._objects = folder / "histories" / shipment.history
        self._channel = channel

    @cached_property
    def repository(self) -> Repository:
        return Repository(Path(str(self.config.repo)), self._objects)

    def resolution(self, key: str, resolve: Callable[[], list[str]]) -> list[str]:
        lines = self._settle(Resolution(key, None))
        return (self._settle(Resolution(key, resolve())) or []) if lines is None else lines

    def _settle(self, question: Resolution) -> list[str] | None:
        self._channel.send(question)
        lines: list[str] | None = self._channel.recv()
        return lines


class _Forward(logging.Handler):
    def __init__(self, channel: Connection) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        self._channel.send(Logged(record.levelno, record.getMessage()))


def _results(project: Project, request: Request) -> Iterator[object]:
    available = environments(project)
    if gpu := system.gpus().get("gpu"):  # asv's description has none, but it may be all that sets two workers apart
        for environment in available:
            environment.testbed = replace(environment.testbed, machine={"gpu": gpu, **environment.testbed.machine})
    job = request.job
    if job is None:
        yield from (environment.testbed for environment in available)
        return
    (environment,) = (each for each in available if each.testbed.env_name == request.env_name)
    local = LocalExecutor(environment, suite_options(project, request.size))
    if isinstance(job, DiscoverJob):
        yield Discovered(local.discover(job.commit))
    elif isinstance(job, RunJob):
        yield from local.run([job])
    elif isinstance(job, ReachJob):
        yield from local.reach(job)
    else:
        hardware = tuple(sorted(environment.testbed.machine.items()))
        yield from (replace(comparison, hardware=hardware) for comparison in local.compare([job]))


def _stop_when_input_closes(main_thread: int) -> None:
    """That happens when the job is cancelled, and also when the worker is killed."""
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(main_thread, signal.SIGINT)


def main(folder: Path, channel: Connection) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_when_input_closes, args=[threading.get_ident()], daemon=True).start()
    log = logging.getLogger("mlperf_track")
    log.addHandler(_Forward(channel))
    log.setLevel(logging.DEBUG)
    log.propagate = False
    request: Request = channel.recv()
    error = None
    try:
        for result in _results(ShippedProject(folder, request.shipment, channel), request):
            channel.send(result)
    except (TrackError, OSError) as caught:
        error = caught
    except Exception as caught:  # a bug of ours, which the client must not take for a lost worker
        log.debug("%s", traceback.format_exc())
        error = TrackError(f"{caught!r}. --verbose shows the traceback")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    channel.send(Ended(error))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), Connection(int(sys.argv[2])))
    except (KeyboardInterrupt, ConnectionError, EOFError):
        sys.exit(1)  # nobody is waiting for the result
