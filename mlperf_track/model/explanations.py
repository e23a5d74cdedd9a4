"""Why a case differs between two commits."""

from dataclasses import dataclass
from typing import NamedTuple

from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.comparisons import Comparison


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
