"""github-action-benchmark's `data.js`: suites of runs, each suite taken as a machine of its own."""

import re
import statistics
from collections import defaultdict
from typing import Annotated, Any

import msgspec

from mlperf_track.model.benchmarks import Commit, Testbed
from mlperf_track.model.units import SECONDS, Direction, direction_of
from mlperf_track.store.importers.source import (
    NOT_A_NUMBER,
    ImportedRun,
    Source,
    Value,
    as_folder_name,
    as_hash,
    as_number,
    as_unix_time,
)

ENV_NAME = "github-action-benchmark"
_REPEATED = "a repeat within its run, of which the median is kept"
_ASSIGNMENT = re.compile(r"\s*window\.BENCHMARK_DATA\s*=")
_STATED_DIRECTIONS = {"customBiggerIsBetter": True, "customSmallerIsBetter": False}
_TOOLS_WITH_RATES = ("pytest", "benchmarkjs")
# Some tools pick a prefix for each value, so a benchmark's unit changes from run to run.
_TIME = re.compile(r"(?P<prefix>[pnuµμm]|nano|micro|milli|)(s|secs?|seconds?)(/(op|iter))?")
_PREFIXES = {"p": 1e12, "n": 1e9, "nano": 1e9, "m": 1e3, "milli": 1e3, "": 1.0}
_PREFIXES |= dict.fromkeys(("u", "µ", "μ", "micro"), 1e6)


class _Author(msgspec.Struct):
    name: str | None = None
    username: str | None = None


class _Commit(msgspec.Struct):
    id: str | None = None
    message: str | None = None
    timestamp: str | None = None
    author: _Author | None = None


class _Bench(msgspec.Struct):
    name: str
    value: Any = None
    unit: str | None = None


class _Entry(msgspec.Struct):
    commit: _Commit
    benches: list[_Bench]
    date: Annotated[float, msgspec.Meta(ge=0, le=2.5e14)] = 0  # Unix milliseconds
    tool: str = ""


class _File(msgspec.Struct):
    entries: dict[str, list[_Entry]]


def without_assignment(text: str) -> str:
    """The JSON in a `data.js`. Other text comes back as it is."""
    assignment = _ASSIGNMENT.match(text)
    return text[assignment.end() :].rstrip().removesuffix(";") if assignment else text


def read_action_benchmark(content: dict[str, Any]) -> Source:
    """Raises ValueError."""
    source = Source()
    for suite, entries in msgspec.convert(content, _File).entries.items():
        testbed = Testbed({"machine": as_folder_name(suite)}, ENV_NAME, python="")
        for entry in entries:
            if (commit_hash := as_hash(entry.commit.id)) is None:
                source.left_out["its run names no commit"] += len(entry.benches)
                continue
            author = entry.commit.author or _Author()
            date = int(as_unix_time(entry.commit.timestamp) or entry.date / 1000)
            subject = (entry.commit.message or "").partition("\n")[0].strip()
            commit = Commit(commit_hash, date, subject, author.name or author.username or "")
            source.runs.append(ImportedRun(testbed, commit, int(entry.date), _values(entry, source)))
    return source


def _values(entry: _Entry, source: Source) -> list[Value]:
    """`range` is not kept: it means something else for each tool, and asv has no column for a deviation."""
    repeats: dict[tuple[str, str, bool], list[float]] = defaultdict(list)
    for bench in entry.benches:
        number, unit, higher_is_better = _normalised(bench, entry.tool)
        if number is None:
            source.left_out[NOT_A_NUMBER] += 1
        else:
            repeats[bench.name, unit, higher_is_better].append(number)
    values: dict[str, Value] = {}
    for (name, unit, higher_is_better), numbers in repeats.items():
        name = f"{name} [{unit}]" if name in values else name
        values[name] = Value(name, {"result": statistics.median(numbers)}, unit, higher_is_better)
    source.left_out[_REPEATED] += sum(map(len, repeats.values())) - len(values)
    return list(values.values())


def _normalised(bench: _Bench, tool: str) -> tuple[float | None, str, bool]:
    """The value, its unit, and whether higher is better. Timings become seconds, like asv's."""
    number = as_number(bench.value)
    unit = (bench.unit or "").partition("\t")[0].strip() or "unit"  # Go's further metrics follow a tab
    if tool == "pytest" and unit == "iter/sec":
        return as_number(1 / number) if number else None, SECONDS, False
    by_unit = direction_of(unit)
    usual = tool in _TOOLS_WITH_RATES if by_unit is Direction.UNKNOWN else by_unit is Direction.HIGHER_IS_BETTER
    higher_is_better = _STATED_DIRECTIONS.get(tool, usual)
    if time := _TIME.fullmatch(unit.lower()):
        # "seconds" is shown as ops/s, which would turn a time that should be long upside down.
        return number and number / _PREFIXES[time["prefix"]], "s" if higher_is_better else SECONDS, higher_is_better
    return number, unit, higher_is_better
