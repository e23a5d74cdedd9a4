"""List the suite's benchmarks, without building anything when the answer is known."""

import json
import logging
import os
from collections.abc import Iterable

from mlperf_track.measure.environments import Environment
from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.jobs import Executor
from mlperf_track.measure.suite import SuiteOptions
from mlperf_track.model.benchmarks import Benchmark, Commit, Listing
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.model.failure_text import FailureText
from mlperf_track.model.sizes import SIZE_VARIABLE
from mlperf_track.store.files import write_atomic

log = logging.getLogger(__name__)


class Discovery:
    def __init__(self, executor: Executor, environment: Environment, suite: SuiteOptions) -> None:
        self._executor = executor
        self._environment = environment
        self._project = environment.project
        variables = {name: value for name, value in os.environ.items() if name.startswith(("MLPERF_TRACK_", "ASV_"))}
        self._suite_key = digest(suite.runner.digest(), {**variables, SIZE_VARIABLE: suite.size})
        self._warned: set[str] = set()

    def at(self, commit: Commit) -> list[Benchmark]:
        """Raises BuildError."""
        return self._listing(commit).benchmarks

    def is_whole_at(self, commit: Commit) -> bool:
        """Whether every module of the suite imports there. Raises BuildError."""
        return not self._listing(commit).broken

    def at_first_working(self, commits: Iterable[Commit]) -> list[Benchmark]:
        """A module that doesn't import there is listed as at another commit, so that its cases fail by name."""
        failures: dict[Commit, str] = {}
        others = iter(commits)
        for commit in others:
            if commit in failures:
                continue
            try:
                listing = self._listing(commit)
            except BuildError as error:
                log.debug("%s", error.log)
                failures[commit] = f"{commit.name}: {error}"
                continue
            return listing.benchmarks + (self._of_broken(listing, commit, others) if listing.broken else [])
        more = f" ({len(failures) - 1} more commits failed too)" if len(failures) > 1 else ""
        raise TrackError(
            f"cannot list the benchmarks at {next(iter(failures.values()))}{more}. --verbose shows the log"
        )

    def store(self, benchmarks: list[Benchmark], *, is_whole_suite: bool) -> None:
        """Only a whole asv suite, as it is at the tip, says that the benchmarks it lacks were removed."""
        replace = is_whole_suite and not self._warned and self._project.config.settings.runner == "asv"
        self._project.store.save_benchmarks(benchmarks, replace_suite=replace)

    def _of_broken(self, listing: Listing, commit: Commit, others: Iterable[Commit]) -> list[Benchmark]:
        for module in sorted(listing.broken.keys() - self._warned):
            log.warning("%s doesn't import at %s: %s", module, commit.name, _summary(listing.broken[module]))
            log.debug("%s", listing.broken[module])
        self._warned |= listing.broken.keys()
        repository = self._project.repository
        parents = map(repository.resolve, repository.parents(commit.hash)[:1])
        other = next((each for each in others if each != commit), None) or next(parents, None)
        try:
            elsewhere = self.at(other) if other and self._environment.can_install else []
        except BuildError:
            elsewhere = []
        known = {benchmark.name for benchmark in listing.benchmarks}
        return [each for each in elsewhere if each.entry.get("module") in listing.broken and each.name not in known]

    def _listing(self, commit: Commit) -> Listing:
        listing = self._cached(commit) if self._environment.can_install else self._executor.discover(commit.hash)
        if listing.broken and not listing.benchmarks:
            reason = next(iter(listing.broken.values()))
            raise BuildError(f"the benchmarks don't import: {_summary(reason)}", reason)
        runner, options = self._project.config.settings.runner, self._project.suite_args
        # For the commands that the site suggests: nothing else may say where a case came from.
        origin = {} if runner == "asv" else {"runner": runner, "options": options}
        return Listing([Benchmark({**each.entry, **origin}) for each in listing.benchmarks], listing.broken)

    def _cached(self, commit: Commit) -> Listing:
        key = digest(self._suite_key, self._environment.testbed.env_name, self._environment.content_key(commit.hash))
        path = self._project.cache / "discovery" / f"{key}.json"
        if path.is_file():
            return Listing.of(json.loads(path.read_bytes()))
        log.info("Discovering benchmarks at %s", commit.name)
        listing = self._executor.discover(commit.hash)
        if listing.benchmarks:  # else the cause may lie outside the suite, and be mended by the next run
            entries = [benchmark.entry for benchmark in listing.benchmarks]
            write_atomic(path, json.dumps({"benchmarks": entries, "broken": listing.broken}))
        return listing


def _summary(reason: str) -> str:
    return FailureText.parse(reason).summary
