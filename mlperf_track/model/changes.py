"""A step in a series, with its evidence and what maintainers said of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.explanations import Explanation
from mlperf_track.model.units import Kind


class Status(StrEnum):
    CANDIDATE = "candidate"
    CONFIRMED = "confirmed"
    REFUTED = "refuted"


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
