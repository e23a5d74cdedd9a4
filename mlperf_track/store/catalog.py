"""What is known about each benchmark: asv's `benchmarks.json`, and our `versions.jsonl`.

asv overwrites its file on every run and its rows carry no unit, so ours remembers each version that we have seen.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from mlperf_track.model.benchmarks import Benchmark, Case, device_of
from mlperf_track.model.units import BYTES, SECONDS
from mlperf_track.store.files import DamagedFileError, check_version, read_object
from mlperf_track.store.records import RecordKind
from mlperf_track.store.writer import Writer

LISTING = "benchmarks.json"
VERSIONS = "versions.jsonl"
MAX_CASES = 100_000  # of one benchmark
UNKNOWN_UNIT = "unit"  # asv's default for `track_`
_LISTING_VERSION = 2
_UNIT_BY_NAME = (
    (re.compile(r"time(raw)?_|Time(raw)?[A-Z_]"), SECONDS),
    (re.compile(r"(peak)?mem_|(Peak)?Mem[A-Z_]"), BYTES),
)

_Ops = Annotated[float, msgspec.Meta(ge=1e-9, le=1e18)] | None  # so that the ratio of two stays finite


class Version(msgspec.Struct):
    """The part of a benchmark's entry that gives meaning to its values."""

    name: str
    version: str | int | float | None = None
    unit: str = SECONDS
    params: list[list[str]] = []
    param_names: list[str] = []
    ops: _Ops | list[_Ops] = None
    higher_is_better: bool | None = None
    imported: bool = False

    def __post_init__(self) -> None:
        cases = math.prod(map(len, self.params))
        if cases > MAX_CASES:
            raise ValueError(f"it has over {MAX_CASES} cases")
        if isinstance(self.ops, list) and len(self.ops) != cases:
            raise ValueError(f"'ops' has {len(self.ops)} values for {cases} cases")

    def index_of(self, params: tuple[str, ...]) -> int | None:
        if len(params) != len(self.params):
            return None
        index = 0
        for axis, value in zip(self.params, params, strict=True):
            if value not in axis:
                return None
            index = index * len(axis) + axis.index(value)
        return index


VERSION_RECORDS = RecordKind("benchmark", Version)


@dataclass(frozen=True)
class Meaning:
    """How to read the values of one case under one version."""

    unit: str
    ops: float
    higher_is_better: bool | None
    param_names: tuple[str, ...]
    device: str


class Catalog:
    def __init__(self, folder: Path, unsaved: Iterable[Benchmark] = ()) -> None:
        self.warnings: list[str] = []
        self._entries: dict[str, dict[str, Any]] = {}
        self._listed: dict[str, Version] = {}
        self._known: dict[str, list[Version]] = defaultdict(list)  # the most trusted first
        try:
            self._entries = _read_listing(folder / LISTING)
        except DamagedFileError as error:
            self.warnings.append(f"{error}. Units are taken from the benchmarks' names where they are not recorded")
        self._entries |= {benchmark.name: dict(benchmark.entry) for benchmark in unsaved}
        for name, entry in self._entries.items():
            try:
                self._listed[name] = _version_of(entry | {"name": name})
                self._known[name].append(self._listed[name])
            except ValueError as error:
                self.warnings.append(f"{folder / LISTING}: the entry of {name} is passed over: {error}")
        for record in reversed(VERSION_RECORDS.read(folder / VERSIONS)):
            self._known[record.name].append(record)

    def meaning(self, case: Case, version: str | None) -> Meaning:
        """By that version's record, else by the newest one, else by asv's naming rule."""
        known = self._known.get(case.name) or [Version(case.name, unit=_unit_by_name(case.name))]
        exact = [record for record in known if record.version is not None and str(record.version) == version]
        placed = ((record, record.index_of(case.params)) for record in exact or known)
        record, index = next((pair for pair in placed if pair[1] is not None), ((exact or known)[0], None))
        ops = record.ops if not isinstance(record.ops, list) else None if index is None else record.ops[index]
        names = record.param_names
        if len(names) != len(case.params):
            names = [f"param{number}" for number in range(1, len(case.params) + 1)]
        device = device_of(case, tuple(names), self._entries.get(case.name, {}).get("sweep"))
        return Meaning(record.unit, ops or 1.0, record.higher_is_better, tuple(names), device)

    def shortest(self, name: str) -> float:
        value = self._entries.get(name, {}).get("shortest")
        return value if isinstance(value, float) and value > 0 else -math.inf

    def knows(self, name: str) -> bool:
        return name in self._known

    def position(self, case: Case) -> int:
        """Its place among the benchmark's cases in the suite; -1 if it has none."""
        index = self._listed[case.name].index_of(case.params) if case.name in self._listed else None
        return -1 if index is None else index

    def listed_version(self, case: Case) -> str | None:
        listed = self._listed.get(case.name)
        return None if listed is None or listed.version is None else str(listed.version)

    def is_removed(self, case: Case, unit: str) -> bool:
        """Imported benchmarks never were in the suite, so their absence from it says nothing."""
        if not self._listed or any(record.imported for record in self._known.get(case.name, ())):
            return False
        return self.position(case) < 0 or self._listed[case.name].unit != unit

    def code(self, name: str) -> str:
        return str(self._entries.get(name, {}).get("code") or "")


def save_listing(writer: Writer, benchmarks: Iterable[Benchmark], *, replace_suite: bool) -> None:
    """Add entries. With `replace_suite` the other asv benchmarks go, as in asv. An import replaces only imports."""
    path = writer.folder / LISTING
    try:
        old = _read_listing(path)
    except DamagedFileError as error:
        writer.keep_damaged(path, error)
        old = {}
    new = {benchmark.name: dict(benchmark.entry) for benchmark in benchmarks}
    kept = {name: entry for name, entry in old.items() if not replace_suite or _is_foreign(entry)}
    measured = {name for name, entry in kept.items() if not entry.get("imported")}
    entries = kept | {name: entry for name, entry in new.items() if not (entry.get("imported") and name in measured)}
    remember_versions(writer, [*old.values(), *new.values()])
    writer.write(path, json.dumps(entries | {"version": _LISTING_VERSION}, indent=4, sort_keys=True))


def _is_foreign(entry: Mapping[str, Any]) -> bool:
    """Imported, or of another runner than asv's."""
    return bool(entry.get("imported") or entry.get("runner"))


def remember_versions(writer: Writer, entries: Iterable[Mapping[str, Any]]) -> None:
    versions = []
    for entry in entries:
        try:
            versions.append(_version_of(entry))
        except ValueError:
            continue  # Catalog names it to the reader
    VERSION_RECORDS.append(writer, writer.folder / VERSIONS, versions)


def _read_listing(path: Path) -> dict[str, dict[str, Any]]:
    if not path.exists():
        return {}
    content = read_object(path)
    check_version(path, content.get("version"), _LISTING_VERSION)
    return {name: entry for name, entry in content.items() if isinstance(entry, dict)}


def _version_of(entry: Mapping[str, Any]) -> Version:
    given = {key: entry[key] for key in Version.__struct_fields__ if entry.get(key) is not None}
    return msgspec.convert({"unit": _unit_by_name(str(entry.get("name")))} | given, Version, strict=False)


def _unit_by_name(name: str) -> str:
    function = name.rpartition(".")[2]
    return next((unit for pattern, unit in _UNIT_BY_NAME if pattern.match(function)), UNKNOWN_UNIT)
