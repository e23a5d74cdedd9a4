"""A large lane's detection, kept until its inputs or the detector change. Deleting the cache loses nothing."""

import functools
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from mlperf_track.model.series import Lane, Level
from mlperf_track.model.units import speed_response
from mlperf_track.stats import detector
from mlperf_track.stats.findings import Departure, Detection, Step
from mlperf_track.store.files import ignored_folder, locked, write_atomic

WORTH_CACHING = 100_000  # cells: fewer take under a tenth of a second


class _Stored(msgspec.Struct):
    key: str
    steps: list[Step]
    levels: list[list[Level]]
    departures: list[Departure]
    smallest_change: list[float]


def detect_lane(lane: Lane, thresholds: Sequence[float], folder: Path | None) -> Detection:
    breaks = [[mark.row for mark in series.breaks] for series in lane.series]
    timed = [speed_response(series.unit) != 0 for series in lane.series]

    def detect() -> Detection:
        return detector.detect(lane.values, np.array(thresholds), breaks, np.array(timed, bool))

    if folder is None or lane.values.size < WORTH_CACHING:
        return detect()

    inputs = [_detector_version(), lane.values.shape, thresholds, breaks, timed]
    digest = hashlib.sha256(msgspec.msgpack.encode(inputs))
    digest.update(np.ascontiguousarray(lane.values).data)
    path, key = folder / f"changes-{lane.id}.msgpack", digest.hexdigest()
    with suppress(OSError, ValueError):
        stored = msgspec.msgpack.decode(path.read_bytes(), type=_Stored)
        if stored.key == key:
            return Detection(stored.steps, stored.levels, stored.departures, np.array(stored.smallest_change))

    found = detect()
    stored = _Stored(key, found.steps, found.levels, found.departures, found.smallest_change.tolist())
    # A read-only folder or a full disk only makes the next run slower.
    with suppress(OSError), locked(ignored_folder(folder) / "cache.lock"):
        write_atomic(path, msgspec.msgpack.encode(stored), "changes.tmp")
    return found


@functools.cache
def _detector_version() -> list[bytes]:
    """Its very source, so that no release has to remember to raise a number."""
    return [
        np.__version__.encode(),
        *(path.read_bytes() for path in sorted(Path(detector.__file__).parent.glob("*.py"))),
    ]
