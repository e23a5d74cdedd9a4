"""Do a ReachJob on this machine."""

import functools
import logging
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mlperf_track.measure.environments import Environment
from mlperf_track.measure.jobs import Reached, ReachJob
from mlperf_track.measure.progress import Budget, Ticker
from mlperf_track.measure.suite import SuiteOptions, Target
from mlperf_track.measure.traces import Install, Traces
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.units import is_memory
from mlperf_track.reach import import_changes, proof
from mlperf_track.reach.contents import Contents
from mlperf_track.reach.difference import Difference, Parser
from mlperf_track.reach.proof import Record

log = logging.getLogger(__name__)

Records = dict[Case, list[Record]]


class Prover:
    def __init__(self, environment: Environment, suite: SuiteOptions) -> None:
        self._environment = environment
        self._suite = suite
        self._traces = Traces(environment, suite)
        self._parser = Parser(_grammar(environment.testbed.python))

    def reach(self, job: ReachJob, budget: Budget) -> Iterator[Reached]:
        """A record lasts until a commit reaches its case. The next pair then traces the case anew."""
        contents = functools.lru_cache(2)(lambda commit: self._environment.contents(commit, may_build=not job.guess))
        records: Records = {}
        targets = [target for target in job.targets if self._suite.runner.can_be_traced]
        if job.guess and targets and (newest := contents(job.commits[-1])):
            records = self._records(job.commits[-1], newest, targets, budget)
        ticker = Ticker()
        for done, (base, head) in enumerate(pairwise(job.commits)):
            if not budget.left:
                return
            if ticker.is_due():
                log.info("  looked at what %d of %d commits can reach", done, len(job.commits) - 1)
            before, after = (contents(commit) if targets else None for commit in (base, head))
            difference = Difference(before, after, self._parser) if before and after else None
            if why := difference.why_all_are_reached if difference else "what the commits install isn't traced":
                records = records if job.guess else {}
                yield Reached(base, head, {target.case: why for target in job.targets})
            elif difference and job.guess:
                yield Reached(base, head, _guess(difference, targets, records))
            elif difference:
                untraced = [target for target in targets if target.case not in records]
                records |= self._records(base, difference.base, untraced, budget)
                reached = self._prove(base, head, difference, targets, records)
                records = {case: own for case, own in records.items() if case not in reached.cases}
                yield reached

    def _records(self, commit: str, contents: Contents, targets: Sequence[Target], budget: Budget) -> Records:
        traces = self._traces.of_cases(contents, self._install(commit), targets, budget) if targets else {}
        return {
            target.case: [Record(trace, contents, trace.blind_spot or _blind_spot(target)) for trace in own]
            for target in targets
            if (own := traces.get(target.case))
        }

    def _prove(
        self, base: str, head: str, difference: Difference, targets: Sequence[Target], records: Records
    ) -> Reached:
        reasons = _by_files(difference, targets, records)
        open_records = [
            (case, record)
            for case, own in records.items()
            for record in own
            if case not in reasons and proof.needs_imports(record, difference)
        ]
        if wanted := {record.trace.imports for _, record in open_records}:
            before = self._traces.of_imports(difference.base, self._install(base), wanted)
            after = self._traces.of_imports(difference.head, self._install(head, beside=base), wanted)
            changes = {each: import_changes.compared(difference, before.get(each), after.get(each)) for each in wanted}
            for case, record in open_records:
                if why := proof.by_imports(record, changes[record.trace.imports]):
                    reasons[case] = why
        return Reached(base, head, reasons, only_bodies=not wanted)

    def _install(self, commit: str, beside: str | None = None) -> Install:
        """In the slot that holds the commit, or else not in the one that holds `beside`."""
        environment = self._environment

        def slot() -> int:
            own = environment.prefer_slot(commit)
            return int(beside is not None and environment.prefer_slot(beside) == 0) if own is None else own

        return lambda: environment.install(commit, slot())


def _by_files(difference: Difference, targets: Sequence[Target], records: Records) -> dict[Case, str]:
    reasons = {target.case: "it has no trace" for target in targets if target.case not in records}
    for case, own in records.items():
        if why := next(filter(None, (proof.by_files(record, difference) for record in own)), ""):
            reasons[case] = why
    return reasons


def _guess(difference: Difference, targets: Sequence[Target], records: Records) -> dict[Case, str]:
    reasons = _by_files(difference, targets, records)
    guessed = functools.cache(lambda imported: import_changes.guessed(difference, imported))
    for case, own in records.items():
        for record in own if case not in reasons else ():
            if why := proof.by_imports(record, guessed(record.trace.imported)):
                reasons[case] = why
    return reasons


def _blind_spot(target: Target) -> str:
    return "memory depends on all that is imported" if is_memory(target.benchmark.unit) else ""


def _grammar(python: str) -> tuple[int, int]:
    """The measured Python's, as far as ours knows it."""
    minor = python.partition(".")[2].partition(".")[0].rstrip("t")
    return min((3, int(minor)), sys.version_info[:2]) if minor.isdigit() else sys.version_info[:2]
