"""Google Benchmark's results: one run of one program, with a row for each repetition and each aggregate."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from mlperf_track.model.benchmarks import Commit, Testbed
from mlperf_track.model.units import BYTES, SECONDS
from mlperf_track.store.importers.namesakes import numbered, places_by_case
from mlperf_track.store.importers.source import (
    NOT_A_NUMBER,
    REPEATED,
    ImportedRun,
    Source,
    Value,
    as_folder_name,
    as_hash,
    as_number,
    as_unix_time,
    unknown_commit,
)

ENV_NAME = "google-benchmark"
PER_SECOND = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1.0}
_AGGREGATE = "an aggregate or a complexity fit, where a better value is kept"
_SKIPPED = "its benchmark skipped itself"
_COMMIT_KEY = re.compile(r"(git[_. -]?)?((commit|revision|rev|sha1?)([_. -]?(hash|id|sha))?)|git[_. -]?hash", re.I)
_COUNTER_UNITS = {
    "bytes_per_second": "B/s",
    "items_per_second": "items/s",
    "allocs_per_iter": "allocs/op",
    **dict.fromkeys(("max_bytes_used", "total_allocated_bytes", "net_heap_growth"), BYTES),
}
_COSTS = (SECONDS, "allocs/op")  # other units tell their own direction, or have none
# Every other number in a row of JSON is a counter.
_NOT_COUNTERS = {"per_family_instance_index", "repetitions", "repetition_index", "threads", "cpu_time"}


class Row(msgspec.Struct):
    name: str
    run_name: str = ""
    run_type: str = ""  # CSV and JSON before version 1.5 don't tell
    aggregate_name: str = ""
    family_index: int | None = None
    iterations: float | None = None
    real_time: Any = None
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    counters: dict[str, Any] = {}


@dataclass(frozen=True)
class Context:
    date: str = ""
    host: str = ""
    cores: str = ""
    caches: list[str] = field(default_factory=list)  # such as "L2 Unified 1024 KiB"
    added: Mapping[str, Any] = field(default_factory=dict)  # by --benchmark_context


class _Cache(msgspec.Struct):
    type: str = ""
    level: int = 0
    size: int = 0


class _JsonContext(msgspec.Struct):
    date: str = ""
    host_name: str = ""
    num_cpus: int = 0
    caches: list[_Cache] = []


class _File(msgspec.Struct):
    context: dict[str, Any]
    benchmarks: list[dict[str, Any]]


def read_google_json(content: dict[str, Any], commit: Commit | None, saved_at: float) -> Source:
    """Raises ValueError."""
    file = msgspec.convert(content, _File)
    known = msgspec.convert(file.context, _JsonContext, strict=False)
    caches = [f"L{cache.level} {cache.type} {cache.size // 1024} KiB" for cache in known.caches]
    context = Context(known.date, known.host_name, str(known.num_cpus or ""), caches, file.context)
    source = Source()
    add_run(source, context, list(map(_json_row, file.benchmarks)), commit, saved_at)
    return source


def _json_row(fields: dict[str, Any]) -> Row:
    others = fields.keys() - _NOT_COUNTERS - set(Row.__struct_fields__)
    counters = {key: fields[key] for key in sorted(others) if type(fields[key]) in (int, float)}
    given = {key: value for key, value in fields.items() if value is not None}
    return msgspec.convert(given | {"counters": counters}, Row, strict=False)


def add_run(source: Source, context: Context, rows: list[Row], commit: Commit | None, saved_at: float) -> None:
    """`commit` replaces the one in the context. `saved_at` stands in for a missing date."""
    values = [value for name, own in _cases(rows) for value in _values(name, own, source)]
    if not values:
        source.warnings.append("it holds a run with no results")
        return
    ran_at = as_unix_time(context.date)
    is_dated = ran_at is not None
    if ran_at is None:
        ran_at = saved_at
    if commit is None and (commit_hash := _commit_in(context.added)):
        commit = Commit(commit_hash, int(ran_at))
    if commit is None:
        content = context.date if is_dated else [(value.name, value.cell) for value in values]
        commit = unknown_commit(content, ran_at, source.warnings, is_dated=is_dated)
    source.runs.append(ImportedRun(_testbed(context), commit, int(ran_at * 1000), values, is_dated))


def _commit_in(added: Mapping[str, Any]) -> str | None:
    hashes = (as_hash(str(value).strip()) for key, value in added.items() if _COMMIT_KEY.fullmatch(key))
    return next(filter(None, hashes), None)


def _testbed(context: Context) -> Testbed:
    """The files name no CPU, and its clock varies from run to run, so it is known by its caches."""
    machine = {"machine": as_folder_name(context.host or "unknown"), "num_cpu": context.cores}
    machine["cpu"] = ", ".join(context.caches)
    return Testbed({key: value for key, value in machine.items() if value}, ENV_NAME, python="")


def _cases(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    """Each case's name and rows. A program may register one name twice."""
    _mark_aggregates([row for row in rows if not row.run_type])
    by_name: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_name[row.run_name or row.name].append(row)
    for name, own in by_name.items():
        for case, case_rows in enumerate(_namesakes(own)):
            yield numbered(name, case), case_rows


