"""Lays a plan's runs out as a lane: rows of commits, columns of series."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mlperf_track.analysis.columns import ANY_VERSION, NOT_SELECTED, Columns
from mlperf_track.analysis.lanes import LanePlan, Stretch, differences
from mlperf_track.analysis.ordering import CommitOrder
from mlperf_track.analysis.reasons import RunReasons
from mlperf_track.model.benchmarks import RunFacts, State
from mlperf_track.model.series import NOT_SELECTED_REASON, Break, Lane, Series
from mlperf_track.store.runs import Run

REPEATED_REASON = "another value of the same case and commit is shown"
BENCHMARK_CHANGED = "benchmark changed"

# Facts that change the speed of unchanged code, and that asv's files don't show.
_BREAKING_FACTS = re.compile(r"gpu|\w+_THREADS")
# Compared with an enum member, NumPy would first widen a whole matrix to 64 bits.
_MEASURED, _ABSENT = State.MEASURED.value, State.ABSENT.value


@dataclass(frozen=True)
class _Row:
    stretch: Stretch
    runs: list[Run]  # the newest last


def build_lane(
    plan: LanePlan,
    is_shown: Callable[[Run], bool],
    order: CommitOrder,
    columns: Columns,
    facts: Mapping[Path, RunFacts],
    left_out: Counter[str],
) -> Lane | None:
    """None if nothing of it is shown. Values that don't get a cell are counted in `left_out`."""
    rows = []
    reasons = RunReasons(columns.cases)
    for stretch in plan.stretches:
        for _, runs in sorted(stretch.rows.items()):
            shown = [run for run in runs if is_shown(run)]
            values = sum(len(run.case_ids) for run in shown)
            shown = [reasons.without_unselected(run) if run.path in facts else run for run in shown]
            selected = [int(np.count_nonzero(columns.column.take(run.case_ids) != NOT_SELECTED)) for run in shown]
            left_out[NOT_SELECTED_REASON] += values - sum(selected)
            if any(selected):
                rows.append(_Row(stretch, sorted(shown, key=lambda run: run.header.started_at)))
    if not rows:
        return None
    grid = _Grid(rows, columns, reasons)
    left_out[REPEATED_REASON] += grid.offered - int(np.count_nonzero(grid.states))
    commits = [order.commits[row.runs[0].header.commit] for row in rows]
    row_facts = [next((facts[run.path] for run in reversed(row.runs) if run.path in facts), None) for row in rows]
    return Lane(
        id=plan.id,
        label=plan.label,
        testbeds=frozenset((run.machine, run.header.env_name) for stretch in plan.stretches for run in stretch.runs),
        commits=commits,
        positions=np.array([order.positions.get(commit.hash, -1) for commit in commits], np.int64),
        series=grid.series(_lane_breaks(rows, row_facts)),
        values=grid.values,
        states=grid.states,
        low=grid.low,
        high=grid.high,
        calibration=np.array([None if one is None else one.calibration for one in row_facts], np.float64),
        setup=rows[-1].stretch.setup.hardware + rows[-1].stretch.setup.software,
        failure_reasons=grid.failure_reasons(),
    )


def _lane_breaks(rows: Sequence[_Row], facts: Sequence[RunFacts | None]) -> dict[int, str]:
    breaks = {}
    system: dict[str, str] | None = None  # of the last row with facts; plain asv records none
    for number, (row, fact) in enumerate(zip(rows, facts, strict=True)):
        changes = []
        if number and row.stretch is not rows[number - 1].stretch:
            changes, system = row.stretch.setup.changes_from(rows[number - 1].stretch.setup), None
        if fact is not None:
            now = {key: value for key, value in fact.system.items() if _BREAKING_FACTS.fullmatch(key)}
            changes += [] if system is None else differences(system, now)
            system = now
        if changes:
            breaks[number] = ", ".join(changes)
    return breaks


