"""The first rung: does the script run at both ends, and which of its statements changed?"""

import logging
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mlperf_track.blame.workspace import Row, Workspace
from mlperf_track.measure.process import CaseFailed, CaseTimedOut
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.blame import Statement
from mlperf_track.model.comparisons import Comparison, Stop, Verdict
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.model.failure_text import FailureText
from mlperf_track.search.spans import change_in
from mlperf_track.stats.paired import LOOKS

log = logging.getLogger(__name__)

FIRST_THRESHOLD = 0.5
MATTERS = 0.05  # of the largest slowdown: a statement whose change is smaller is not worth more rounds
_SCRIPTS_OWN_FAULT = re.compile(r"\b(NameError|FileNotFoundError)\b|waits for input")
Compared = list[tuple[Target, Comparison]]


@dataclass(frozen=True)
class Failure:
    commit: Commit
    reason: str  # one line
    timed_out: bool = False

    @property
    def is_the_scripts(self) -> bool:
        """No other set of packages would mend it."""
        return self.timed_out or _SCRIPTS_OWN_FAULT.search(self.reason) is not None


def describe(failures: Sequence[Failure]) -> str:
    if len(failures) == 2 and failures[0].reason == failures[1].reason:
        return failures[0].reason
    return "; ".join(f"at {failure.commit.name}, {failure.reason}" for failure in failures)


def statement_of(target: Target) -> Statement:
    entry = target.benchmark.entry
    return Statement(target.case.label, entry["line"], entry["code"], entry["is_import"])


def failures_at_ends(workspace: Workspace, row: Row, imports: Collection[str] | None = None) -> list[Failure]:
    """With the script's `imports`, raises TrackError if neither they nor any other lead to the package."""
    known = [row.session.comparer.known(row.good, row.bad, target) for target in workspace.targets]
    if any(known) and not any(each and each.verdict is Verdict.FAILED for each in known):
        return []
    tried = [
        _try(workspace, row.session, commit, slot, imports or ()) for slot, commit in enumerate((row.good, row.bad))
    ]
    failures = [failure for failure, _ in tried if failure]
    if imports is not None and not failures and not any(uses_package for _, uses_package in tried):
        package = row.session.project.name
        raise TrackError(f"{workspace.request.script} never imports {package}, itself or through another package")
    # One side that takes too long is what the user came about.
    return failures if len(failures) == 2 else [failure for failure in failures if not failure.timed_out]


def _try(
    workspace: Workspace, session: Session, commit: Commit, slot: int, imports: Collection[str]
) -> tuple[Failure | None, bool]:
    """Run the script once. Also says whether it may have used the package."""
    try:
        with session.local.side(commit.hash, slot) as side:
            results = workspace.runner.make_pass(side, workspace.targets).results
            modules = side.installation.expected.keys()
            uses_package = not modules or bool(side.imported_from) or not modules.isdisjoint(imports)
    except BuildError as error:
        return Failure(commit, f"it doesn't install: {error}"), False
    in_order = sorted(workspace.targets, key=lambda target: statement_of(target).line)
    for target in in_order:
        if isinstance(failed := results[target.case], CaseFailed):
            log.debug("%s", failed)
            summary = FailureText.parse(str(failed)).summary
            reason = summary if summary.startswith("line ") else f"line {statement_of(target).line} failed: {summary}"
            return Failure(commit, reason, isinstance(failed, CaseTimedOut)), uses_package
    return None, uses_package


def compare_ends(row: Row, targets: Sequence[Target]) -> Compared:
    """First at a threshold that few rounds settle. More rounds go only to the statements that could matter."""
    session = row.session
    if session.options.threshold is not None:
        return _compare(session, row, targets)
    first = _compare(session.at_thresholds({target.case.label: FIRST_THRESHOLD for target in targets}), row, targets)
    unclear = [target for target, result in first if _could_matter(result, first, session)]
    second = {result.case: result for _, result in _compare(session, row, unclear)}
    return [(target, second.get(target.case, result)) for target, result in first]


def worth_following(compared: Compared, is_marked: bool) -> Compared:
    """`is_marked`: the script chose its statements with `%time` or `%timeit`."""
    changed = [(target, result) for target, result in compared if result.verdict.differs]
    return [
        (target, result)
        for target, result in changed
        if is_marked or result.is_import or _size(result) >= MATTERS * _largest_slowdown(compared, result.unit)
    ]


def lines_then_imports(changed: Compared) -> list[Compared]:
    """To be followed one after the other, so that the answer doesn't wait for an import."""
    parts = ([each for each in changed if each[1].is_import is is_import] for is_import in (False, True))
    return list(filter(None, parts))


def is_slower(result: Comparison) -> bool:
    """A slower import is never the answer for another line."""
    return result.verdict is Verdict.SLOWER and not result.is_import


def _compare(session: Session, row: Row, targets: Sequence[Target]) -> Compared:
    tentative = {(row.good, row.bad, target.case): LOOKS[0] for target in targets}
    results = session.comparer.compare({(row.good, row.bad): targets}, session.options.budget, tentative)
    by_case = {result.case: result for result in results}
    return [(target, by_case[target.case]) for target in targets]


def _could_matter(result: Comparison, compared: Compared, session: Session) -> bool:
    if result.verdict.differs or result.stop is Stop.TOO_SHORT:
        return False
    largest = _largest_slowdown(compared, result.unit)
    shows_a_sign = abs(change_in(result)) > math.log1p(session.thresholds.for_case(result.case.label))
    return not largest or (shows_a_sign and not result.is_import and _size(result) >= MATTERS * largest)


def _largest_slowdown(compared: Compared, unit: str) -> float:
    return max((_size(result) for _, result in compared if is_slower(result) and result.unit == unit), default=0.0)


def _size(result: Comparison) -> float:
    return abs((result.after or 0) - (result.before or 0))
