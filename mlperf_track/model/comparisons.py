"""One case at two commits: its rounds, and the verdict on them."""

import statistics
from dataclasses import dataclass
from enum import StrEnum, auto

from mlperf_track.model.benchmarks import Case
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


class Stop(StrEnum):
    """What ended a comparison, unless that was a verdict from its rounds, or an error. `report` has the words."""

    OUT_OF_TIME = auto()
    OUT_OF_ROUNDS = auto()
    NO_SIGN = auto()  # of a change, which is all that a search needed to know
    STEERED = auto()  # it showed a search whether one large step lies here, which was all that it needed to know
    OUTWEIGHED = auto()  # all its time is small beside the change in another statement of its script
    OTHER_THRESHOLD = auto()  # it was enough for the threshold that it was measured for
    TIMED_OUT = auto()  # the slower side
    IDENTICAL_FILES = auto()
    UNREACHED = auto()
    MUTED = auto()
    TOO_SHORT = auto()  # on both sides, for one call to be judged


class Estimator(StrEnum):
    MEDIAN = auto()  # over a round's pairs of samples. Only older records have it
    MEAN = auto()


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