class _Grid:
    def __init__(self, rows: Sequence[_Row], columns: Columns, reasons: RunReasons) -> None:
        self._rows, self._columns, self._recorded = rows, columns, reasons
        present = np.zeros(len(columns.cases), bool)
        for run in (run for row in rows for run in row.runs):
            present[run.case_ids] = True
        selected = columns.column != NOT_SELECTED
        self._used = np.flatnonzero(np.bincount(columns.column[present & selected]))
        self._place = np.where(selected, np.searchsorted(self._used, columns.column), NOT_SELECTED)
        shape = (len(rows), len(self._used))
        self.values = np.full(shape, np.nan)
        self.states = np.zeros(shape, np.uint8)
        self.low = np.full(shape, np.nan, np.float32)
        self.high = np.full(shape, np.nan, np.float32)
        self.offered = 0
        self._case_ids = np.zeros(shape, np.int32)
        for number, row in enumerate(rows):
            self._fill(number, row.runs)
        # Each series' newest value, or its newest row if it has no value
        measured = self.states == _MEASURED
        self._newest = _last_true(np.where(measured.any(axis=0), measured, self.states != _ABSENT))
        self._newest_case_ids = self._case_ids[self._newest, np.arange(shape[1])]
        self._scale_to_newest_ops()

    def _fill(self, number: int, runs: list[Run]) -> None:
        case_ids, values, states, low, high = (
            np.concatenate([getattr(run, name) for run in runs]) if len(runs) > 1 else getattr(runs[0], name)
            for name in ("case_ids", "values", "states", "low", "high")
        )
        places = self._place.take(case_ids)
        chosen = np.flatnonzero(places != NOT_SELECTED)
        self.offered += len(chosen)
        if np.bincount(places.take(chosen)).max() > 1:
            # For one cell: a value before none, the present name before an old one, then the newest run.
            merit = 2 * (states[chosen] == _MEASURED) + (self._columns.origin[case_ids[chosen]] == 0)
            best_first = chosen[np.argsort(merit, kind="stable")[::-1]]
            chosen = best_first[np.unique(places[best_first], return_index=True)[1]]
        kept = slice(None) if len(chosen) == len(case_ids) else chosen  # a slice copies nothing
        pairs = (
            (self._case_ids, case_ids),
            (self.values, values),
            (self.states, states),
            (self.low, low),
            (self.high, high),
        )
        for matrix, source in pairs:
            matrix[number][places[kept]] = source[kept]

    def _scale_to_newest_ops(self) -> None:
        """A series has one `ops`, so calls of an older size are scaled to it. That keeps their ops/s true."""
        ops = self._columns.ops
        for place in np.flatnonzero(np.isin(self._used, self._columns.column[ops != 1])):
            factor = ops[self._newest_case_ids[place]] / ops[self._case_ids[:, place]]
            for matrix in (self.values, self.low, self.high):
                matrix[:, place] *= factor

    def _version_breaks(self) -> dict[int, dict[int, str | None]]:
        """By column, the rows where a version of the benchmark has ended. A rename ends one too, but is no break."""
        version, origin = self._columns.version, self._columns.origin
        last = np.full(len(self._used), -1, np.intp)  # the case_id of each column's last value with a version
        breaks: dict[int, dict[int, str | None]] = defaultdict(dict)
        for number, (case_ids, states) in enumerate(zip(self._case_ids, self.states, strict=True)):
            places = np.flatnonzero((states == _MEASURED) & (case_ids != last))
            places = places[version[case_ids[places]] != ANY_VERSION]
            new, old = case_ids[places], last[places]
            for place in places[(old >= 0) & (origin[new] == origin[old])].tolist():
                breaks[place][number] = None if origin[last[place]] else self._columns.cases[last[place]][1]
            last[places] = new
        return breaks

    def series(self, lane_breaks: dict[int, str]) -> list[Series]:
        versions = self._version_breaks()
        own_breaks = {place: dict.fromkeys(rows, BENCHMARK_CHANGED) for place, rows in versions.items()}
        shared = _as_breaks(lane_breaks)
        reasons = self._reasons()
        return [
            dataclasses.replace(
                self._columns.series[column],
                ops=float(self._columns.ops[case_id]),
                version=None if self._columns.origin[case_id] else self._columns.cases[case_id][1],
                breaks=_as_breaks(own_breaks[place] | lane_breaks) if place in own_breaks else shared,
                reason=reasons.get(place, ""),
                earlier_versions=tuple(versions[place].items()) if place in versions else (),
            )
            for place, (column, case_id) in enumerate(
                zip(self._used.tolist(), self._newest_case_ids.tolist(), strict=True)
            )
        ]

    def failure_reasons(self) -> dict[int, dict[int, str]]:
        failed = self.states == State.FAILED.value
        return {
            row: {place: self._reason(row, place) for place in np.flatnonzero(failed[row]).tolist()}
            for row in np.flatnonzero(failed.any(axis=1)).tolist()
            if self._recorded.has_any(self._rows[row].runs)
        }

    def _reasons(self) -> dict[int, str]:
        """By column, why its newest row has no value."""
        last_rows = _last_true(self.states != _ABSENT)
        states = self.states[last_rows, np.arange(len(last_rows))]
        return {place: self._reason(last_rows[place], place) for place in np.flatnonzero(states != _MEASURED).tolist()}

    def _reason(self, row: int, place: int) -> str:
        return self._recorded.find(self._rows[row].runs, self._case_ids[row, place], State(self.states[row, place]))


def _last_true(matrix: NDArray[np.bool_]) -> NDArray[np.intp]:
    """By column."""
    return np.asarray(len(matrix) - 1 - matrix[::-1].argmax(axis=0), np.intp)


def _as_breaks(reasons: dict[int, str]) -> tuple[Break, ...]:
    return tuple(Break(row, reason) for row, reason in sorted(reasons.items()))
