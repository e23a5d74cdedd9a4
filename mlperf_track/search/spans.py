"""What a search follows."""

from collections.abc import Hashable
from dataclasses import dataclass

from mlperf_track.measure.suite import Target
from mlperf_track.model.comparisons import Comparison
from mlperf_track.stats.paired import relative_change

# An estimate is worth following from this share of the threshold on, since noise can hide the rest.
LEAD_SHARE = 0.6
Piece = tuple[int, int]


@dataclass(frozen=True)
class Span:
    """A case that may differ between two positions in the row of commits."""

    target: Target
    low: int
    high: int
    change: float = 0.0  # as `relative_change` gives it; the largest is followed first
    established: bool = False  # by paired measurement, directly or as what the other pieces leave over
    tentative: bool = False  # no report speaks of it, so it needs no refutation
    failing: bool = False  # it fails at `high`, and the search is for where that began

    @property
    def ends(self) -> Piece:
        return self.low, self.high

    @property
    def key(self) -> Hashable:
        """Equal for spans that ask the same question."""
        return self.target.case, self.ends, self.tentative, self.failing

    def holds(self, other: "Span") -> bool:
        return self.target.case == other.target.case and self.low <= other.low and other.high <= self.high


def change_in(comparison: Comparison) -> float:
    return relative_change(comparison.before, comparison.after)
