"""What the tracker concludes: comparisons, changes and explanations."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.units import SECONDS, Direction, Kind, kind_of

DEFAULT_THRESHOLD = 0.05
SIDE_NAMES = ("base", "head")


class Verdict(StrEnum):
    SLOWER = "slower"  # worse, for a value that is no timing
    FASTER = "faster"
    CHANGED = "changed"  # surely moved, in a unit of unknown direction
    SAME = "same"
    INCONCLUSIVE = "inconclusive"
    FAILED = "failed"
    ADDED = "added"
    REMOVED = "removed"
    SKIPPED = "skipped"  # on both sides, such as for an absent device. Reports list these apart from the results

    @classmethod
    def of_difference(cls, before: float, after: float, direction: Direction) -> "Verdict":
        kind = kind_of(before, after, direction)
        return {Kind.REGRESSION: cls.SLOWER, Kind.IMPROVEMENT: cls.FASTER}.get(kind, cls.CHANGED)

    @property
    def decides(self) -> bool:
        return self.differs or self is Verdict.SAME

    @property
    def differs(self) -> bool:
        return self in (Verdict.SLOWER, Verdict.FASTER, Verdict.CHANGED)

    @property
    def kind(self) -> Kind:
        """Of a verdict that differs."""
        return {Verdict.SLOWER: Kind.REGRESSION, Verdict.FASTER: Kind.IMPROVEMENT}.get(self, Kind.CHANGED)


class Status(StrEnum):
    CANDIDATE = "candidate"
    CONFIRMED = "confirmed"
    REFUTED = "refuted"


class Stop(StrEnum):
    """What ended a comparison, unless that was a verdict from its rounds, or an error. `report` has the words."""

    OUT_OF_TIME = auto()
    OUT_OF_ROUNDS = auto()
    NO_SIGN = auto()  # of a change, which is all that a search needed to know
    STEERED = auto()  # it showed a search whether one large step lies here, which was all that it needed to know
    OTHER_THRESHOLD = auto()  # it was enough for the threshold that it was measured for
    TIMED_OUT = auto()  # the slower side
    IDENTICAL_FILES = auto()
    UNREACHED = auto()
    MUTED = auto()
    TOO_SHORT = auto()  # on both sides, for one call to be judged


class Estimator(StrEnum):
    MEDIAN = auto()  # over a round's pairs of samples. Only older records have it
    MEAN = auto()


class Obstacle(Enum):
    """What kept a search from naming a commit."""

    OUT_OF_TIME = auto()
    UNUSABLE_COMMITS = auto()
    NOT_ITS_PARENT = auto()
    SMALL_STEPS = auto()


@dataclass(frozen=True)
class Inputs:
    """Digests of the files that a comparison was measured with."""

    suite: str
    base: str  # all that the commit installs, with its pins
    head: str


@dataclass(frozen=True)
class Round:
    """One case in one fresh pair of processes."""

    base: float  # the mean cost of a call, or the value of a case that is no timing
    head: float
    typical_ratio: float | None = None  # head / base for the median sample; None where there is a single one
    calls: int = 1  # timed, on each side
    warmup_calls: int = 0  # untimed calls before them, the first call among them
    first_call: tuple[float, float] | None = None  # seconds, on the base and the head
    seconds: float = 0.0  # of wall time for the timed calls of both sides
    overhead: float = 0.0  # seconds for everything else: processes, setup and warm-up
    noise: float = 0.0  # the standard error of head / base, from the round's own samples
    varied_input: bool = False  # the sides made their input themselves, and it differed
    one_at_a_time: bool = False  # whole processes took turns: they were passes, or both didn't fit in memory


@dataclass(frozen=True)
class Comparison:
    """One case at two commits."""

    case: Case
    base: str
    head: str
    verdict: Verdict
    before: float | None = None  # in `unit`
    after: float | None = None
    speedup: float | None = None  # above 1 is better: new ops/s over old. For an unknown direction, after / before
    interval: tuple[float, float] | None = None  # of `speedup`
    unit: str = SECONDS
    direction: Direction = Direction.LOWER_IS_BETTER
    ops: float = 1.0
    version: str | None = None  # of the benchmark
    machine: str = ""
    env_name: str = ""
    threshold: float = DEFAULT_THRESHOLD
    paired: bool = True
    adjacent: bool = False  # `base` is the parent of `head`, so a difference is this commit's doing
    rounds: tuple[Round, ...] = ()  # in the order of measuring
    reason: str = ""  # why it failed or was skipped. `report.reasons` words a `stop` too
    unusable: tuple[str, ...] = ()  # those of `base` and `head` that didn't build, failed or skipped the case
    measured_at: int = 0  # Unix seconds
    hardware: tuple[tuple[str, str], ...] = ()  # a cluster worker's machine.json, as it may have no run to tell it
    stop: Stop | None = None
    timeout: float = 0.0  # seconds, for Stop.TIMED_OUT
    head_failed: bool = False
    estimator: Estimator = Estimator.MEDIAN
    family: int = 1  # the number of cases that shared the error rate
    timing: bool = True  # sampled by a clock, unlike memory and `track_` values
    inputs: Inputs | None = None  # None in older records
    packages: tuple[str, str] | None = None  # a digest of each side's resolved packages
    is_import: bool = False  # a script's import statement, which reports keep apart

    @property
    def testbed(self) -> tuple[str, str]:
        return self.machine, self.env_name

    @property
    def measured(self) -> bool:
        """False where the change can't reach the case."""
        return self.stop not in (Stop.UNREACHED, Stop.IDENTICAL_FILES)

    @property
    def found_nothing(self) -> bool:
        return self.verdict is Verdict.SAME or self.stop is Stop.NO_SIGN

    @property
    def calls(self) -> int | None:
        """Timed on each side. Older records didn't count them."""
        return sum(each.calls for each in self.rounds) if self.estimator is Estimator.MEAN else None

    @property
    def first_call(self) -> tuple[float, float] | None:
        """Seconds on the base and the head: the median over the rounds."""
        if not (times := [each.first_call for each in self.rounds if each.first_call]):
            return None
        return statistics.median(base for base, _ in times), statistics.median(head for _, head in times)


