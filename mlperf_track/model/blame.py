"""What `blame` concludes."""

from dataclasses import dataclass, field

from mlperf_track.model.bisections import Culprit
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.explanations import Explanation


@dataclass(frozen=True)
class Statement:
    """One case of the script."""

    label: str
    line: int
    code: str
    is_import: bool


@dataclass(frozen=True)
class Cause:
    """How far down the search got for one change of one statement."""

    statement: Statement
    package: str
    previous_release: str | None  # the last at the old level; None for a package that was added
    release: str | None  # the first at the new level; None for one that was removed
    evidence: Comparison  # between those two
    culprit: Culprit | None = None
    commit_url: str = ""
    explanation: Explanation | None = None  # of the commit, else of the release
    notes: tuple[str, ...] = ()
    next_command: str = ""  # that goes on to the commit

    @property
    def narrowest(self) -> Comparison:
        return self.culprit.evidence if self.culprit else self.evidence


@dataclass(frozen=True)
class OpenQuestion:
    """A statement of which the search couldn't tell whether, or where, it changed."""

    statement: Statement
    good: str
    bad: str
    reason: str


@dataclass
class Blame:
    command: str  # that repeats the search
    script: str  # its text
    good: str = ""
    bad: str = ""
    python: str = ""
    ends: dict[Statement, Comparison] = field(default_factory=dict)
    causes: list[Cause] = field(default_factory=list)
    unresolved: list[OpenQuestion] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # `package version` → why
    unmeasured_end: str = ""  # one of the skipped, without which "no change" can't be said of the whole range
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        if self.causes:
            return "found"
        return "inconclusive" if self.unresolved or self.unmeasured_end else "no change"
