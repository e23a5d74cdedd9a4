"""What a search of commits finds, and what it leaves open."""

from dataclasses import dataclass
from enum import Enum, auto

from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.comparisons import Comparison


class Obstacle(Enum):
    """What kept a search from naming a commit."""

    OUT_OF_TIME = auto()
    UNUSABLE_COMMITS = auto()
    NOT_ITS_PARENT = auto()
    SMALL_STEPS = auto()


@dataclass(frozen=True)
class Culprit:
    """A commit that paired measurement has shown to differ from its parent."""

    commit: Commit
    evidence: Comparison
    merged_by: Commit | None = None  # for a commit of a merged branch


@dataclass(frozen=True)
class Unresolved:
    """A range in which a search couldn't name a commit."""

    case: Case
    good: Commit
    bad: Commit
    commits: int  # after `good`, up to `bad`
    cause: Obstacle | Comparison  # a comparison that failed, or stayed inconclusive
    ratio: float | None = None  # of the time at `bad` to that at `good`, where paired measurement has shown a change


@dataclass(frozen=True)
class FirstFailure:
    """A case that fails at the newest commit of a search."""

    case: Case
    commit: Commit
    since: Commit | None  # the first of this run of failures; None if it lies before the range, or wasn't reached
    reason: str
    env_name: str


@dataclass(frozen=True)
class Bisection:
    culprits: tuple[Culprit, ...] = ()
    unresolved: tuple[Unresolved, ...] = ()
    failures: tuple[FirstFailure, ...] = ()
    searched_again: tuple[Case, ...] = ()  # without skipping, since no commit that reaches them explained their ends

    @property
    def verdict(self) -> str:
        return "found" if self.culprits else "inconclusive" if self.unresolved else "no change"

    def __add__(self, other: "Bisection") -> "Bisection":
        culprits, unresolved = self.culprits + other.culprits, self.unresolved + other.unresolved
        failures, again = self.failures + other.failures, self.searched_again + other.searched_again
        return Bisection(culprits, unresolved, failures, again)
