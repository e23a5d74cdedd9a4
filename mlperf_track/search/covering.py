"""Cover every commit of a walk: a value at each that can reach a case, and a proof for the others."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.comparisons import Unreached

log = logging.getLogger(__name__)

MOST_COMMITS = 1000  # in a range that is covered. A longer one is sampled
MOST_REACHING = 0.25  # of the commits. Beyond that, and beyond the samples asked for, sampling is cheaper
PROVING_SHARE = 0.5  # of a budget


class Cover:
    """`targets` are the cases that it covers. The others are left to samples."""

    def __init__(self, session: Session, commits: Sequence[Commit]) -> None:
        self._session = session
        self._commits = commits
        self._inputs = digest(session.local.suite.runner.digest(), session.local.suite.size)
        self.targets: list[Target] = []
        self._unreached: defaultdict[int, set[Case]] = defaultdict(set)  # by position
        self._reached: defaultdict[int, set[Case]] = defaultdict(set)

    def choose(self, targets: Sequence[Target], samples: int, budget: Budget) -> None:
        targets = [target for target in targets if self._session.reach.may_skip(target.case)]
        if not targets or not samples or len(self._commits) > MOST_COMMITS:
            return
        self._load(targets)
        unreached: Counter[Case] = Counter()
        unknown = self._unknown(targets)
        for position, reached in self._ask(unknown, budget, guess=True):
            unreached.update(target.case for target in unknown[position] if target.case not in reached)
        reaching = Counter(target.case for own in unknown.values() for target in own) - unreached
        gaining = unreached.keys() | {case for cases in self._unreached.values() for case in cases}
        most = max(samples, MOST_REACHING * len(self._commits))
        self.targets = [target for target in targets if target.case in gaining and reaching[target.case] <= most]

    def work(self, budget: Budget) -> None:
        log.info("Step 1 of 4: measuring the commits that can reach each case in %s", self._session.env_name)
        measurer = self._session.measurer
        measurer.measure(dict.fromkeys([self._commits[-1], self._commits[0]], self.targets), budget)
        self._prove(self._unknown(self.targets), budget.share(PROVING_SHARE))
        measurer.measure(self._wanted(), budget)

    @property
    def is_finished(self) -> bool:
        wanted = self._wanted().items()
        return not self._unknown(self.targets) and not any(self._session.measurer.missing(*each) for each in wanted)

    def unreached_at(self, position: int) -> set[Case]:
        return self._unreached[position]

    def _wanted(self) -> dict[Commit, list[Target]]:
        """Newest first. What is stored is among it, for --retry."""
        wanted = {}
        for position, commit in reversed(list(enumerate(self._commits))) if self.targets else ():
            cases = self._reached[position] | self._session.measurer.stored(commit, self.targets).keys()
            is_end = position in (0, len(self._commits) - 1)
            wanted[commit] = [target for target in self.targets if is_end or target.case in cases]
        return wanted

    def _unknown(self, targets: Sequence[Target]) -> dict[int, list[Target]]:
        unknown = {}
        for position, commit in enumerate(self._commits[1:] if targets else (), 1):
            stored = self._session.measurer.stored(commit, targets)
            known = self._unreached[position] | self._reached[position] | stored.keys()
            if own := [target for target in targets if target.case not in known]:
                unknown[position] = own
        return unknown

    def _ask(self, unknown: dict[int, list[Target]], budget: Budget, guess: bool) -> Iterator[tuple[int, set[Case]]]:
        """The cases that each of these commits reaches. A proof takes commits in a row, to keep its traces."""
        for positions in [range(min(unknown), max(unknown) + 1)] if guess and unknown else _rows(unknown):
            targets = {target.case: target for position in positions for target in unknown.get(position, ())}
            commits = self._commits[positions[0] - 1 : positions[-1] + 1]
            results = self._session.reach.along(commits, list(targets.values()), budget, guess=guess)
            yield from ((at, set(each.cases)) for at, each in enumerate(results, positions[0]) if at in unknown)

    def _prove(self, unknown: dict[int, list[Target]], budget: Budget) -> None:
        proven: defaultdict[Case, list[int]] = defaultdict(list)
        try:
            for position, reached in self._ask(unknown, budget, guess=False):
                cases = {target.case for target in unknown[position]}
                self._reached[position] |= cases & reached
                self._unreached[position] |= cases - reached
                for case in cases - reached:
                    proven[case].append(position)
        finally:
            self._save(proven)

    def _save(self, proven: dict[Case, list[int]]) -> None:
        stretches = defaultdict(list)
        for target in self.targets:
            for positions in _rows(proven.get(target.case, ())):
                base, head = self._commits[positions[0] - 1], self._commits[positions[-1]]
                stretches[base.hash, head.hash].append((target.case, target.benchmark.version))
        testbed = self._session.executor.testbeds[0]
        where = testbed.machine_name, testbed.env_name, self._inputs
        if records := [Unreached(*ends, tuple(cases), *where) for ends, cases in stretches.items()]:
            self._session.project.store.save_unreached(records)

    def _load(self, targets: Sequence[Target]) -> None:
        positions = {commit.hash: position for position, commit in enumerate(self._commits)}
        versions = {(target.case, target.benchmark.version) for target in targets}
        testbeds = self._session.comparer.testbeds
        for each in self._session.project.store.unreached():
            is_ours = (each.machine, each.env_name) in testbeds and each.inputs == self._inputs
            if is_ours and each.base in positions and each.head in positions:
                cases = {case for case, _ in versions.intersection(each.cases)}
                for position in range(positions[each.base] + 1, positions[each.head] + 1):
                    self._unreached[position] |= cases


def _rows(positions: Iterable[int]) -> Iterator[Sequence[int]]:
    """Ascending positions, split at each gap."""
    for _, row in groupby(enumerate(positions), lambda pair: pair[1] - pair[0]):
        yield [position for _, position in row]
