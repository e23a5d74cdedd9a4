"""github-action-benchmark's `data.js`: suites of runs, each suite taken as a machine of its own."""

import re
import statistics
from collections import defaultdict
from typing import Annotated, Any, NamedTuple

import msgspec

from mlperf_track.model.benchmarks import Commit, Testbed
from mlperf_track.model.units import SECONDS, Direction, direction_of
from mlperf_track.store.importers.namesakes import Occurrence, numbered, tell_apart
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
)

ENV_NAME = "github-action-benchmark"
_PROCESSORS = re.compile(r"^\d+ procs$", re.M)  # Go's -cpu runs one name with several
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
    extra: Any = None


class _Entry(msgspec.Struct):
    commit: _Commit
    benches: list[_Bench]
    date: Annotated[float, msgspec.Meta(ge=0, le=2.5e14)] = 0  # Unix milliseconds
    tool: str = ""


class _File(msgspec.Struct):
    entries: dict[str, list[_Entry]]


class _Kind(NamedTuple):
    name: str
    unit: str
    higher_is_better: bool


def without_assignment(text: str) -> str:
    """The JSON in a `data.js`. Other text comes back as it is."""
    assignment = _ASSIGNMENT.match(text)
    return text[assignment.end() :].rstrip().removesuffix(";") if assignment else text


def read_action_benchmark(content: dict[str, Any]) -> Source:
    """Raises ValueError."""
    source = Source()
    for suite, entries in msgspec.convert(content, _File).entries.items():
        testbed = Testbed({"machine": as_folder_name(suite)}, ENV_NAME, python="")
        runs = []
        for entry in entries:
            if commit := _commit(entry):
                runs.append((ImportedRun(testbed, commit, int(entry.date), []), _occurrences(entry)))
            else:
                source.left_out["its run names no commit"] += len(entry.benches)
        _add_values(runs, source)
        source.runs += [run for run, _ in runs]
    return source


def _commit(entry: _Entry) -> Commit | None:
    if (commit_hash := as_hash(entry.commit.id)) is None:
        return None
    author = entry.commit.author or _Author()
    date = int(as_unix_time(entry.commit.timestamp) or entry.date / 1000)
    subject = (entry.commit.message or "").partition("\n")[0].strip()
    return Commit(commit_hash, date, subject, author.name or author.username or "")


def _occurrences(entry: _Entry) -> dict[_Kind, list[Occurrence]]:
    """`range` is not kept: it means something else for each tool, and asv has no column for a deviation."""
    occurrences = defaultdict(list)
    for bench in entry.benches:
        number, unit, higher_is_better = _normalised(bench, entry.tool)
        processors = _PROCESSORS.search(str(bench.extra)) if entry.tool == "go" else None
        setting = processors[0] if processors else ""
        occurrences[_Kind(bench.name, unit, higher_is_better)].append(Occurrence(number, setting))
    return occurrences


def _add_values(runs: list[tuple[ImportedRun, dict[_Kind, list[Occurrence]]]], source: Source) -> None:
    """Whether a name stands for one case or several shows only over all the suite's runs."""
    repeated = {kind for _, occurrences in runs for kind, own in occurrences.items() if len(own) > 1}
    told = {kind: iter(tell_apart([each[kind] for _, each in runs if kind in each])) for kind in repeated}
    for run, occurrences in runs:
        values: dict[str, Value] = {}
        for kind, own in occurrences.items():
            finite = [each.number for each in own if each.number is not None]
            source.left_out[NOT_A_NUMBER] += len(own) - len(finite)
            cases = next(told[kind]) if kind in repeated else dict(enumerate([number] for number in finite))
            source.left_out[REPEATED] += len(finite) - len(cases)
            for case, numbers in cases.items():
                name = numbered(kind.name, case)
                while name in values:
                    name = f"{name} [{kind.unit}]"
                cell = {"result": statistics.median(numbers)}
                values[name] = Value(name, cell, kind.unit, kind.higher_is_better, has_namesake=kind in repeated)
        run.values.extend(values.values())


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
