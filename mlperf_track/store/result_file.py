"""One asv result file, for changing it. `scan` reads many of them fast."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from mlperf_track.model.benchmarks import Commit, Testbed
from mlperf_track.model.errors import TrackError
from mlperf_track.store.catalog import MAX_CASES
from mlperf_track.store.files import DamagedFileError, check_version, read_object

RESULTS_VERSION = 2
MAX_MAGNITUDE = 1e300  # of a value
STATISTICS = ("stats_ci_99_a", "stats_ci_99_b", "stats_q_25", "stats_q_75", "stats_number", "stats_repeat")
MEAN = "stats_mean"  # ours. asv accepts any column whose name starts like this
COLUMNS = ("result", "params", "version", "started_at", "duration", *STATISTICS, "samples", "profile", MEAN)
_PER_CASE = ("result", *STATISTICS, "samples", MEAN)
_LONGEST_ENV_NAME = 127
_VERSION_1_TABLES = {
    "version": "benchmark_version",
    "started_at": "started_at",
    "duration": "duration",
    "profile": "profiles",
}

Cell = dict[str, Any]  # one case's share of the per-case columns
Cells = dict[tuple[str, ...], Cell]


class Row(msgspec.Struct):
    """One benchmark's entry. A `result` of None means that every case failed."""

    result: list[float | bool | None] | None = None
    params: list[list[str]] | None = None
    version: Any = None
    started_at: float | None = None  # Unix milliseconds
    duration: float | None = None

    def __post_init__(self) -> None:
        cases = math.prod(map(len, self.params or ()))
        if cases > MAX_CASES or (self.result is not None and len(self.result) != cases):
            raise ValueError("its values don't match its parameters")


def result_path(folder: Path, machine: str, env_name: str, commit_hash: str) -> Path:
    """Where asv looks for this result."""
    if len(env_name) > _LONGEST_ENV_NAME:
        env_name = "env-" + hashlib.md5(env_name.encode(), usedforsecurity=False).hexdigest()
    name = f"{commit_hash[:8]}-{env_name}.json"
    for part in (machine, name):
        if part in ("", ".", "..") or Path(part).name != part or "\0" in part:
            raise TrackError(f"{part!r} can't name a file or folder in {folder}")
    return folder / machine / name


def result_paths(folder: Path, testbed: Testbed, commit_hash: str) -> tuple[Path, Path]:
    """asv's path, and a spare for when that file is from another CPU, or of a commit whose hash starts the same."""
    usual = result_path(folder, testbed.machine_name, testbed.env_name, commit_hash)
    digest = hashlib.sha256(ascii((commit_hash, testbed.machine.get("cpu"))).encode()).hexdigest()[:8]
    return usual, usual.with_name(f"{usual.stem}~{digest}.json")


def notes_path(result_file: Path) -> Path:
    """The reasons and facts of one run. A file for each keeps two CI jobs from editing the same one."""
    return result_file.with_name(re.sub(r"~[0-9a-f]{8}$", "", result_file.stem) + ".jsonl")


