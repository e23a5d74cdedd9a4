"""Stored results as ordered series, and what detection found in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mlperf_track.model.benchmarks import Case, Commit, State
from mlperf_track.model.bisections import Unresolved
from mlperf_track.model.changes import Change
from mlperf_track.model.comparisons import Comparison, Unreached
from mlperf_track.model.explanations import Explanation
from mlperf_track.model.thresholds import Thresholds
from mlperf_track.model.units import Direction

# The reasons for leaving values out that are the user's own request
NOT_SELECTED_REASON = "not selected"
OUTSIDE_RANGE = "outside the range"


@dataclass(frozen=True)
class Break:
    """Values from `row` on can't be compared with earlier ones."""

    row: int
    reason: str  # such as "benchmark changed" or "Python 3.11 → 3.12"


@dataclass(frozen=True)
class Series:
    case: Case
    param_names: tuple[str, ...]
    unit: str
    direction: Direction
    ops: float = 1.0  # of the newest version
    code: str = ""
    breaks: tuple[Break, ...] = ()  # its own and its lane's, in order
    removed: bool = False  # no longer in the suite
    muted: bool = False
    reason: str = ""  # why its newest row failed or was skipped, if known
    version: str | None = None  # of the benchmark at its newest value; None matches any
    earlier_versions: tuple[tuple[int, str | None], ...] = ()  # each with the row at which it ended, in order
    shortest: float = -np.inf  # a step between levels below this is no change

    def version_at(self, row: int) -> str | None:
        return next((version for stop, version in self.earlier_versions if row < stop), self.version)


@dataclass(frozen=True)
class Lane:
    """The runs that continue one another on the same hardware and environment: rows × series."""

    id: str  # stable, and safe in a file name or URL
    label: str
    testbeds: frozenset[tuple[str, str]]  # the (machine, env_name) pairs that feed it
    commits: list[Commit]  # oldest first, one per row
    positions: NDArray[np.int64]  # each row's place in the first-parent history; -1 off it, or without a repository
    series: list[Series]
    values: NDArray[np.float64]  # NaN unless the state is MEASURED
    states: NDArray[np.uint8]
    low: NDArray[np.float32]  # quartiles of the samples; NaN where unknown
    high: NDArray[np.float32]
    calibration: NDArray[np.float64]  # per row; NaN where unknown
    setup: tuple[tuple[str, str], ...] = ()  # hardware, Python and requirements of its newest row, as far as known
    failure_reasons: Mapping[int, Mapping[int, str]] = field(default_factory=dict)  # by row, then series, where known

    def last_rows(self) -> NDArray[np.intp]:
        """For each series, the last row with a value, a failure or a skip."""
        if not self.states.size:
            return np.zeros(0, np.intp)
        return np.asarray(len(self.states) - 1 - (self.states[::-1] != State.ABSENT.value).argmax(axis=0), np.intp)


@dataclass(frozen=True)
class Timeline:
    """Everything stored for one project, in commit order."""

    lanes: list[Lane]
    comparisons: list[Comparison] = field(default_factory=list)
    explanations: list[Explanation] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    values_read: int = 0
    left_out: dict[str, int] = field(default_factory=dict)  # values read but in no lane, by reason
    unreached: list[Unreached] = field(default_factory=list)


@dataclass(frozen=True)
class Level:
    """A fitted constant over rows `start` to `stop`, exclusive."""

    start: int
    stop: int
    value: float


@dataclass(frozen=True)
class Watch:
    """The newest values left their level, too briefly to tell."""

    case: Case
    lane: str
    commit: Commit
    level: float
    value: float
    unit: str
    ops: float = 1.0


@dataclass(frozen=True)
class TooNoisy:
    case: Case
    lane: str
    smallest_change: float  # the least relative change that this series could show


class Unfinished(Enum):
    INTERRUPTED = auto()
    OUT_OF_TIME = auto()


@dataclass(frozen=True)
class Analysis:
    timeline: Timeline
    threshold: float
    changes: list[Change]  # refuted ones too; grouped by commit, the most important first
    levels: dict[str, list[list[Level]]]  # by lane id, then in the order of its series
    watch: list[Watch] = field(default_factory=list)
    too_noisy: list[TooNoisy] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # the timeline's, and detection's own
    unfinished: Unfinished | None = None  # for a walk's report: why there is work left
    thresholds: Thresholds = field(default_factory=Thresholds)  # of each case; `threshold` is its default


@dataclass(frozen=True)
class Walk:
    analysis: Analysis
    commits: int
    measured: int
    longest_gap: list[Commit]  # a change that was undone within it would go unseen
    unresolved: list[Unresolved]
    site: Path
    unreached: int = 0  # commits with no value, since they can reach no case
