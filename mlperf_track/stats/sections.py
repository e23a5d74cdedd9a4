"""A history laid out flat, so that one NumPy call works on every series at once, whatever its gaps and breaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Sections:
    """A section is the measured points of one series between two breaks. Points go by series, then by row."""

    measured: Flags  # series × rows
    rows: Ints  # by point
    edges: Ints  # each section's first point, then the number of points
    series: Ints  # by section

    @classmethod
    def of(cls, measured: Flags, breaks: Sequence[Sequence[int]] = ()) -> "Sections":
        width, height = measured.shape
        cells = np.flatnonzero(measured)
        fresh = [series * height + row for series, own in enumerate(breaks) for row in own if 0 < row < height]
        edges = np.unique(np.searchsorted(cells, [*range(0, (width + 1) * height, height), *fresh]))
        rows = np.broadcast_to(np.arange(height, dtype=np.int32), measured.shape)[measured]
        return cls(measured, rows, edges, cells[edges[:-1]] // height)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.edges)

    @property
    def height(self) -> int:
        return int(self.measured.shape[1])

    @property
    def newest(self) -> Ints:
        """By series: its last section."""
        return np.flatnonzero(np.diff(self.series, append=-1))

    def only(self, chosen: Flags) -> "Sections":
        """The sections of the chosen series."""
        kept = chosen[self.series]
        edges = np.insert(np.cumsum(self.sizes[kept]), 0, 0)
        return Sections(
            self.measured[chosen], self.rows[self.spread(kept)], edges, np.cumsum(chosen)[self.series[kept]] - 1
        )

    def by_series(self, by_section: Floats) -> Floats:
        """The mean over each series' points."""
        width = self.measured.shape[0]
        sums, counts = (np.bincount(self.series, each, width) for each in (by_section * self.sizes, self.sizes))
        return (sums / counts).astype(np.float32)

    def spread(self, by_section: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(by_section, self.sizes)

    def total(self, by_point: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(by_point, self.edges[:-1])

    def to_grid(self, by_point: NDArray[Any]) -> NDArray[Any]:
        """Series × rows, with zeros where nothing was measured."""
        grid = np.zeros(self.measured.shape, by_point.dtype)
        grid[self.measured] = by_point
        return grid

    def differences(self, by_point: Floats) -> Floats:
        """From the point before, and zero at the start of a section."""
        differences = np.empty_like(by_point)
        np.subtract(by_point[1:], by_point[:-1], out=differences[1:])
        differences[self.edges[:-1]] = 0
        return differences


@dataclass(frozen=True)
class LogScale:
    """Noise and changes are both relative, so all fitting is done on logs.

    A section that touches or crosses zero uses asinh, which is the log far from zero and a line near it.
    """

    reference: Floats  # by section: the value that maps to 0, or for asinh the unit
    is_signed: Flags

    @classmethod
    def of(cls, sections: Sections, values: Floats) -> "LogScale":
        first = sections.edges[:-1]
        reference = values[first]
        is_signed = (np.minimum.reduceat(values, first) <= 0) & (np.maximum.reduceat(values, first) >= 0)
        for section in np.flatnonzero(is_signed):
            sizes = np.abs(values[sections.edges[section] : sections.edges[section + 1]])
            reference[section] = np.quantile(sizes[sizes > 0], 0.1) if sizes.any() else 1
        return cls(reference, is_signed)

    def logs(self, sections: Sections, values: Floats) -> Floats:
        with np.errstate(all="ignore"):  # what fails here is signed, and replaced below
            logs = np.log(np.abs(values))
            logs -= sections.spread(np.log(np.abs(self.reference)))
            if self.is_signed.any():
                signed = sections.spread(self.is_signed)
                ratios = values[signed] / sections.spread(self.reference)[signed]
                logs[signed] = np.arcsinh(np.nan_to_num(ratios))
        return logs.astype(np.float32)

    def values(self, section: Ints, logs: Floats) -> Floats:
        logs, reference = logs.astype(np.float64), self.reference[section]
        with np.errstate(over="ignore"):
            unsigned = np.copysign(np.exp(logs + np.log(np.abs(reference))), reference)
            return np.nan_to_num(np.where(self.is_signed[section], reference * np.sinh(logs), unsigned))
