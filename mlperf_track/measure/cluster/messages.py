"""What the client asks of a worker, and what comes back besides results."""

from dataclasses import dataclass

from mlperf_track.measure.jobs import CompareJob, ReachJob, RunJob
from mlperf_track.model.benchmarks import Listing

TOPIC = "mlperf-track"  # of Dask's events
RESOURCE = "mlperf-track"  # each worker has one, and each job takes it


@dataclass(frozen=True)
class DiscoverJob:
    commit: str


Job = DiscoverJob | RunJob | CompareJob | ReachJob


@dataclass(frozen=True)
class Request:
    shipment: str
    size: str
    env_name: str = ""
    job: Job | None = None  # None: only list the worker's testbeds


@dataclass(frozen=True)
class Started:
    worker: str


@dataclass(frozen=True)
class Discovered:
    listing: Listing


@dataclass(frozen=True)
class Logged:
    level: int
    text: str


@dataclass(frozen=True)
class Resolution:
    """The packages for one set of requirements. With None, it asks whether any worker has resolved them."""

    key: str
    lines: list[str] | None


@dataclass(frozen=True)
class Ended:
    error: Exception | None = None


@dataclass(frozen=True)
class Lost:
    """The job neither finished nor failed."""

    reason: str
