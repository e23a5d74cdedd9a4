"""Narrow ranges of commits down to culprits, for many cases at once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.measure.verdicts import OUT_OF_TIME, found_nothing
from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.findings import Bisection, Comparison, Culprit, Unresolved, Verdict
from mlperf_track.search.spacing import fill_gaps
from mlperf_track.stats.paired import relative_change

# An estimate is worth following from this share of the threshold on, since noise can hide the rest.
LEAD_SHARE = 0.6
# A step this many thresholds large can't hide in a piece that shows no sign of it.
OBVIOUS_THRESHOLDS = 2
Piece = tuple[int, int]


@dataclass(frozen=True)
class Span:
    """A case that may differ between two positions in the row of commits."""

    target: Target
    low: int
    high: int
    change: float = 0.0  # as `relative_change` gives it; the largest is followed first
    established: bool = False  # by paired measurement, directly or as what the other pieces leave over
    hunch: bool = False  # no report speaks of it, so it needs no refutation

    @property
    def ends(self) -> Piece:
        return self.low, self.high


def narrow(session: Session, commits: Sequence[Commit], spans: Iterable[Span]) -> Bisection:
    return _Search(session, commits).run(list(spans))


class _Search:
    def __init__(self, session: Session, commits: Sequence[Commit]) -> None:
        self._session = session
        self._commits = commits
        self._limit = math.log1p(session.threshold)
        self._unusable: defaultdict[Case, set[int]] = defaultdict(set)
        self._differing: list[Span] = []
        self._culprits: list[tuple[Span, Comparison]] = []
        self._unresolved: list[tuple[Span, str]] = []

    def run(self, spans: list[Span]) -> Bisection:
        capacity = self._session.executor.capacity
        while spans:
            spans.sort(key=lambda span: (-abs(span.change), span.ends))
            chosen = list(dict.fromkeys(span.ends for span in spans))[:capacity]
            plans = [(span, self._plan(span, capacity // len(chosen))) for span in spans if span.ends in chosen]
            spans = [span for span in spans if span.ends not in chosen]
            for (span, pieces), results in zip(plans, self._measure(plans), strict=True):
                if any(result.reason == OUT_OF_TIME for result in results):
                    self._unresolved.append((span, OUT_OF_TIME))
                elif pieces == [span.ends]:
                    spans += self._after_ends(span, results[0])
                else:
                    spans += self._after_cuts(span, pieces, results)
        return self._findings()

    def _plan(self, span: Span, cuts: int) -> list[Piece]:
        """The last piece isn't measured: it must hold whatever the others don't."""
        points = self._cuts(span, cuts) if span.established else []
        return list(pairwise([span.low, *points])) or [span.ends]

    def _cuts(self, span: Span, count: int) -> list[int]:
        unusable = (position for position in self._unusable[span.target.case] if span.low < position < span.high)
        return fill_gaps([*span.ends, *unusable], count)

    def _measure(self, plans: Sequence[tuple[Span, list[Piece]]]) -> list[list[Comparison]]:
        commits = self._commits
        requests = defaultdict(list)
        hunches = set()
        for span, pieces in plans:
            for low, high in pieces:
                requests[commits[low], commits[high]].append(span.target)
                if span.hunch if pieces == [span.ends] else abs(span.change) > OBVIOUS_THRESHOLDS * self._limit:
                    hunches.add((commits[low], commits[high], span.target.case))
        found = {(result.base, result.head, result.case): result for result in self._session.compare(requests, hunches)}
        return [
            [found[commits[low].hash, commits[high].hash, span.target.case] for low, high in pieces]
            for span, pieces in plans
        ]

    def _after_ends(self, span: Span, result: Comparison) -> list[Span]:
        if not result.verdict.differs:
            if not found_nothing(result) and result.verdict is not Verdict.SKIPPED:
                self._unresolved.append((span, result.reason))
        elif result.adjacent:
            self._culprits.append((span, result))
        elif self._cuts(span, 1):
            self._differing.append(span)
            return [replace(span, change=_change(result), established=True, hunch=False)]
        elif span.high - span.low > 1:
            self._unresolved.append((span, "the commits between don't build, or fail the benchmark"))
        else:
            self._unresolved.append((span, "the two differ, but the first is not the second's parent"))
        return []

    def _after_cuts(self, span: Span, pieces: Sequence[Piece], results: Sequence[Comparison]) -> list[Span]:
        failed = {commit for result in results for commit in result.unusable}
        if unusable := {high for _, high in pieces if self._commits[high].hash in failed}:
            self._unusable[span.target.case] |= unusable
            return [span]
        if failed:
            self._unresolved.append((span, next(result.reason for result in results if result.unusable)))
            return []
        leads = []
        for piece, result in zip(pieces, results, strict=True):
            if not found_nothing(result) and abs(_change(result)) > LEAD_SHARE * self._limit:
                leads.append(Span(span.target, *piece, _change(result), established=True))
                self._differing += leads[-1:] if result.verdict.differs else []
        rest = span.change - sum(map(_change, results))
        adds_up = all(min(result.before or 0, result.after or 0) > 0 for result in results if result.verdict.differs)
        if abs(rest) > LEAD_SHARE * self._limit or not adds_up:  # from or to zero, every change has the same size
            # What is left beside another change is often only the error of the two estimates.
            sure = not leads and abs(rest) > self._limit
            leads.append(Span(span.target, pieces[-1][1], span.high, rest, established=sure, hunch=not sure))
        return leads

    def _findings(self) -> Bisection:
        for span in sorted(self._differing, key=lambda span: span.high - span.low):
            found = [
                inner for inner, _ in (*self._culprits, *self._unresolved) if inner.target.case == span.target.case
            ]
            if not any(span.low <= inner.low and inner.high <= span.high for inner in found):
                self._unresolved.append((span, "the ends differ, but no single commit reaches the threshold"))
        commits = self._commits
        culprits = sorted(self._culprits, key=lambda pair: (pair[0].high, pair[0].target.case))
        return Bisection(
            tuple(Culprit(commits[span.high], evidence) for span, evidence in culprits),
            tuple(
                Unresolved(span.target.case, commits[span.low], commits[span.high], span.high - span.low, reason)
                for span, reason in self._unresolved
            ),
        )


def _change(result: Comparison) -> float:
    return relative_change(result.before, result.after)
