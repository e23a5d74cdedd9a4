"""The part that runs inside Dask's own processes. Dask fills in `dask_worker` and `dask_scheduler`."""

import asyncio
import contextlib
import functools
import hashlib
import importlib.metadata
import itertools
import os
import pickle
import platform
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import dask.config
import distributed
import psutil
from filelock import BaseFileLock, FileLock, Timeout

from mlperf_track.measure.cluster.messages import RESOURCE, TOPIC, Ended, Lost, Request, Resolution, Started
from mlperf_track.measure.cluster.objects import ObjectStore, Piece
from mlperf_track.measure.cluster.shipment import Shipment, unpack
from mlperf_track.model.benchmarks import Testbed
from mlperf_track.model.errors import TrackError

POLL_SECONDS = 0.2
STOP_SECONDS = 20  # for a stopped job to end its benchmarks and free its locks
UNUSED_SECONDS = 7 * 24 * 3600  # after which a shipment is deleted

_unpacking = threading.Lock()


def identity() -> str:
    """Must be equal on the client, the scheduler and the workers. Two git installs can share a version number."""
    package = Path(__file__).parents[2]
    sources = sorted(path for part in ("measure", "model") for path in (package / part).rglob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:7]
    ours, python = importlib.metadata.version("mlperf-track"), ".".join(platform.python_version_tuple()[:2])
    return f"mlperf-track {ours} ({code}), Dask {distributed.__version__} and Python {python}"


def agree(command: str, key: str, value: Any, dask_scheduler: Any) -> Any:
    """The first value that anybody gave for this key during the command. None only asks."""
    values = dask_scheduler.task_metadata.setdefault(command, {})
    return values.get(key) if value is None else values.setdefault(key, value)


async def admit(shipment: Shipment, size: str, dask_worker: Any) -> tuple[str, list[Testbed], frozenset[str]]:
    """Returns the worker's folder, its testbeds, and the tips of the history that it has."""
    if dask_worker.state.total_resources.get(RESOURCE) != 1:
        await dask_worker.set_resources(**{RESOURCE: 1})
    folder = _folder(dask_worker)
    await asyncio.to_thread(_store_shipment, shipment, folder / "shipments")
    messages = await asyncio.to_thread(list, _job_process(dask_worker, Request(shipment.name, size), lambda: False))
    if isinstance(end := messages[-1], Lost) or end.error:
        raise TrackError(end.reason if isinstance(end, Lost) else str(end.error))
    testbeds = [message for message in messages if isinstance(message, Testbed)]
    return str(folder), testbeds, _objects(dask_worker, shipment.history).tips()


def receive_piece(history: str, piece: Piece, command: str, dask_worker: Any) -> None:
    _objects(dask_worker, history).add_piece(piece, command)


def receive_tips(history: str, tips: list[str], dask_worker: Any) -> None:
    _objects(dask_worker, history).add_tips(tips)


def perform(command: str, request: bytes) -> None:
    """The Dask task. Everything that it has to say goes out as events, the last of them `Ended` or `Lost`."""
    worker, client = distributed.get_worker(), distributed.get_client()
    key = worker.get_current_task()

    def tell(message: object) -> None:
        worker.log_event(TOPIC, [key, pickle.dumps(message)])

    def is_unwanted() -> bool:
        task = worker.state.tasks.get(key)
        return task is None or task.state == "cancelled"

    def settle(question: Resolution) -> list[str] | None:
        agreed = client.run_on_scheduler(agree, command, question.key, question.lines)
        lines = None if agreed is None else list(agreed)  # Dask turns lists into tuples
        if question.lines is not None:
            tell(Resolution(question.key, lines))
        return lines

    # Dask would repeat a lost task from its start, several times. The client retries once, with what is left of it.
    if client.run_on_scheduler(agree, command, key, worker.id) != worker.id:
        tell(Lost("its worker was lost"))
        return
    tell(Started(worker.address))
    for message in _job_process(worker, pickle.loads(request), is_unwanted, settle):
        tell(message)


def _job_process(
    worker: Any, request: Request, is_unwanted: Callable[[], bool], settle: Callable[[Resolution], Any] | None = None
) -> Iterator[Any]:
    """A process of its own can be stopped, and shares no interpreter lock with Dask's housekeeping."""
    ours, theirs = Pipe()
    arguments = [sys.executable, "-P", "-m", f"{__package__}.job_process", str(_folder(worker)), str(theirs.fileno())]
    with theirs:
        process = subprocess.Popen(
            arguments, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], env=_environ(worker), start_new_session=True
        )
    try:
        ours.send(request)
        while not is_unwanted():
            if not ours.poll(POLL_SECONDS):
                continue
            message = ours.recv()
            if isinstance(message, Resolution) and settle:
                ours.send(settle(message))
                continue
            yield message
            if isinstance(message, Ended):
                return
    except (EOFError, ConnectionError):
        yield Lost(f"its process ended with status {process.wait()}")
    finally:
        with ours, contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=STOP_SECONDS)  # closes its input, which tells it to stop
        process.kill()
        process.wait()


def _environ(worker: Any) -> dict[str, str]:
    """As the user started the worker. Its nanny sets thread counts, malloc and the hash seed, which move timings."""
    if not worker.nanny:
        return dict(os.environ)
    tuned = {*dask.config.get("distributed.nanny.pre-spawn-environ"), "PYTHONHASHSEED"}
    original = {name: value for name, value in psutil.Process(os.getppid()).environ().items() if name in tuned}
    return {name: value for name, value in os.environ.items() if name not in tuned} | original


def _folder(worker: Any) -> Path:
    return Path(_claim_folder(worker.local_directory).lock_file).parent


@functools.cache
def _claim_folder(scratch: str) -> BaseFileLock:
    """Beside the worker's scratch folder, which Dask deletes: environments and builds should outlast a restart."""
    for number in itertools.count():
        lock = FileLock(Path(scratch).with_name(f"mlperf-track-{number}") / "lock", thread_local=False)
        Path(lock.lock_file).parent.mkdir(mode=0o700, exist_ok=True)
        with contextlib.suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return lock


def _objects(worker: Any, history: str) -> ObjectStore:
    return ObjectStore(_folder(worker) / "histories" / history)


def _store_shipment(shipment: Shipment, shipments: Path) -> None:
    with _unpacking:
        folder = shipments / shipment.name
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "files").exists():
            (folder / "shipment.pickle").write_bytes(pickle.dumps(shipment))
            unpack(shipment, folder / "files")
        folder.touch()
        for other in shipments.iterdir():
            if time.time() - other.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
