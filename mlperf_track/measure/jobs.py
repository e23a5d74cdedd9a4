"""Units of work for an executor, and what comes back. All are plain values, so they can travel to another machine."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Case, Listing, Measurement, RunFacts, Testbed
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.thresholds import Thresholds


@dataclass(frozen=True)
class RunJob:
    commit: str
    targets: tuple[Target, ...]
    seconds: float = math.inf  # no case is started after this long
    once: bool = False  # a single call of each case, to see that it works


@dataclass(frozen=True)
class CompareJob:
    base: str
    head: str
    targets: tuple[Target, ...]
    thresholds: Thresholds
    seconds: float = math.inf  # no round is started after this long
    # Only a search's way depends on these, so they may end without a verdict, after at least that many rounds.
    tentative: Mapping[Case, int] = field(default_factory=dict)
    earlier: Mapping[Case, Comparison] = field(default_factory=dict)  # undecided ones, whose rounds are to be extended
    steps: Mapping[Case, float] = field(default_factory=dict)  # each may end once it shows all of that change, or none


@dataclass(frozen=True)
class ReachJob:
    """Which cases each commit can reach, against the one before it in `commits`."""

    commits: tuple[str, ...]
    targets: tuple[Target, ...]
    seconds: float = math.inf
    guess: bool = False  # from one trace, with nothing else built or run. It tells where to look, and proves nothing


@dataclass(frozen=True)
class Reached:
    base: str
    head: str
    cases: Mapping[Case, str]  # each with the reason. The job's other cases are unreached
    only_bodies: bool = False  # of functions differ in what the unreached cases import


@dataclass(frozen=True)
class Measured:
    testbed: Testbed
    commit: str
    target: Target
    measurement: Measurement


class Executor(Protocol):
    """Does jobs for one asv environment. It stores no result: that is the session's task."""

    @property
    def testbeds(self) -> Sequence[Testbed]:
        """Where its results come from."""

    @property
    def capacity(self) -> int:
        """How many jobs it does at once."""

    def discover(self, commit: str) -> Listing:
        """Raises BuildError if the commit doesn't build, or the suite doesn't import there."""

    def run(self, jobs: Sequence[RunJob]) -> Iterator[Measured | RunFacts]:
        """Yields results as they come. Each job's `seconds` count from this call."""

    def compare(self, jobs: Sequence[CompareJob]) -> Iterator[Comparison]:
        """Yields one comparison per job and target, as they are decided. `seconds` count from this call."""

    def reach(self, job: ReachJob) -> Iterator[Reached]:
        """Yields one result per pair of commits, in order, until the job's `seconds` are over."""