def _namesakes(rows: list[Row]) -> Iterable[list[Row]]:
    groups: dict[int | None, list[Row]] = defaultdict(list)
    if rows[0].family_index is not None:
        for row in rows:
            groups[row.family_index].append(row)
        return groups.values()
    if any(row.aggregate_name for row in rows):  # each case's aggregates follow its repetitions
        last_case = max(sum(row.aggregate_name == "mean" for row in rows) - 1, 0)
        case, has_mean = 0, False
        for row in rows:
            if has_mean and case < last_case and row.aggregate_name in ("", "mean"):
                case, has_mean = case + 1, False
            has_mean |= row.aggregate_name == "mean"
            groups[case].append(row)
        return groups.values()
    return [[rows[place] for place in places] for places in places_by_case([_seconds(row) for row in rows])]


def _mark_aggregates(rows: list[Row]) -> None:
    """By their names. `BM_reduce_mean` may be a benchmark, but aggregates all give the number of repetitions."""
    counts = {(row.name, row.iterations) for row in rows}
    for row in rows:
        stem, _, suffix = row.name.rpartition("_")
        is_statistic = (f"{stem}_mean", row.iterations) in counts and (f"{stem}_stddev", row.iterations) in counts
        if is_statistic or (suffix in ("BigO", "RMS") and row.iterations is None):
            row.run_name, row.aggregate_name = stem, suffix


def _values(name: str, rows: list[Row], source: Source) -> list[Value]:
    """The median of the repetitions, or else the program's own median or mean."""
    if failed := next((row for row in rows if row.error_occurred), None):
        source.warnings.append(f"{name} failed: {failed.error_message}")
        source.left_out["a repetition of a benchmark that failed"] += len(rows) - 1
        return [Value(name, {"result": None})]
    kinds = ([row for row in rows if row.aggregate_name == kind] for kind in ("", "median", "mean"))
    best = next(filter(None, kinds), [])
    source.left_out[_AGGREGATE] += len(rows) - len(best)
    ran = [row for row in best if not row.skipped]
    source.left_out[_SKIPPED] += len(best) - len(ran)

    values = _median_of(name, [_seconds(row) for row in ran], SECONDS, source)
    for counter in dict.fromkeys(counter for row in ran for counter in row.counters):
        numbers = [as_number(row.counters[counter]) for row in ran if counter in row.counters]
        values += _median_of(f"{name} [{counter}]", numbers, _COUNTER_UNITS.get(counter, counter), source)
    return values


def _median_of(name: str, numbers: list[float | None], unit: str, source: Source) -> list[Value]:
    finite = [number for number in numbers if number is not None]
    source.left_out[NOT_A_NUMBER] += len(numbers) - len(finite)
    if not finite:
        return []
    source.left_out[REPEATED] += len(finite) - 1
    return [Value(name, {"result": statistics.median(finite)}, unit, False if unit in _COSTS else None)]


def _seconds(row: Row) -> float | None:
    number = as_number(row.real_time)
    unit = row.time_unit.strip().lower()
    if number is not None and unit not in PER_SECOND:
        raise ValueError(f"{row.name} has the time unit {row.time_unit!r}, which is none of {', '.join(PER_SECOND)}")
    return number and number / PER_SECOND[unit]
