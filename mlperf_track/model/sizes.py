"""Suite sizes. Each selects cases, and holds those of the sizes before it."""

import os

from mlperf_track.model.benchmarks import Benchmark
from mlperf_track.model.errors import TrackError

SIZES = ("quick", "standard", "full")
SIZE_VARIABLE = "MLPERF_TRACK_SIZE"


def size_from_environment(chosen: str | None = None) -> str:
    size = chosen or os.environ.get(SIZE_VARIABLE) or SIZES[0]
    if size not in SIZES:
        raise TrackError(
            f"{'the size' if chosen else SIZE_VARIABLE} is {size!r}, but must be one of {', '.join(SIZES)}"
        )
    return size


def in_size(benchmark: Benchmark, index: int, size: str) -> bool:
    """A benchmark without `smallest_size` is in every size; a case whose entry is null is in none."""
    return benchmark.attribute("smallest_size", index, SIZES[0]) in SIZES[: SIZES.index(size) + 1]
