"""Split a history where every series starts afresh: a new CPU or Python has noise of its own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mlperf_track.stats.sections import Flags, Floats, Ints, Sections

SHORTEST_ERA = 30  # rows: a shorter one learns more from its neighbour's noise than it loses


@dataclass(frozen=True)
class Era:
    rows: Ints  # of the history, by row of `sections`; those with no value are left out
    columns: Ints  # likewise, by series of `sections`
    sections: Sections
    values: Floats  # by point


def eras_of(values: Floats, breaks: Sequence[Sequence[int]], chosen: Flags) -> Iterator[Era]:
    """Of the `chosen` series."""
    measured = np.isfinite(values) & chosen
    for rows in _split(measured, breaks):
        own = measured[rows]
        columns = np.flatnonzero(own.any(axis=0))
        new_row = np.searchsorted(rows, np.arange(len(values) + 1)).tolist()
        own_breaks = [[new_row[row] for row in breaks[series]] for series in columns.tolist()] if breaks else []
        sections = Sections.of(own.T[columns], own_breaks)
        yield Era(rows, columns, sections, values[rows[sections.rows], sections.spread(columns[sections.series])])


def _split(measured: Flags, breaks: Sequence[Sequence[int]]) -> list[Ints]:
    rows = np.flatnonzero(measured.any(axis=1))
    if not len(rows):
        return []
    broken = defaultdict(list)
    for series, own in enumerate(breaks):
        for row in own:
            broken[row].append(series)
    first, last = measured.argmax(axis=0), len(measured) - 1 - measured[::-1].argmax(axis=0)
    present, cuts = measured.any(axis=0), [0]
    for row in sorted(broken):
        cut = int(np.searchsorted(rows, row))
        goes_on = present & (first < row) & (row <= last)
        goes_on[broken[row]] = False
        if not goes_on.any() and cuts[-1] + SHORTEST_ERA <= cut <= len(rows) - SHORTEST_ERA:
            cuts.append(cut)
    return [rows[start:stop] for start, stop in pairwise([*cuts, len(rows)])]