@dataclass(frozen=True)
class Unreached:
    """No commit after `base`, along first parents up to `head`, can reach these cases."""

    base: str
    head: str
    cases: tuple[tuple[Case, str | None], ...]  # each with its version
    machine: str
    env_name: str
    inputs: str  # a digest of the suite's files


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


@dataclass(frozen=True)
class FunctionChange:
    name: str
    file: str  # relative to its import root; empty for built-ins and operators
    before: float | None  # own seconds per operation; None where it didn't run
    after: float | None
    touched: bool = False  # the commit changed its file
    calls_before: float = 0.0  # per operation
    calls_after: float = 0.0
    native: str = ""  # the built-in that it calls, if most of the change lies there

    @property
    def difference(self) -> float:
        return (self.after or 0.0) - (self.before or 0.0)


@dataclass(frozen=True)
class PartChange:
    """The seconds of importing one module, or the bytes that one function holds at the peak."""

    name: str
    place: str  # the module's importer, or the function's file and line
    before: float | None  # None where that side has none
    after: float | None

    @property
    def difference(self) -> float:
        return (self.after or 0.0) - (self.before or 0.0)


class Frame(NamedTuple):
    """A function under one stack of callers. Pairs are of the base and the head. A tuple is stored compactly."""

    depth: int  # its caller is the last frame before it with a smaller one
    name: str
    file: str  # relative to its import root; empty for built-ins
    seconds: tuple[float, float]  # per operation, with all that it calls; 0 where no sample fell in it
    paths: tuple[str, str] = ("", "")  # of its file in the tracked repository or release; empty if it is not from there
    lines: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Difference:
    """A dependency or a system setting that differs between two commits."""

    name: str
    before: str | None
    after: str | None
    speedup: float | None = None  # measured with this one moved alone, where that was possible


@dataclass(frozen=True)
class Explanation:
    """Why one case differs between two commits."""

    case: Case
    base: str
    head: str
    functions: tuple[FunctionChange, ...] = ()  # the largest change first
    operators: tuple[FunctionChange, ...] = ()
    explained_share: float | None = None  # of the measured change, by `functions`
    dependencies: tuple[Difference, ...] = ()
    system: tuple[Difference, ...] = ()
    output_changed: bool | None = None  # None: not comparable
    output_example: str = ""
    source_commits: tuple[Commit, ...] = ()  # for a release: the culprits in the library's repository
    notes: tuple[str, ...] = ()
    measured_at: int = 0
    evidence: Comparison | None = None  # the change that is explained
    profiled: bool = False  # if not, the notes say why
    cut_short: bool = False  # by the budget. It isn't stored, so that a later command tries again
    edited: tuple[FunctionChange, ...] = ()  # functions whose code changed, with the time of all that they call
    stacks: tuple[Frame, ...] = ()  # callers first, from the timed call down
    modules: tuple[PartChange, ...] = ()  # for an import; the largest change first
    allocations: tuple[PartChange, ...] = ()  # for a peak of memory


@dataclass(frozen=True)
class Triage:
    """What a maintainer said about a change."""

    accepted: bool = False
    note: str = ""


@dataclass(frozen=True)
class Change:
    """One step, or one slow drift, in one series."""

    case: Case
    lane: str  # the id of the lane that holds the series
    commit: Commit  # the first measured commit at the new level
    previous_commit: Commit  # the last measured commit at the old level
    kind: Kind
    status: Status
    before: float  # in `unit`
    after: float
    unit: str
    ops: float = 1.0
    speedup: float | None = None  # as in Comparison; None unless both levels are positive
    interval: tuple[float, float] | None = None
    confidence: float | None = None
    unmeasured: int | None = None  # commits between the two; None without the repository
    drift: bool = False  # spread over the range, not one step
    undone: bool = False  # a later change took the series back
    removed: bool = False  # it rests on a commit that a force-push removed
    remaining: float = 1.0  # of a regression, the share that is still there at the tip; 0 if not measured there
    triage: Triage | None = None
    evidence: Comparison | None = None
    explanation: Explanation | None = None
    details: Mapping[str, str] = field(default_factory=dict)  # remarks for the reader, by topic

    @property
    def is_open_regression(self) -> bool:
        accepted = self.triage is not None and self.triage.accepted
        is_settled = self.status is Status.REFUTED or self.undone or self.removed or accepted
        return self.kind is Kind.REGRESSION and not is_settled
