"""pytest-benchmark's JSON, from --benchmark-json or --benchmark-autosave: one run, in seconds per iteration."""

import math
from typing import Any

import msgspec

from mlperf_track.model.benchmarks import Commit, Testbed
from mlperf_track.store.importers.source import (
    NOT_A_NUMBER,
    ImportedRun,
    Source,
    Value,
    as_folder_name,
    as_hash,
    as_number,
    as_unix_time,
    unknown_commit,
)
from mlperf_track.store.result_file import Cell

PYTEST_BENCHMARK_ENV = "pytest-benchmark-"  # starts the name of an imported environment
# Half the 99% interval of a median is this many interquartile ranges over √n, for normal noise: 2.576 × 1.253 / 1.349.
_MEDIAN_INTERVAL = 2.393


class _Machine(msgspec.Struct):
    node: str = ""
    machine: str = ""
    system: str = ""
    release: str = ""
    python_implementation: str = "CPython"
    python_version: str = ""
    cpu: dict[str, Any] | None = None


class _Commit(msgspec.Struct):
    id: str | None = None
    time: str | None = None
    dirty: bool = False


class _Benchmark(msgspec.Struct):
    name: str = ""
    fullname: str = ""  # unlike `params`, it holds no addresses
    stats: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if not (self.fullname or self.name):
            raise ValueError("a benchmark has no name")


class _File(msgspec.Struct):
    benchmarks: list[_Benchmark]
    machine_info: _Machine = msgspec.field(default_factory=_Machine)
    commit_info: _Commit = msgspec.field(default_factory=_Commit)
    datetime: str | None = None


def read_pytest_benchmark(content: dict[str, Any], commit: Commit | None) -> Source:
    """`commit` replaces the one in the file. Raises ValueError."""
    file = msgspec.convert(content, _File)
    source = Source()
    values: dict[str, Value] = {}
    for benchmark in file.benchmarks:
        name, cell = benchmark.fullname or benchmark.name, _cell(benchmark.stats or {})
        if cell is None or name in values:
            source.left_out[NOT_A_NUMBER if cell is None else "its name is repeated in the run"] += 1
        else:
            values[name] = Value(name, cell)
    ran_at = as_unix_time(file.datetime) or as_unix_time(file.commit_info.time) or 0
    if commit is None:
        commit = _commit(file, ran_at, source.warnings)
    source.runs.append(ImportedRun(_testbed(file.machine_info), commit, int(ran_at * 1000), list(values.values())))
    return source


def _commit(file: _File, ran_at: float, warnings: list[str]) -> Commit:
    commit_hash = as_hash(file.commit_info.id)
    if commit_hash is None:
        return unknown_commit(file, ran_at, warnings)
    if file.commit_info.dirty:
        warnings.append(f"it was run with uncommitted changes, and counts as {commit_hash[:8]}")
    return Commit(commit_hash, int(as_unix_time(file.commit_info.time) or ran_at))


def _testbed(info: _Machine) -> Testbed:
    cpu = info.cpu or {}
    machine = {
        "machine": as_folder_name(info.node or "unknown"),
        "arch": info.machine,
        "os": f"{info.system} {info.release}".strip(),
        "cpu": str(cpu.get("brand_raw") or cpu.get("brand") or ""),
        "num_cpu": str(cpu.get("count") or ""),
    }
    python = ".".join(info.python_version.split(".")[:2])
    flavour = "py" if info.python_implementation == "CPython" else info.python_implementation.lower()
    env_name = as_folder_name(f"{PYTEST_BENCHMARK_ENV}{flavour}{python}")
    return Testbed({key: value for key, value in machine.items() if value}, env_name, python)


def _cell(stats: dict[str, Any]) -> Cell | None:
    """The median and its spread. Raw rounds stay behind: there can be millions, and only some files have them."""
    median = as_number(stats.get("median", stats.get("mean")))
    low, high, rounds, number = (as_number(stats.get(key)) for key in ("q1", "q3", "rounds", "iterations"))
    if median is None:
        return None
    if low is None or high is None or rounds is None or rounds < 2:
        return {"result": median}
    margin = _MEDIAN_INTERVAL * (high - low) / math.sqrt(rounds)
    interval = {"stats_ci_99_a": median - margin, "stats_ci_99_b": median + margin}
    counts = {"stats_number": int(number or 1), "stats_repeat": int(rounds)}
    return {"result": median, **interval, "stats_q_25": low, "stats_q_75": high, **counts}
