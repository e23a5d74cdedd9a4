"""Values at single commits: measure only those that the store lacks, and keep each as it comes."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from mlperf_track.measure.jobs import Executor, Measured, RunJob
from mlperf_track.measure.progress import Budget, Progress
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Benchmark, Case, Commit, Measurement, State
from mlperf_track.store.batch import Batch
from mlperf_track.store.results import ResultStore

log = logging.getLogger(__name__)


class Measurer:
    def __init__(self, store: ResultStore, executor: Executor, *, retry: bool = False) -> None:
        self._store = store
        self._executor = executor
        self._retry = retry
        self._tried: set[tuple[str, Case]] = set()  # by this command, which tries nothing twice

    def stored(self, commit: Commit, targets: Sequence[Target]) -> dict[Case, Measurement]:
        benchmarks = list({target.benchmark.name: target.benchmark for target in targets}.values())
        found: dict[Case, Measurement] = {}
        for testbed in self._executor.testbeds:
            found |= self._store.measurements(testbed, commit.hash, benchmarks)
        return {target.case: found[target.case] for target in targets if target.case in found}

    def missing(self, commit: Commit, targets: Sequence[Target]) -> list[Target]:
        stored = self.stored(commit, targets)
        done = {case for case, result in stored.items() if result.state is State.MEASURED or not self._retry}
        return [each for each in targets if each.case not in done and (commit.hash, each.case) not in self._tried]

    def measure(self, wanted: Mapping[Commit, Sequence[Target]], budget: Budget, *, again: bool = False) -> int:
        """In the order given, until the budget is spent. `again` takes stored ones too. Returns the number measured."""
        missing = {
            commit.hash: tuple(targets if again else self.missing(commit, targets))
            for commit, targets in wanted.items()
        }
        jobs = [RunJob(commit, targets, budget.left) for commit, targets in missing.items() if targets]
        commits = {commit.hash: commit for commit in wanted}
        progress = Progress({commits[job.commit]: len(job.targets) for job in jobs})
        reported: set[tuple[str, str]] = set()
        with Batch[Measured](lambda results: self._save(results, commits)) as batch:
            for event in self._executor.run(jobs):
                if not isinstance(event, Measured):
                    batch.flush()
                    self._store.save_facts(event)
                    continue
                commit, result = commits[event.commit], event.measurement
                batch.add(event)
                self._tried.add((commit.hash, result.case))
                summary = result.reason.partition("\n")[0]
                if result.state is State.FAILED and (commit.hash, summary) not in reported:
                    reported.add((commit.hash, summary))
                    log.warning("%s failed at %s: %s", result.case.label, commit.name, summary)
                progress.advance(commit)
        return progress.done

    def _save(self, results: Sequence[Measured], commits: Mapping[str, Commit]) -> None:
        by_file = defaultdict(list)
        for result in results:
            by_file[result.commit, result.testbed.machine_name].append(result)
        for (commit, _), own in by_file.items():
            pairs: list[tuple[Benchmark, Measurement]] = [(each.target.benchmark, each.measurement) for each in own]
            self._store.save_results(own[0].testbed, commits[commit], pairs)
