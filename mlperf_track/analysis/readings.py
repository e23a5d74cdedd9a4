"""One side of an unpaired comparison: the values of one run, from the store or from a file."""

import math
from dataclasses import dataclass
from pathlib import Path

from mlperf_track.analysis.columns import assign_columns
from mlperf_track.analysis.lanes import hardware_of
from mlperf_track.model.benchmarks import Case, Selection, State
from mlperf_track.model.errors import TrackError
from mlperf_track.model.series import Lane, Series
from mlperf_track.project import Project
from mlperf_track.store.catalog import LISTING, Catalog
from mlperf_track.store.importers.formats import AsvResultError, read_source
from mlperf_track.store.importers.source import ImportedRun
from mlperf_track.store.runs import CaseTable, VersionedCase, read_run
from mlperf_track.store.triage import load_decisions


@dataclass(frozen=True)
class Reading:
    series: Series
    state: State
    value: float  # seconds per call of `ops` operations, for a timing
    ops: float
    version: str | None  # None where breaks tell of versions


@dataclass(frozen=True)
class RunValues:
    name: str  # a commit's hash, or a file's path
    commit: str
    machine: str
    env_name: str
    setup: dict[str, str]  # hardware and Python, as far as they are known
    readings: dict[Case, Reading]
    row: int | None = None  # in its lane; None for a file


def stored_side(lane: Lane, row: int) -> RunValues:
    readings = {
        series.case: Reading(
            series, State(state), value, series.ops, series.version if _is_newest(series, row) else None
        )
        for series, state, value in zip(lane.series, lane.states[row].tolist(), lane.values[row].tolist(), strict=True)
        if state != State.ABSENT
    }
    machine, env_name = max(lane.testbeds)
    commit_hash = lane.commits[row].hash
    return RunValues(commit_hash, commit_hash, machine, env_name, dict(lane.setup), readings, row)


def _is_newest(series: Series, row: int) -> bool:
    return not series.breaks or series.breaks[-1].row <= row


def file_side(project: Project, path: Path, selection: Selection) -> RunValues:
    try:
        runs = read_source(path).runs
    except AsvResultError:
        return _asv_side(project, path, selection)
    if len(runs) != 1:
        raise TrackError(f"{path} holds {len(runs)} runs: import it, and compare two of its commits")
    return _imported_side(project, path, runs[0], selection)


def _asv_side(project: Project, path: Path, selection: Selection) -> RunValues:
    table = CaseTable()
    run = read_run(path, table)
    own_folder = path.absolute().parent.parent
    catalog = Catalog(own_folder if (own_folder / LISTING).exists() else project.store.folder)
    values = zip(run.case_ids.tolist(), map(State, run.states.tolist()), run.values.tolist(), strict=True)
    readings = _readings(
        project, catalog, selection, {table.cases[case_id]: (state, value) for case_id, state, value in values}
    )
    header = run.header
    setup = hardware_of(header.params) | {"Python": header.python}
    return RunValues(str(path), header.commit, run.machine, header.env_name, setup, readings)


def _imported_side(project: Project, path: Path, run: ImportedRun, selection: Selection) -> RunValues:
    benchmarks = [value.benchmark for value in run.values]
    values: dict[VersionedCase, tuple[State, float]] = {
        (Case(benchmark.name), benchmark.version): _state_and_value(value.cell["result"])
        for benchmark, value in zip(benchmarks, run.values, strict=True)
    }
    readings = _readings(project, Catalog(project.store.folder, benchmarks), selection, values)
    testbed = run.testbed
    setup = hardware_of(testbed.machine) | {"Python": testbed.python}
    return RunValues(str(path), run.commit.hash, testbed.machine_name, testbed.env_name, setup, readings)


def _state_and_value(result: float | None) -> tuple[State, float]:
    return (State.FAILED, math.nan) if result is None else (State.MEASURED, result)


def _readings(
    project: Project, catalog: Catalog, selection: Selection, values: dict[VersionedCase, tuple[State, float]]
) -> dict[Case, Reading]:
    """With the renames, directions and mutes that stored results get."""
    config = project.config
    columns = assign_columns(list(values), catalog, config.settings, selection, load_decisions(config))
    readings = {}
    for case_id, ((_, version), (state, value)) in enumerate(values.items()):
        if columns.column[case_id] >= 0:
            series = columns.series[columns.column[case_id]]
            known_version = None if columns.origin[case_id] else version
            readings[series.case] = Reading(series, state, value, float(columns.ops[case_id]), known_version)
    return readings
