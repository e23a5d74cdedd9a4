"""A lane's values, cut into binary tiles of some rows by some series. `decodeTile` in tiles.js reads them."""

import itertools
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlperf_track.model.benchmarks import Commit, State
from mlperf_track.model.series import Lane
from mlperf_track.model.units import SECONDS

MEAN_BLOCK_ROWS = 128
_FLOAT32 = np.finfo(np.float32)


def row_blocks(commits: Sequence[Commit]) -> list[tuple[int, int]]:
    """The hashes choose the cuts, so that a result added anywhere in the history changes only its own block."""
    cuts = [row for row, commit in enumerate(commits) if zlib.crc32(commit.hash.encode()) % MEAN_BLOCK_ROWS == 0]
    return list(itertools.pairwise(sorted({0, *cuts, len(commits)})))


def encode_tiles(lane: Lane, columns: list[int], blocks: Sequence[tuple[int, int]]) -> list[bytes]:
    all_timings = all(lane.series[column].unit == SECONDS for column in columns)
    chosen = np.array(columns)
    return [_encode(lane, chosen, slice(start, stop), all_timings) for start, stop in blocks]


def _encode(lane: Lane, columns: NDArray[np.int64], rows: slice, all_timings: bool) -> bytes:
    """Bytes per value, every cell's state, then the measured cells' values and quartiles, series by series."""
    states = np.ascontiguousarray(lane.states[rows, columns].T)
    measured = states == np.uint8(State.MEASURED)
    cells = (columns[:, None] + np.arange(rows.start, rows.stop) * len(lane.series))[measured]
    values = lane.values.ravel().take(cells)
    # Seven digits are more than any clock gives. Counts and sizes are exact, and keep all theirs.
    narrow = all_timings and bool(np.all((values > _FLOAT32.tiny) & (values < _FLOAT32.max)))
    stored = values.astype("<f4" if narrow else "<f8")
    with np.errstate(all="ignore"):
        offsets = [_coarse(bound.ravel().take(cells) / values - 1) for bound in (lane.low, lane.high)]
    return b"".join([bytes([stored.itemsize]), states.tobytes(), *map(_byte_planes, [stored, *offsets])])


def _coarse(offsets: NDArray[np.float64]) -> NDArray[np.uint16]:
    """A quartile's relative distance from its value needs few digits: a float32's upper half, within 1.6%."""
    return np.asarray((offsets.astype("<f4").view("<u4") + (1 << 17)) >> 18 << 2, dtype="<u2")


def _byte_planes(numbers: NDArray[np.generic]) -> bytes:
    """All first bytes, then all second bytes: neighbours share their high bytes, which then compress."""
    return numbers.view(np.uint8).reshape(-1, numbers.itemsize).T.tobytes()
