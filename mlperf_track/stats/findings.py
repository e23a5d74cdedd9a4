"""What the detector returns, in rows and columns of the array that it was given."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlperf_track.model.series import Level


@dataclass(frozen=True, slots=True)
class Step:
    series: int
    row: int  # the first measured row at the new level
    previous_row: int  # the last measured row at the old level
    before: float
    after: float
    interval: tuple[float, float] | None  # 95%, of after / before; None unless both are positive
    confidence: float
    drift: bool = False
    machine_factor: float = 1.0  # what `before` was multiplied by, for the machine's own change


@dataclass(frozen=True, slots=True)
class Departure:
    """The newest values left their level, too briefly to tell."""

    series: int
    row: int
    level: float
    value: float


@dataclass(frozen=True)
class Detection:
    steps: list[Step]  # by series, then by row
    levels: list[list[Level]]  # by series
    departures: list[Departure]
    smallest_change: NDArray[np.float64]  # by series: the least relative change that it could show; NaN if unknown
    machine_rows: tuple[int, ...] = ()  # where the suite stepped with its calibration, which is no change
