"""The client's view of a cluster: which workers can take jobs, and what each has been sent."""

import contextlib
import logging
import pickle
import queue
import time
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import distributed
from distributed.client import ClosedClientError

from mlperf_track.measure.cluster import dask_side
from mlperf_track.measure.cluster.messages import RESOURCE, TOPIC, Job, Request
from mlperf_track.measure.cluster.objects import missing_objects
from mlperf_track.measure.cluster.shipment import pack
from mlperf_track.model.benchmarks import Testbed
from mlperf_track.model.errors import TrackError
from mlperf_track.project import Project

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
WORKER_SECONDS = 10  # the wait for a first worker, or for a nanny to restart the last
POLL_SECONDS = 0.5
_UNKNOWN_VERSION = "no mlperf-track, or another version"


@dataclass
class Worker:
    address: str
    folder: str
    testbeds: list[Testbed]  # one for each entry of the matrix
    tips: frozenset[str]

    @property
    def place(self) -> tuple[str, str]:
        """Stays the same when a nanny restarts it."""
        return self.testbeds[0].machine_name, self.folder


class Cluster:
    def __init__(self, client: distributed.Client, address: str, project: Project, size: str) -> None:
        self.address = address
        self.project = project
        self.command = f"mlperf-track-{uuid.uuid4().hex}"
        self.admitted: dict[str, Worker] = {}  # also those that are gone, since their results count
        self.inbox: queue.SimpleQueue[tuple[str, object]] = queue.SimpleQueue()  # task keys and their messages
        self._client = client
        self._size = size
        self._identity = dask_side.identity()
        self._refused: dict[str, str] = {}
        self._announced: set[str] = set()
        self._check_scheduler()
        self._shipment = pack(project)
        self._wanted = {self._shipment.head, *self._shipment.refs.values()}
        client.subscribe_topic(TOPIC, self._on_event)
        client.set_metadata([self.command], project.resolutions())

    def workers(self) -> list[Worker]:
        """Those that can take a job now. Newcomers are admitted on the way."""
        with self._connected():
            present = list(self._client.nthreads())
        self._admit([address for address in present if address not in self.admitted | self._refused])
        usable = [self.admitted[address] for address in present if address not in self._refused]
        for address in self._refused.keys() - self._announced if usable else ():  # else `wait_for` gives the reason
            self._announced.add(address)
            log.warning("Not using worker %s: %s", address, self._refused[address])
        return usable

    def wait_for(self, usable: Callable[[], list[Worker]]) -> list[Worker]:
        deadline = time.monotonic() + WORKER_SECONDS
        while not (found := usable()):
            if not self.admitted.keys() - self._refused and (untold := sorted(self._refused.keys() - self._announced)):
                raise TrackError(f"worker {untold[0]}: {self._refused[untold[0]]}")
            if time.monotonic() > deadline:
                problem = "has no suitable worker left" if self.admitted else "has no workers"
                raise TrackError(f"the scheduler {problem}: start one with `dask worker {self.address}`")
            time.sleep(POLL_SECONDS)
        return found

    def supply(self, workers: Collection[Worker], commits: Collection[str]) -> list[Worker]:
        """Send what is missing of these commits. Returns the workers that have them."""
        wanted = self._wanted.union(commits)
        alike = defaultdict(list)
        for worker in workers:
            if not wanted <= worker.tips:
                alike[worker.tips].append(worker.address)
        for tips, addresses in alike.items():
            history, sent = self._shipment.history, False
            for piece in missing_objects(self.project.repository, wanted - tips, tips):
                addresses, sent = (
                    list(self._run(addresses, dask_side.receive_piece, history, piece, self.command)),
                    True,
                )
            if sent:
                addresses = list(self._run(addresses, dask_side.receive_tips, history, list(wanted - tips)))
            for address in addresses:
                self.admitted[address].tips |= wanted
        return [worker for worker in workers if wanted <= worker.tips and worker.address not in self._refused]

    def submit(self, job: Job, env_name: str, workers: Collection[Worker]) -> distributed.Future:
        request = Request(self._shipment.name, self._size, env_name, job)
        key = f"{self.command}-{uuid.uuid4().hex}"
        placement = {"workers": [worker.address for worker in workers], "resources": {RESOURCE: 1}}
        with self._connected():
            future = self._client.submit(dask_side.perform, self.command, pickle.dumps(request), key=key, **placement)
        future.add_done_callback(lambda _: self.inbox.put(("", None)))
        return future

    def close(self) -> None:
        with contextlib.suppress(TrackError), self._connected():
            self._client.set_metadata([self.command], {})

    def _on_event(self, event: tuple[float, tuple[str, bytes]]) -> None:
        _, (key, message) = event
        if key.startswith(self.command):
            self.inbox.put((key, pickle.loads(message)))

    def _check_scheduler(self) -> None:
        """It unpickles each task, so it needs our code too."""
        with self._connected():
            try:
                found = self._client.run_on_scheduler(dask_side.identity)
            except OSError:
                raise
            except Exception:  # Dask wraps the scheduler's ImportError
                found = _UNKNOWN_VERSION
        if found != self._identity:
            raise TrackError(f"the scheduler at {self.address}: {self._mismatch(found)}")

    def _mismatch(self, found: str) -> str:
        return f"it has {found}, but this client has {self._identity}. Install the same on both"

    def _admit(self, addresses: list[str]) -> None:
        identities = self._run(addresses, dask_side.identity)
        self._refused |= {name: self._mismatch(found) for name, found in identities.items() if found != self._identity}
        matching = [address for address in identities if address not in self._refused]
        for address, answer in self._run(matching, dask_side.admit, self._shipment, self._size).items():
            self.admitted[address] = Worker(address, *answer)

    def _run(self, addresses: list[str], function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """The answers of the workers on which it succeeds. The others are not used again."""
        with self._connected():  # to Dask, no addresses can mean all
            answers = self._client.run(function, *arguments, workers=addresses, on_error="return") if addresses else {}
        for address, error in answers.items():
            if function is dask_side.identity and not isinstance(error, str | OSError):
                self._refused[address] = self._mismatch(_UNKNOWN_VERSION)
            elif isinstance(error, Exception):
                self._refused[address] = str(error).partition("\n")[0] or repr(error)
        return {address: answer for address, answer in answers.items() if address not in self._refused}

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except (OSError, ClosedClientError):
            raise TrackError(f"lost the scheduler at {self.address}. What was finished is stored") from None


@contextlib.contextmanager
def connect(address: str, project: Project, size: str) -> Iterator[Cluster]:
    if not address.strip():  # Dask would start a cluster of its own
        raise TrackError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    if not log.isEnabledFor(logging.DEBUG):  # we report Dask's failures in one line
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", distributed.versions.VersionMismatchWarning)
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rpartition(">: ")[2]
        raise TrackError(f"cannot reach a Dask scheduler at {address}: {cause}") from None
    with client, contextlib.closing(Cluster(client, address, project, size)) as cluster:
        yield cluster
