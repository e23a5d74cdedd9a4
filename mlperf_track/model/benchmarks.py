"""Benchmarks, their cases, and where and when they were measured."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from mlperf_track.model.errors import TrackError
from mlperf_track.model.units import SECONDS, Direction, direction_of


@dataclass(frozen=True, order=True)
class Case:
    """One benchmark with one value for each parameter, as asv's repr strings."""

    name: str
    params: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.name}({', '.join(self.params)})" if self.params else self.name


@dataclass(frozen=True)
class Benchmark:
    """One version of a benchmark: a view of its entry in asv's `benchmarks.json`."""

    entry: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(self.entry["name"])

    @property
    def version(self) -> str | None:
        version = self.entry.get("version")
        return None if version is None else str(version)

    @property
    def unit(self) -> str:
        return str(self.entry.get("unit", SECONDS))

    @property
    def is_timing(self) -> bool:
        """Sampled by a clock, unlike memory and `track_` values."""
        return bool(self.entry.get("type") == "time")

    @property
    def shortest(self) -> float:
        """Values below this are too short to judge."""
        return float(self.entry.get("shortest") or -math.inf)

    @property
    def direction(self) -> Direction:
        return direction_of(self.unit, self.entry.get("higher_is_better"))

    @property
    def param_names(self) -> tuple[str, ...]:
        return tuple(self.entry.get("param_names") or ())

    def cases(self) -> list[Case]:
        """In asv's order. A benchmark without parameters has one case."""
        return [Case(self.name, params) for params in itertools.product(*self.entry.get("params") or ())]

    def attribute(self, key: str, index: int, default: Any = None) -> Any:
        """An attribute given once for all cases, or as a list in the order of `cases`."""
        value = self.entry.get(key, default)
        return value[index] if isinstance(value, list) else value

    def ops(self, index: int) -> float:
        return float(self.attribute("ops", index) or 1)


@dataclass(frozen=True)
class Listing:
    """What a runner finds at one commit."""

    benchmarks: list[Benchmark] = field(default_factory=list)
    broken: Mapping[str, str] = field(default_factory=dict)  # an entry's `module` → why it doesn't import

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> "Listing":
        return cls([Benchmark(entry) for entry in content["benchmarks"]], content["broken"])

    def __add__(self, other: "Listing") -> "Listing":
        by_name = {benchmark.name: benchmark for benchmark in (*self.benchmarks, *other.benchmarks)}
        return Listing(list(by_name.values()), {**self.broken, **other.broken})


def device_of(case: Case, param_names: tuple[str, ...], sweep: object = None) -> str:
    """By its `device` parameter, and else the CPU. A pytest case has its parameters in its entry's `sweep`."""
    match sweep:
        case {"params": {"device": str(device)}}:
            return device.strip("'\"")
    return dict(zip(param_names, case.params, strict=False)).get("device", "cpu").strip("'\"")


@dataclass(frozen=True)
class Selection:
    """The cases that `--bench` and `--device` ask for."""

    patterns: tuple[str, ...] = ()  # each a case's exact name, or a regular expression
    device: str | None = None

    def among(self, cases: Iterable[Case]) -> "Selection":
        """With regular expressions only, as `admits` needs. The exact name of one of these cases is that case alone.

        A plain dotted name stays a regular expression: scripts rely on it to select longer names too.
        """
        labels = (case.label for case in cases) if self.patterns else ()
        names = {label for label in labels if not re.fullmatch(r"[\w.]+", label)}
        patterns = tuple(rf"\A{re.escape(text)}\Z" if text in names else text for text in self.patterns)
        for pattern in patterns:
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise TrackError(f"{pattern!r} is no case's name, and no valid regular expression: {error}") from None
        return Selection(patterns, self.device)

    def admits(self, case: Case, device: str) -> bool:
        if self.device and self.device not in (device, device.partition(":")[0]):
            return False
        return not self.patterns or any(re.search(pattern, case.label) for pattern in self.patterns)


@dataclass(frozen=True)
class Commit:
    hash: str
    date: int  # Unix seconds
    subject: str = ""
    author: str = ""
    tags: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.tags[0] if self.tags else self.hash[:8]


@dataclass(frozen=True)
class Testbed:
    """The machine and asv environment that a measurement came from."""

    __test__ = False  # pytest would take it for a test class

    machine: Mapping[str, str]  # the fields of asv's machine.json
    env_name: str
    python: str
    requirements: Mapping[str, str] = field(default_factory=dict)
    env_vars: Mapping[str, str] = field(default_factory=dict)

    @property
    def machine_name(self) -> str:
        return self.machine["machine"]


class State(IntEnum):
    ABSENT = 0
    MEASURED = 1
    FAILED = 2
    SKIPPED = 3


@dataclass(frozen=True)
class Measurement:
    """What one case gave at one commit."""

    case: Case
    state: State
    value: float | None = None  # for timings the median of `samples`
    samples: tuple[float, ...] = ()  # seconds per call
    number: int | None = None  # calls per sample
    reason: str = ""  # why it failed or was skipped: a summary line, then any detail
    duration: float = 0.0  # wall seconds spent
    mean: float | None = None  # seconds per call, over all timed calls
    timed_out: bool = False  # the way that it failed


@dataclass(frozen=True)
class StoredResult:
    commit: Commit
    env_name: str
    measurement: Measurement
    unit: str
    ops: float
    shortest: float = -math.inf  # as the benchmark's


@dataclass(frozen=True)
class RunFacts:
    """What surrounded the measurements of one commit on one testbed."""

    commit: str
    machine: str
    env_name: str
    measured_at: int  # Unix seconds
    dependencies: Mapping[str, str] = field(default_factory=dict)  # every installed package and its version
    system: Mapping[str, str] = field(default_factory=dict)  # Python, CPU, GPU, driver, threads, asv_runner
    imported_from: Mapping[str, str] = field(default_factory=dict)  # the verified file behind each tracked module
    calibration: float | None = None  # seconds for a fixed loop that is independent of the project
