"""Adding rows to a result file without losing what it holds."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlperf_track.model.benchmarks import Benchmark, Commit, Testbed
from mlperf_track.store.files import DamagedFileError, check_version, read_object
from mlperf_track.store.records import RecordKind
from mlperf_track.store.result_file import Cell, Cells, ResultFile, result_paths
from mlperf_track.store.writer import Writer

MACHINE_FILE = "machine.json"
_MACHINE_VERSION = 1
_REPLACED = RecordKind("row", dict[str, Any])


class Update:
    """Changes to the results of one commit on one testbed. Nothing is stored until `save`."""

    def __init__(self, writer: Writer, testbed: Testbed, commit: Commit) -> None:
        self._writer = writer
        self._testbed = testbed
        self._replaced: list[dict[str, Any]] = []
        new = ResultFile.new(testbed, commit)
        self.path, spare = result_paths(writer.folder, testbed, commit.hash)
        self.file = self._open(new)
        if not (self.file.is_of(commit.hash) and self.file.is_from(testbed)):
            self.path = spare
            self.file = self._open(new)

    def _open(self, new: ResultFile) -> ResultFile:
        try:
            old = ResultFile.read(self.path)
        except FileNotFoundError:
            return new
        except DamagedFileError as error:
            self._writer.keep_damaged(self.path, error)
            return new
        old.content = new.content | old.content
        return old

    def merge(self, benchmark: Benchmark, cells: Cells, started_at: int, duration: float | None = None) -> None:
        """Set some cases of a row. Stored cases of the same version stay, even those that the suite now lacks."""
        name = benchmark.name
        axes = [list(axis) for axis in benchmark.entry.get("params") or ()]
        about = {"version": benchmark.entry.get("version"), "started_at": started_at, "duration": duration}
        old = self.file.rows.get(name)
        if name in self.file.faulty:
            self._replaced.append({"name": name, "values": self.file.faulty[name]})
        if old is not None:
            stored = self.file.cells(name)
            continues = is_same_version(old, benchmark) and len(old.get("params") or ()) == len(axes)
            if not continues or any(_is_overwritten(stored.get(case), cell) for case, cell in cells.items()):
                self.set_aside(name, old)
            if continues:
                axes = [_union(*pair) for pair in zip(axes, old.get("params") or (), strict=True)]
                if stored.keys() - cells.keys() and duration is not None:
                    about["duration"] = round(duration + (old.get("duration") or 0), 4)
                about["profile"] = old.get("profile")
                cells = stored | cells
        self.file.put(name, axes, cells, about)

    def set_aside(self, name: str, row: Mapping[str, Any]) -> None:
        self._replaced.append({"name": name, **{key: row[key] for key in sorted(row) if row[key] is not None}})

    def save(self) -> None:
        _save_machine(self._writer, self.path.parent / MACHINE_FILE, self._testbed)
        _REPLACED.append(self._writer, self.path.with_suffix(".replaced.jsonl"), self._replaced)
        self._writer.write(self.path, self.file.text())


def is_same_version(row: Mapping[str, Any], benchmark: Benchmark) -> bool:
    return row.get("version") is None or str(row["version"]) == benchmark.version


def _union(new: list[str], old: list[str]) -> list[str]:
    known = set(new)
    return new + [value for value in old if value not in known]


def _is_overwritten(old: Cell | None, new: Cell) -> bool:
    value = None if old is None else old.get("result")
    return value is not None and not math.isnan(value) and value != new.get("result")


def _save_machine(writer: Writer, path: Path, testbed: Testbed) -> None:
    """asv passes over a folder without this file. One that is there is the user's, and stays."""
    if path.exists():
        try:
            check_version(path, read_object(path).get("version"), _MACHINE_VERSION)
            return
        except DamagedFileError as error:
            writer.keep_damaged(path, error)
    writer.write(path, json.dumps({**testbed.machine, "version": _MACHINE_VERSION}, indent=4, sort_keys=True))