def is_same_cpu(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """True unless both descriptions name one, and they differ."""
    return not one.get("cpu") or not other.get("cpu") or str(one["cpu"]).split() == str(other["cpu"]).split()


def sample_statistics(samples: list[float], number: int) -> Cell:
    """The statistics columns, from asv's own function: `asv compare` reads them."""
    from asv_runner.statistics import compute_stats

    _, statistics = compute_stats(samples, number)
    return {column: statistics[column.removeprefix("stats_")] for column in STATISTICS}


class ResultFile:
    def __init__(self, content: dict[str, Any]) -> None:
        columns = content["result_columns"]
        self.content = content
        self.faulty: dict[str, Any] = {}  # rows that asv could not have written, as they were found
        self.rows: dict[str, dict[str, Any]] = {}
        for name, values in content["results"].items():
            try:
                row = dict(zip(columns, msgspec.convert(values, list), strict=False))
                msgspec.convert(row, Row)
                self.rows[name] = row
            except (ValueError, OverflowError):
                self.faulty[name] = values

    @classmethod
    def new(cls, testbed: Testbed, commit: Commit) -> "ResultFile":
        machine = {key: value for key, value in testbed.machine.items() if key != "version"}
        return cls(
            {
                "commit_hash": commit.hash,
                "env_name": testbed.env_name,
                "date": commit.date * 1000,
                "params": {**machine, "python": testbed.python, **testbed.requirements},
                "python": testbed.python,
                "requirements": dict(testbed.requirements),
                "env_vars": dict(testbed.env_vars),
                "result_columns": list(COLUMNS),
                "results": {},
                "durations": {},
                "version": RESULTS_VERSION,
            }
        )

    @classmethod
    def read(cls, path: Path) -> "ResultFile":
        content = as_version_2(read_object(path), path)
        try:
            msgspec.convert(content, _Required)
        except ValueError as error:
            raise DamagedFileError(path, error) from None
        return cls(content)

    def is_of(self, commit_hash: str) -> bool:
        stored: str = self.content["commit_hash"]
        return stored.startswith(commit_hash) or commit_hash.startswith(stored)

    def is_from(self, testbed: Testbed) -> bool:
        return is_same_cpu(self.content.get("params") or {}, testbed.machine)

    def cells(self, name: str) -> Cells:
        row = self.rows[name]
        cases = list(itertools.product(*row.get("params") or ()))
        columns = {key: row[key] for key in _PER_CASE if isinstance(row.get(key), list) and len(row[key]) == len(cases)}
        return {case: {key: values[index] for key, values in columns.items()} for index, case in enumerate(cases)}

    def put(self, name: str, axes: list[list[str]], cells: Cells, about: Mapping[str, Any]) -> None:
        """Set a row. A case without a cell gets NaN, which asv reads as not selected."""
        ordered = [cells.get(case, {"result": math.nan}) for case in itertools.product(*axes)]
        columns = {key: [cell.get(key) for cell in ordered] for key in _PER_CASE}
        filled = {key: values for key, values in columns.items() if any(value is not None for value in values)}
        self.rows[name] = {**about, **filled, "params": axes}
        self.faulty.pop(name, None)

    def text(self) -> str:
        # A file's own columns stay first, so that its faulty rows keep their meaning.
        columns = list(dict.fromkeys([*self.content["result_columns"], *COLUMNS]))
        results = {name: _trimmed([row.get(key) for key in columns]) for name, row in self.rows.items()}
        return json.dumps(self.content | {"result_columns": columns, "results": results | self.faulty})


class _Required(msgspec.Struct):
    commit_hash: str
    result_columns: list[str]
    results: dict[str, Any]
    params: dict[str, Any] | None = None


def _trimmed(values: list[Any]) -> list[Any]:
    while values and values[-1] is None:
        values.pop()
    return values


def as_version_2(content: dict[str, Any], path: Path) -> dict[str, Any]:
    check_version(path, content.get("version"), RESULTS_VERSION)
    if content.get("version") != 1:
        return content
    try:
        results = {name: _upgraded_row(name, value, content) for name, value in content["results"].items()}
    except (KeyError, TypeError, AttributeError, IndexError):
        raise DamagedFileError(path, "it is not laid out as an asv result of version 1") from None
    kept = {key: content[key] for key in content if key not in _VERSION_1_TABLES.values() and key != "ended_at"}
    defaults = {"env_name": path.stem.partition("-")[2], "env_vars": {}, "durations": {}}
    return defaults | kept | {"result_columns": list(COLUMNS), "results": results, "version": RESULTS_VERSION}


def _upgraded_row(name: str, value: Any, content: Mapping[str, Any]) -> list[Any]:
    old = value if isinstance(value, dict) else {"result": value}
    row = {column: (content.get(table) or {}).get(name) for column, table in _VERSION_1_TABLES.items()}
    row |= {"result": _listed(old["result"]), "params": old.get("params") or [], "samples": old.get("samples")}
    if row["samples"] and not isinstance(row["samples"][0], list | None):
        row["samples"] = [row["samples"]]
    if statistics := _listed(old.get("stats")):
        flat = [_flat_statistics(case or {}) for case in statistics]
        row |= {column: [case.get(column.removeprefix("stats_")) for case in flat] for column in STATISTICS}
    return _trimmed([row.get(column) for column in COLUMNS])


def _flat_statistics(statistics: dict[str, Any]) -> dict[str, Any]:
    return statistics | dict(zip(("ci_99_a", "ci_99_b"), statistics.get("ci_99") or (), strict=False))


def _listed(value: Any) -> list[Any] | None:
    return value if value is None or isinstance(value, list) else [value]
