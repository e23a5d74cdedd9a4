"""Small pictures of many series at once. Each point is one character, from "0" (lowest) upwards."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mlperf_track.model.benchmarks import State
from mlperf_track.model.series import Lane
from mlperf_track.model.units import SECONDS

POINTS = 24
HEIGHTS = 40  # `sparkline` in widgets.js has the same number
SMALLEST_SPAN = 0.25  # of the values' size, so that slight noise looks flat
_LONG_SERIES = 3 * POINTS

Indexes = NDArray[np.int64]


class Sparklines:
    """No picture crosses a break, where it would show a step that is no change."""

    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self._rows = len(lane.commits)
        self._cells = np.flatnonzero((lane.states == np.uint8(State.MEASURED)).T)  # column × rows + row, ascending
        self._timings = np.array([series.unit == SECONDS for series in lane.series], dtype=bool)

    def of_all_series(self) -> list[str]:
        """Each series since its last break."""
        return self.of_stretches(range(len(self._lane.series)), self.newest_rows().tolist())

    def of_stretches(self, columns: Sequence[int], rows: Sequence[int]) -> list[str]:
        """All the values between the breaks around each cell."""
        chosen = np.array(columns, dtype=np.int64)
        return self._draw(chosen, *self._stretches(chosen, np.array(rows, dtype=np.int64)))

    def around(self, columns: Sequence[int], rows: Sequence[int]) -> list[tuple[str, int]]:
        """The values on both sides of each cell, and the cell's place among them."""
        chosen, at_rows = np.array(columns, dtype=np.int64), np.array(rows, dtype=np.int64)
        starts, stops = self._stretches(chosen, at_rows)
        centres = self._find(chosen, at_rows)
        starts, stops = np.maximum(starts, centres - POINTS // 2), np.minimum(stops, centres + POINTS // 2)
        return list(zip(self._draw(chosen, starts, stops), (centres - starts).tolist(), strict=True))

    def newest_rows(self) -> Indexes:
        """Each series' last measured row; -1 where it has none."""
        columns = np.arange(len(self._lane.series))
        starts, stops = self._find(columns, 0), self._find(columns, self._rows)
        rows = np.full(len(columns), -1)
        rows[stops > starts] = self._cells[stops[stops > starts] - 1] % self._rows
        return rows

    def _find(self, columns: Indexes, rows: Indexes | int) -> Indexes:
        return np.searchsorted(self._cells, columns * self._rows + rows)

    def _stretches(self, columns: Indexes, rows: Indexes) -> tuple[Indexes, Indexes]:
        """For each cell, the measured cells of its series between the breaks around it."""
        bounds = np.tile([0, self._rows], (len(columns), 1))
        for index, (column, row) in enumerate(zip(columns.tolist(), rows.tolist(), strict=True)):
            for mark in self._lane.series[column].breaks:
                if mark.row > row:
                    bounds[index, 1] = mark.row
                    break
                bounds[index, 0] = mark.row
        return self._find(columns, bounds[:, 0]), self._find(columns, bounds[:, 1])

    def _draw(self, columns: Indexes, starts: Indexes, stops: Indexes) -> list[str]:
        if not self._cells.size:
            return [""] * len(columns)
        counts = (stops - starts)[:, None]
        steps = np.arange(POINTS)
        offsets = np.where(counts > POINTS, steps * (counts - 1) // (POINTS - 1), np.minimum(steps, counts - 1))
        # In a long series one point stands for many values, so a single spike must not be the one chosen.
        picks = [
            (starts[:, None] + np.clip(offsets + shift * (counts > _LONG_SERIES), 0, counts - 1))
            for shift in (-1, 0, 1)
        ]
        rows = self._cells.take(np.stack(picks), mode="clip") % self._rows
        before, here, after = self._lane.values.take(rows * len(self._lane.series) + columns[:, None])
        values = here.clip(np.minimum(before, after), np.maximum(before, after))  # their median
        text = _to_characters(values, self._timings[columns]).decode()
        lengths = np.minimum(counts[:, 0], POINTS).tolist()
        return [text[index * POINTS : index * POINTS + length] for index, length in enumerate(lengths)]


def _to_characters(values: NDArray[np.float64], timings: NDArray[np.bool_]) -> bytes:
    with np.errstate(all="ignore"):
        shown = np.where(timings[:, None], 1 / values, values)
        low, high = shown.min(axis=1, keepdims=True), shown.max(axis=1, keepdims=True)
        span = np.maximum(high - low, SMALLEST_SPAN * np.maximum(abs(low), abs(high)))
        heights = np.nan_to_num(0.5 + (shown - (low + high) / 2) / span, nan=0.5).clip(0, 1)
    return bytes((np.rint(heights * (HEIGHTS - 1)) + ord("0")).astype(np.uint8).tobytes())
