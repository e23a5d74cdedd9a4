"""Pairs of commits: reuse what the evidence holds, extend it or measure anew, and keep each comparison."""

import functools
import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mlperf_track.evidence.index import Evidence, Key, that_counts
from mlperf_track.evidence.verdicts import all_or_nothing, at_threshold, can_go_on
from mlperf_track.measure.environments import Environment
from mlperf_track.measure.jobs import CompareJob, Executor
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.suite import Target
from mlperf_track.measure.targets import directed
from mlperf_track.measure.verdicts import from_identical_files, from_unreached
from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.comparisons import Comparison, Inputs, Stop
from mlperf_track.model.thresholds import Thresholds
from mlperf_track.project import Project
from mlperf_track.store.batch import Batch

log = logging.getLogger(__name__)

Requests = Mapping[tuple[Commit, Commit], Sequence[Target]]
Question = tuple[Commit, Commit, Case]
Tentative = Mapping[Question, int]  # see CompareJob
Steps = Mapping[Question, float]


class Comparer:
    def __init__(
        self,
        project: Project,
        environment: Environment,
        executor: Executor,
        suite_digest: str,
        thresholds: Thresholds,
        *,
        retry: bool = False,
    ) -> None:
        self._project = project
        self._environment = environment
        self._executor = executor
        self._suite_digest = suite_digest
        self._thresholds = thresholds
        self._retry = retry
        self._tried: set[Key] = set()  # by this command, which retries nothing twice
        self._parents = functools.cache(lambda commit: project.repository.parents(commit))

    @functools.cached_property
    def evidence(self) -> Evidence:
        return Evidence(self._project.store.comparisons())

    @property
    def testbeds(self) -> set[tuple[str, str]]:
        """The machine and environment of each, as stored records give them."""
        return {(testbed.machine_name, testbed.env_name) for testbed in self._executor.testbeds}

    def known(self, base: Commit, head: Commit, target: Target) -> Comparison | None:
        """The stored comparison that counts, of those whose inputs still match."""
        known = that_counts(self._matching(base, head, target), self._thresholds.for_case(target.case.label))
        if known is None or known.verdict.decides or can_go_on(known):
            return known
        again = self._retry and Key.of(known) not in self._tried
        return None if again or known.stop is Stop.OTHER_THRESHOLD else known

    def compare(
        self, requests: Requests, budget: Budget, tentative: Tentative | None = None, steps: Steps | None = None
    ) -> list[Comparison]:
        """For a search: reuses and extends stored comparisons, and measures no pair with identical files."""
        reused: list[Comparison] = []
        to_keep: list[Comparison] = []
        jobs = []
        for (base, head), targets in requests.items():
            own_tentative = {case: least for (*pair, case), least in (tentative or {}).items() if pair == [base, head]}
            own_steps = {case: step for (*pair, case), step in (steps or {}).items() if pair == [base, head]}
            wanted, earlier = [], {}
            for target in targets:
                known = self.known(base, head, target)
                if known is not None and self._is_enough(known, target.case in own_tentative, own_steps):
                    # A backported release can come between two others.
                    is_current = known.adjacent == self._is_adjacent(known)
                    (reused if is_current else to_keep).append(known)
                    continue
                wanted.append(target)
                if known is not None and can_go_on(known):
                    earlier[target.case] = known
            if not wanted:
                continue
            job = replace(
                self._job(base, head, wanted, budget), earlier=earlier, tentative=own_tentative, steps=own_steps
            )
            if self._identical(base, head):
                to_keep += (self._without_measuring(from_identical_files(job, target)) for target in job.targets)
            else:
                _announce(base, head, job)
                jobs.append(job)
        return reused + self._keep(to_keep) + self._keep(self._executor.compare(jobs))

    def compare_afresh(
        self, base: Commit, head: Commit, targets: Sequence[Target], budget: Budget, *, keep: bool = True
    ) -> list[Comparison]:
        """For `compare`: measures every case. Only one whose newest comparison was cut short goes on from there."""
        if not targets:
            return []
        earlier = {}
        for target in targets:
            for stored in self._matching(base, head, target)[-1:]:
                newest = at_threshold(stored, self._thresholds.for_case(target.case.label))
                if newest.stop is Stop.OUT_OF_TIME and can_go_on(newest):
                    earlier[target.case] = newest
        job = replace(self._job(base, head, targets, budget), earlier=earlier)
        _announce(base, head, job)
        results = self._executor.compare([job])
        return self._keep(results) if keep else list(results)

    def unreached(self, base: Commit, head: Commit, targets: Sequence[Target]) -> list[Comparison]:
        """For cases that the change is proven not to reach. These are no evidence, so they are not kept."""
        job = self._job(base, head, targets, Budget())
        return [self._without_measuring(from_unreached(job, target)) for target in job.targets]

    def _is_enough(self, known: Comparison, is_tentative: bool, steps: Mapping[Case, float]) -> bool:
        if all_or_nothing(known, steps.get(known.case, 0)) is not None:
            return True
        if known.stop is Stop.OUTWEIGHED or (known.stop is Stop.NO_SIGN and is_tentative):
            return not self._retry or Key.of(known) in self._tried
        return not can_go_on(known)

    def _matching(self, base: Commit, head: Commit, target: Target) -> list[Comparison]:
        """Those measured with today's unit, direction and files. Older records don't name their files, and pass."""
        benchmark = directed(self._project.config, target).benchmark
        key = Key(target.case, benchmark.version, base.hash, head.hash)
        return [
            each
            for each in self.evidence.comparisons(key, self.testbeds)
            if (each.unit, each.direction) == (benchmark.unit, benchmark.direction)
            and (each.inputs is None or each.inputs == self._inputs(base.hash, head.hash))
            and (each.stop is not Stop.IDENTICAL_FILES or self._identical(base, head))
        ]

    def _job(self, base: Commit, head: Commit, targets: Sequence[Target], budget: Budget) -> CompareJob:
        own = tuple(directed(self._project.config, target) for target in targets)
        return CompareJob(base.hash, head.hash, own, self._thresholds, budget.left)

    def _inputs(self, base: str, head: str) -> Inputs:
        return Inputs(self._suite_digest, self._environment.content_key(base), self._environment.content_key(head))

    def _identical(self, base: Commit, head: Commit) -> bool:
        return self._environment.content_key(base.hash) == self._environment.content_key(head.hash)

    def _is_adjacent(self, comparison: Comparison) -> bool:
        return bool(self._parents(comparison.head)[:1] == [comparison.base])

    def _without_measuring(self, comparison: Comparison) -> Comparison:
        testbed = self._executor.testbeds[0]
        return replace(comparison, machine=testbed.machine_name, env_name=testbed.env_name)

    def _keep(self, comparisons: Iterable[Comparison]) -> list[Comparison]:
        evidence, kept = self.evidence, []
        with Batch(self._project.store.save_comparisons) as batch:
            for comparison in comparisons:
                if comparison.rounds or comparison.stop is not Stop.OUT_OF_TIME:
                    comparison = replace(
                        comparison,
                        adjacent=self._is_adjacent(comparison),
                        inputs=self._inputs(comparison.base, comparison.head),
                        measured_at=int(time.time()),
                    )
                    batch.add(comparison)
                    evidence.add(comparison)
                    self._tried.add(Key.of(comparison))
                kept.append(comparison)
        return kept


def _announce(base: Commit, head: Commit, job: CompareJob) -> None:
    if job.seconds:
        what = job.targets[0].case.label if len(job.targets) == 1 else f"{len(job.targets)} cases"
        resumed = f" ({len(job.earlier)} from stored rounds)" if job.earlier else ""
        log.info("Comparing %s with %s: %s%s", head.name, base.name, what, resumed)
