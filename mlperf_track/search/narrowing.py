"""Narrow ranges of commits down to those where a case changed or began to fail, for many cases at once."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from mlperf_track.evidence.verdicts import all_or_nothing
from mlperf_track.measure.comparer import Question
from mlperf_track.measure.progress import Ticker, format_duration
from mlperf_track.measure.session import Session
from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.bisections import Bisection, Culprit, Obstacle, Unresolved
from mlperf_track.model.comparisons import Comparison, Stop, Verdict
from mlperf_track.search.failures import FailureSearch
from mlperf_track.search.skipping import Skipping
from mlperf_track.search.spacing import fill_gaps
from mlperf_track.search.spans import LEAD_SHARE, Piece, Span, change_in

log = logging.getLogger(__name__)

# A step this many thresholds large can't hide in a piece that shows no sign of it.
OBVIOUS_THRESHOLDS = 2
# The fewest that may show no sign. One says more than the two unpaired values that raised a suspicion. A known step
# is lost if an odd process hides it.
ROUNDS_FOR_A_SUSPECT, ROUNDS_FOR_A_PIECE = 1, 2
Plan = tuple[Span, list[Piece]]


def narrow(session: Session, commits: Sequence[Commit], spans: Iterable[Span], *, steer: bool = False) -> Bisection:
    """With `steer`, a large change is followed by single rounds. No small or opposite step beside it is sought."""
    spans, search = list(spans), _Search(session, commits, steer)
    found = search.run(list(spans))
    if not (again := search.cases_in_doubt()):
        return found
    for case in again:
        log.warning("No commit that reaches %s explains its change: searching again without skipping", case.label)
        session.reach.distrust(case)
    others = Bisection(
        tuple(each for each in found.culprits if each.evidence.case not in again),
        tuple(each for each in found.unresolved if each.case not in again),
        tuple(each for each in found.failures if each.case not in again),
        searched_again=tuple(again),
    )
    return others + _Search(session, commits, steer).run([span for span in spans if span.target.case in again])


class _Search:
    def __init__(self, session: Session, commits: Sequence[Commit], steer: bool) -> None:
        self._steer = steer
        self._session = session
        self._commits = commits
        self._unusable: defaultdict[Case, set[int]] = defaultdict(set)
        self._skipping = Skipping(session, commits)
        self._differing: list[tuple[Span, Comparison]] = []
        self._culprits: list[tuple[Span, Comparison]] = []
        self._failures = FailureSearch(session, commits)
        self._unresolved: list[tuple[Span, Obstacle | Comparison]] = []

    def run(self, spans: list[Span]) -> Bisection:
        capacity = self._session.executor.capacity
        started, steps, ticker = time.monotonic(), 0, Ticker()
        while spans:
            if ticker.is_due() and steps:
                _log_progress(spans, (time.monotonic() - started) / steps / capacity)
            spans.sort(key=lambda span: (-abs(span.change), span.ends))
            chosen = list(dict.fromkeys(span.ends for span in spans))[:capacity]
            now = [span for span in spans if span.ends in chosen]
            spans = [span for span in spans if span.ends not in chosen]
            cuts = capacity // len(chosen)
            spans += self._follow_changes([span for span in now if not span.failing], cuts)
            spans += self._failures.follow([span for span in now if span.failing], cuts)
            steps += 1
        return self._findings()

    def cases_in_doubt(self) -> list[Case]:
        """Those for which a proof may have hidden a culprit."""
        stopped = [span for span, cause in self._unresolved if cause is not Obstacle.SMALL_STEPS]
        cases = set()
        for span, ends in self._differing:
            culprits = {inner.ends: evidence for inner, evidence in self._culprits if span.holds(inner)}
            if not any(map(span.holds, stopped)) and self._skipping.is_in_doubt(span, ends, list(culprits.values())):
                cases.add(span.target.case)
        return sorted(cases)

    def _limit(self, span: Span) -> float:
        return math.log1p(self._session.thresholds.for_case(span.target.case.label))

    def _follow_changes(self, spans: Sequence[Span], cuts: int) -> list[Span]:
        self._skipping.look_at(span for span in spans if span.established)
        plans = [(span, self._pieces(span, cuts)) for span in spans]
        leads = []
        for (span, pieces), results in zip(plans, self._compare(plans), strict=True):
            if any(result.stop is Stop.OUT_OF_TIME for result in results):
                self._unresolved.append((span, Obstacle.OUT_OF_TIME))
            elif pieces == [span.ends]:
                leads += self._after_ends(span, results[0])
            else:
                parts = self._after_cuts(span, pieces, [self._steered(span, each) for each in results])
                leads += _same_way(span, parts) if self._steer else parts
        return leads

    def _steered(self, span: Span, result: Comparison) -> Comparison:
        """What is left between the estimate and all of the change, or none, is the noise of its few rounds."""
        change = all_or_nothing(result, span.change) if self._steer and result.measured else None
        return result if change is None else replace(result, after=(result.before or 0) * math.exp(change))

    def _pieces(self, span: Span, cuts: int) -> list[Piece]:
        """The last piece isn't measured: it must hold whatever the others don't."""
        points = self._cuts(span, cuts) if span.established else []
        return list(pairwise([span.low, *points])) or [span.ends]

    def _cuts(self, span: Span, count: int) -> list[int]:
        unusable = [position for position in self._unusable[span.target.case] if span.low < position < span.high]
        return self._skipping.cuts(span, count, unusable) or fill_gaps([*span.ends, *unusable], count)

    def _compare(self, plans: Sequence[Plan]) -> list[list[Comparison]]:
        commits = self._commits
        requests: defaultdict[tuple[Commit, Commit], dict[Case, Span]] = defaultdict(dict)
        tentative: dict[Question, int] = {}
        needs_verdict: set[Question] = set()
        steps: dict[Question, float] = {}
        for span, pieces in plans:
            is_obvious = abs(span.change) > OBVIOUS_THRESHOLDS * self._limit(span)
            may_stop_early = span.tentative if pieces == [span.ends] else is_obvious
            for low, high in pieces:
                requests[commits[low], commits[high]][span.target.case] = span
                question = commits[low], commits[high], span.target.case
                if may_stop_early:
                    tentative[question] = ROUNDS_FOR_A_SUSPECT if pieces == [span.ends] else ROUNDS_FOR_A_PIECE
                else:
                    needs_verdict.add(question)
                if self._steer and pieces != [span.ends]:
                    steps[question] = span.change
        ends = {(span.target.case, span.ends) for span, pieces in plans if pieces == [span.ends]}  # always measured
        cut = (Span(span.target, *piece) for span, pieces in plans for piece in pieces)
        results = self._skipping.prove(each for each in cut if (each.target.case, each.ends) not in ends)
        proven = {(result.base, result.head, result.case) for result in results}
        targets = {
            (base, head): [span.target for case, span in own.items() if (base.hash, head.hash, case) not in proven]
            for (base, head), own in requests.items()
        }
        tentative = {question: rounds for question, rounds in tentative.items() if question not in needs_verdict}
        results += self._session.comparer.compare(targets, self._session.options.budget, tentative, steps)
        found = {(result.base, result.head, result.case): result for result in results}
        return [
            [found[commits[low].hash, commits[high].hash, span.target.case] for low, high in pieces]
            for span, pieces in plans
        ]

    def _after_ends(self, span: Span, result: Comparison) -> list[Span]:
        if not result.verdict.differs:
            if not result.found_nothing and result.verdict is not Verdict.SKIPPED:
                self._unresolved.append((span, result))
            fails_at_the_end = result.head_failed and span.high == len(self._commits) - 1
            return [Span(span.target, *span.ends, failing=True)] if fails_at_the_end else []
        if result.adjacent:
            self._culprits.append((span, result))
            log.info("Confirmed at %s: %s, %s", self._commits[span.high].name, result.case.label, result.verdict.kind)
        elif self._cuts(span, 1):
            self._differing.append((span, result))
            return [replace(span, change=change_in(result), established=True, tentative=False)]
        else:
            has_commits_between = span.high - span.low > 1
            obstacle = Obstacle.UNUSABLE_COMMITS if has_commits_between else Obstacle.NOT_ITS_PARENT
            self._unresolved.append((span, obstacle))
        return []

    def _after_cuts(self, span: Span, pieces: Sequence[Piece], results: Sequence[Comparison]) -> list[Span]:
        failed = {commit for result in results for commit in result.unusable}
        if unusable := {high for _, high in pieces if self._commits[high].hash in failed}:
            self._unusable[span.target.case] |= unusable
            return [span]
        if failed:
            self._unresolved.append((span, next(result for result in results if result.unusable)))
            return []
        limit, leads = self._limit(span), []
        for piece, result in zip(pieces, results, strict=True):
            if not result.found_nothing and abs(change_in(result)) > LEAD_SHARE * limit:
                lead = Span(span.target, *piece, change_in(result), established=True)
                leads.append(lead)
                if result.verdict.differs:
                    self._differing.append((lead, result))
        rest = span.change - sum(map(change_in, results))
        # From or to zero every change has the same size, so the pieces don't add up.
        differing = [result for result in results if result.verdict.differs]
        touches_zero = any(min(result.before or 0, result.after or 0) <= 0 for result in differing)
        if abs(rest) > LEAD_SHARE * limit or touches_zero:
            # What is left beside another change is often only the error of the two estimates.
            sure = not leads and abs(rest) > limit
            leads.append(Span(span.target, pieces[-1][1], span.high, rest, established=sure, tentative=not sure))
        return leads

    def _findings(self) -> Bisection:
        self._unresolved += ((span, Obstacle.OUT_OF_TIME) for span in self._failures.cut_short)
        for span, _ in sorted(self._differing, key=lambda pair: pair[0].high - pair[0].low):
            if not any(span.holds(inner) for inner, _ in (*self._culprits, *self._unresolved)):
                self._unresolved.append((span, Obstacle.SMALL_STEPS))
        commits = self._commits
        culprits = sorted(self._culprits, key=lambda pair: (pair[0].high, pair[0].target.case))
        return Bisection(
            tuple(Culprit(commits[span.high], evidence) for span, evidence in culprits),
            tuple(self._left_open(span, cause) for span, cause in self._unresolved),
            tuple(self._failures.found.values()),
        )

    def _left_open(self, span: Span, cause: Obstacle | Comparison) -> Unresolved:
        good, bad = (self._commits[position] for position in span.ends)
        ratio = math.exp(span.change) if span.established and span.target.benchmark.is_timing else None
        return Unresolved(span.target.case, good, bad, span.high - span.low, cause, ratio)


def _same_way(span: Span, parts: Sequence[Span]) -> list[Span]:
    """Beside a part that goes the other way, the one that is left holds all of the change, and more."""
    same = [part for part in parts if part.change * span.change > 0]
    return [replace(same[0], established=True, tentative=False)] if len(same) == 1 < len(parts) else same


def _log_progress(spans: Sequence[Span], seconds_per_step: float) -> None:
    ranges = {span.ends for span in spans}
    commits = {position for low, high in ranges for position in range(low, high)}
    steps = sum(math.ceil(math.log2(high - low)) + 1 for low, high in ranges)
    left = "1 commit" if len(commits) == 1 else f"{len(commits)} commits"
    log.info("%s left to narrow down, about %s", left, format_duration(steps * seconds_per_step))
