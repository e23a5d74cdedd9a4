"""Do jobs on this machine, one at a time."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from mlperf_track.measure import paired, sampling, system
from mlperf_track.measure.environments import Environment
from mlperf_track.measure.jobs import CompareJob, Measured, Reached, ReachJob, RunJob
from mlperf_track.measure.process import CaseFailed, CaseSkipped
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.prover import Prover
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import SuiteOptions
from mlperf_track.measure.verdicts import from_errors, unmeasured
from mlperf_track.model.benchmarks import Listing, Measurement, RunFacts, State, Testbed
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.errors import BuildError


class LocalExecutor:
    """The local `Executor`."""

    capacity = 1

    def __init__(self, environment: Environment, suite: SuiteOptions) -> None:
        self.environment = environment
        self.suite = suite

    @property
    def testbeds(self) -> Sequence[Testbed]:
        return [self.environment.testbed]

    @contextlib.contextmanager
    def side(self, commit: str, slot: int | None = None) -> Iterator[Side]:
        slot = self.environment.prefer_slot(commit) or 0 if slot is None else slot
        with self.environment.install(commit, slot) as installation, Side(installation, self.suite) as side:
            yield side

    def slots(self, base: str, head: str) -> tuple[int, int]:
        """A slot for each, leaving a commit where it already is."""
        crossed = self.environment.prefer_slot(base) == 1 or self.environment.prefer_slot(head) == 0
        return (1, 0) if crossed else (0, 1)

    def discover(self, commit: str) -> Listing:
        with self.side(commit) as side:
            try:
                return side.discover()
            except (CaseFailed, CaseSkipped) as error:
                summary, _, detail = str(error).partition("\n")
                raise BuildError(f"the benchmarks don't import: {summary}", detail) from None

    def run(self, jobs: Sequence[RunJob]) -> Iterator[Measured | RunFacts]:
        for job, budget in [(job, Budget(job.seconds)) for job in jobs]:
            if not budget.left:
                continue
            try:
                yield from self._run(job, budget)
            except BuildError as error:
                reason = f"build failed: {error}\n{error.log}".strip()
                for target in job.targets:
                    failure = Measurement(target.case, State.FAILED, reason=reason)
                    yield Measured(self.environment.testbed, job.commit, target, failure)

    def compare(self, jobs: Sequence[CompareJob]) -> Iterator[Comparison]:
        testbed = self.environment.testbed
        for job, budget in [(job, Budget(job.seconds)) for job in jobs]:
            for comparison in self._compare(job, budget):
                yield replace(comparison, machine=testbed.machine_name, env_name=testbed.env_name)

    def reach(self, job: ReachJob) -> Iterator[Reached]:
        return self._prover.reach(job, Budget(job.seconds))

    @cached_property
    def _prover(self) -> Prover:
        return Prover(self.environment, self.suite)

    def _run(self, job: RunJob, budget: Budget) -> Iterator[Measured | RunFacts]:
        testbed = self.environment.testbed
        with self.side(job.commit) as side:
            calibrations = [system.calibrate()]
            for target, measurement in sampling.measure_all(side, job.targets, budget, once=job.once):
                yield Measured(testbed, job.commit, target, measurement)
            side.end_process()
            calibrations.append(system.calibrate())
            yield RunFacts(
                job.commit,
                testbed.machine_name,
                testbed.env_name,
                measured_at=int(time.time()),
                dependencies=dict(side.installation.dependencies),
                system=system.describe(side, testbed),
                imported_from=side.imported_from,
                calibration=sum(calibrations) / len(calibrations),
            )

    def _compare(self, job: CompareJob, budget: Budget) -> Iterator[Comparison]:
        if not budget.left:
            yield from (unmeasured(job, target) for target in job.targets)
            return
        with contextlib.ExitStack() as stack:
            sides: dict[int, Side] = {}
            errors: list[Exception | None] = [None, None]
            commits = (job.base, job.head)
            # Slot 0 is always locked first, so that two trackers can't wait for each other.
            for slot, index in sorted(zip(self.slots(*commits), (0, 1), strict=True)):
                other = self.environment.preparing(commits[1 - index], 1) if slot == 0 else contextlib.nullcontext()
                try:
                    with other:
                        sides[index] = stack.enter_context(self.side(commits[index], slot))
                except BuildError as error:
                    errors[index] = CaseFailed(f"build failed: {error}")
            if any(errors):
                yield from (from_errors(job, target, errors) for target in job.targets)
            else:
                yield from paired.compare((sides[0], sides[1]), replace(job, seconds=budget.left))
