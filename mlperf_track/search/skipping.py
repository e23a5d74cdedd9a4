"""Within one search: where to cut so that only commits which reach a case are measured, and what needs no measuring."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from mlperf_track.measure.session import Session
from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.comparisons import Comparison
from mlperf_track.search.spacing import fill_gaps
from mlperf_track.search.spans import Piece, Span, change_in

# Looking at each commit of a longer range would cost more than halving it.
MOST_COMMITS = 500


class Skipping:
    def __init__(self, session: Session, commits: Sequence[Commit]) -> None:
        self._session = session
        self._commits = commits
        self._may_reach: defaultdict[Case, dict[int, bool]] = defaultdict(dict)  # by position. Only a guess
        self._skipped: list[Span] = []

    def look_at(self, spans: Iterable[Span]) -> None:
        unknown: defaultdict[Piece, list[Span]] = defaultdict(list)
        for span in spans:
            case = span.target.case
            is_worth_it = 1 < span.high - span.low <= MOST_COMMITS and self._session.reach.may_skip(case)
            if is_worth_it and not self._may_reach[case].keys() >= set(range(span.low + 1, span.high + 1)):
                unknown[span.ends].append(span)
        for (low, high), own in unknown.items():
            targets, budget = [span.target for span in own], self._session.options.budget
            guesses = self._session.reach.along(self._commits[low : high + 1], targets, budget, guess=True)
            for position, reached in enumerate(guesses, low + 1):
                for target in targets:
                    self._may_reach[target.case][position] = target.case in reached.cases

    def cuts(self, span: Span, count: int, unusable: Collection[int]) -> list[int]:
        """At commits that may reach the case; around the last one left. Empty where that says nothing."""
        reaching = self._reaching(span)
        if len(reaching) == span.high - span.low:
            return []
        if len(reaching) == 1:
            points = [reaching[0] - 1, reaching[0]]
        else:
            points = [reaching[index - 1] for index in fill_gaps([0, len(reaching)], count)]
        return [point for point in points if span.low < point < span.high and point not in unusable]

    def prove(self, pieces: Iterable[Span]) -> list[Comparison]:
        """Of these, the ones whose two commits can't differ for the case. A stored measurement goes before a proof."""
        session = self._session
        by_ends: defaultdict[Piece, dict[Case, Span]] = defaultdict(dict)
        for piece in (piece for piece in pieces if not self._reaching(piece)):
            if not session.comparer.known(self._commits[piece.low], self._commits[piece.high], piece.target):
                by_ends[piece.ends][piece.target.case] = piece
        results = []
        for (low, high), own in by_ends.items():
            base, head = self._commits[low], self._commits[high]
            targets = [piece.target for piece in own.values()]
            reached = session.reach.between(base, head, targets, session.options.budget)
            unreached = [piece for case, piece in own.items() if case not in reached.cases]
            self._skipped += unreached
            results += session.comparer.unreached(base, head, [piece.target for piece in unreached])
        return results

    def is_in_doubt(self, span: Span, ends: Comparison, culprits: Sequence[Comparison]) -> bool:
        """Part of the span was skipped, and the culprits in it don't add up to what was measured at its ends."""
        rest = change_in(ends) - sum(map(change_in, culprits))
        allowed = math.log1p(ends.threshold) + sum(map(_margin, (ends, *culprits)))
        return any(map(span.holds, self._skipped)) and (not culprits or abs(rest) > allowed)

    def _reaching(self, span: Span) -> list[int]:
        known = self._may_reach[span.target.case]
        return [position for position in range(span.low + 1, span.high + 1) if known.get(position, True)]


def _margin(comparison: Comparison) -> float:
    low, high = comparison.interval or (1, 1)
    return math.log(high / low) / 2 if low > 0 else math.inf
