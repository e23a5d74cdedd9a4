"""Which cases a change can reach, as one command asks it. With --measure-all, every one."""

import logging
from collections.abc import Iterator, Sequence

from mlperf_track.measure.jobs import Executor, Reached, ReachJob
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Case, Commit

log = logging.getLogger(__name__)


class Reach:
    def __init__(self, executor: Executor, *, measure_all: bool) -> None:
        self._executor = executor
        self._measure_all = measure_all
        self._distrusted: set[Case] = set()

    def may_skip(self, case: Case) -> bool:
        return not self._measure_all and case not in self._distrusted

    def distrust(self, case: Case) -> None:
        """A measurement has contradicted a proof."""
        self._distrusted.add(case)

    def between(self, base: Commit, head: Commit, targets: Sequence[Target], budget: Budget) -> Reached:
        nothing_proven = Reached(base.hash, head.hash, {target.case: "" for target in targets})
        return next(iter(list(self.along([base, head], targets, budget))), nothing_proven)

    def along(
        self, commits: Sequence[Commit], targets: Sequence[Target], budget: Budget, *, guess: bool = False
    ) -> Iterator[Reached]:
        """For each commit and the one before it, until the budget is spent."""
        own = tuple(target for target in targets if self.may_skip(target.case))
        others = {target.case: "" for target in targets if not self.may_skip(target.case)}
        if not own:
            return
        job = ReachJob(tuple(commit.hash for commit in commits), own, budget.left, guess)
        for reached in self._executor.reach(job):
            for case, why in () if guess else reached.cases.items():
                log.debug("%s may reach %s: %s", reached.head[:8], case.label, why)
            yield Reached(reached.base, reached.head, {**reached.cases, **others}, reached.only_bodies)
