"""The real searches and rounds on made-up timings: no process, no git, no file."""

import random
from collections import defaultdict
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import mul
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from mlperf_track.measure import paired
from mlperf_track.measure.comparer import Comparer
from mlperf_track.measure.jobs import Measured, Reached
from mlperf_track.measure.measurer import Measurer
from mlperf_track.measure.process import CaseFailed
from mlperf_track.measure.reach import Reach
from mlperf_track.measure.rounds import RoundFailed
from mlperf_track.measure.session import Options
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Benchmark, Case, Commit, Measurement, State, Testbed
from mlperf_track.model.comparisons import Round
from mlperf_track.model.settings import Config, Settings
from mlperf_track.model.thresholds import Thresholds

TESTBED = Testbed({"machine": "box"}, "env", "3.11")
FAILS = None  # as a level


class Store:
    def __init__(self):
        self.results, self.records = defaultdict(dict), []

    def measurements(self, testbed, commit, benchmarks):
        return self.results[commit]

    def save_results(self, testbed, commit, results):
        self.results[commit.hash] |= {one.case: one for _, one in results}

    def comparisons(self):
        return list(self.records)

    def save_comparisons(self, comparisons):
        self.records += comparisons


class Side(SimpleNamespace):
    suite = SimpleNamespace(runner=None, timeout=lambda benchmark: 60)

    def __getattr__(self, name):
        return lambda *_: None  # there is no process to end


class History:
    """Each keyword is a case, with its true level at each commit. It is its own executor."""

    testbeds = (TESTBED,)

    def __init__(self, seed=0, noise=0.0, run_noise=0.0, capacity=1, **levels):
        self.levels, self.noise, self.run_noise, self.capacity = levels, noise, run_noise, capacity
        self.random = random.Random(seed)
        self.commits = [Commit(str(number), number) for number in range(len(next(iter(levels.values()))))]
        self.targets = [Target(Case(name), Benchmark({"name": name, "type": "time"}), 1) for name in levels]
        self._numbers = {commit.hash: number for number, commit in enumerate(self.commits)}
        self.store = Store()
        self.project = None  # a real one, in place of `store`
        self.suite_digest, self.pins, self.packages = "suite", "pins", {"numpy": "2.0"}
        self.reaching = None  # the positions of the commits that a proof takes to reach the cases
        self.rounds = self.jobs = 0
        self.rounds_left = None  # a budget that no clock decides

    def track_in(self, project):
        """Use a real project's commits and store."""
        self.project, self.commits = project, project.repository.commits()
        self._numbers = {commit.hash: number for number, commit in enumerate(self.commits)}

    def session(self, threshold=None, retry=False, **settings):
        """As a new command opens it."""
        folder = Path("no-such-folder")
        config = Config(None, folder, "toy", None, (), folder, folder, folder, folder, settings=Settings(**settings))
        by_hash = {commit.hash: commit for commit in self.commits}
        repository = SimpleNamespace(parents=lambda commit: [str(int(commit) - 1)], resolve=by_hash.get)
        project = SimpleNamespace(config=config, store=self.store, repository=repository)
        environment = SimpleNamespace(content_key=lambda commit: commit + self.pins)
        project = self.project or project
        thresholds = Thresholds.of(project.config, threshold)
        return SimpleNamespace(
            project=project,
            executor=self,
            local=Side(),
            env_name=TESTBED.env_name,
            options=Options(threshold=threshold, retry=retry),
            thresholds=thresholds,
            reach=Reach(self, measure_all=self.reaching is None),
            measurer=Measurer(project.store, self, retry=retry),
            comparer=Comparer(project, environment, self, self.suite_digest, thresholds, retry=retry),
        )

    def run(self, jobs):
        for job in jobs:
            for target in job.targets:
                if (level := self._level(target, job.commit)) is FAILS:
                    result = Measurement(target.case, State.FAILED, reason="Boom")
                else:
                    result = Measurement(target.case, State.MEASURED, self._noisy(level, self.run_noise))
                yield Measured(TESTBED, job.commit, target, result)

    def reach(self, job):
        for base, head in pairwise(job.commits):
            is_reached = any(self._numbers[base] < position <= self._numbers[head] for position in self.reaching)
            yield Reached(base, head, {target.case: "" for target in job.targets if is_reached})

    def compare(self, jobs):
        history = self

        class Budget:
            def __init__(self, seconds):
                pass

            @property
            def left(self):
                return history.rounds_left is None or history.rounds_left > 0

        for job in jobs:
            self.jobs += 1
            installation = SimpleNamespace(dependencies=self.packages)
            sides = [Side(commit=commit, installation=installation) for commit in (job.base, job.head)]
            with mock.patch.multiple(paired, measure_round=self._round, Budget=Budget):
                results = list(paired.compare(sides, job))
            yield from (replace(each, machine="box", env_name="env") for each in results)

    def _round(self, sides, target, *_):
        levels = [self._level(target, side.commit) for side in sides]
        if FAILS in levels:
            raise RoundFailed([CaseFailed("Boom") if level is FAILS else None for level in levels], [None, None])
        self.rounds += 1
        if self.rounds_left is not None:
            self.rounds_left -= 1
        base, head = (self._noisy(level, self.noise) for level in levels)
        return Round(base, head, head / base, calls=20)

    def _level(self, target, commit):
        return self.levels[target.case.name][self._numbers[commit]]

    def _noisy(self, level, noise):
        return level * self.random.lognormvariate(0, noise)


def with_steps(length, factors):
    """Levels that start at 1, and are multiplied at each position that `factors` names."""
    return list(accumulate((factors.get(position, 1) for position in range(length)), mul))
