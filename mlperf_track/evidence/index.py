"""The one index of comparisons and explanations."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from mlperf_track.evidence.verdicts import at_threshold
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.explanations import Explanation
from mlperf_track.model.thresholds import Thresholds

Testbeds = Collection[tuple[str, str]]  # the (machine, env_name) pairs whose measurements stand for one another


class Key(NamedTuple):
    """What a comparison is about, but for its testbed."""

    case: Case
    version: str | None
    base: str
    head: str

    @classmethod
    def of(cls, comparison: Comparison) -> "Key":
        return cls(comparison.case, comparison.version, comparison.base, comparison.head)


class Evidence:
    """Erases nothing. Records come oldest first."""

    def __init__(self, comparisons: Iterable[Comparison] = (), explanations: Iterable[Explanation] = ()) -> None:
        self._comparisons: defaultdict[Case, dict[Key, list[Comparison]]] = defaultdict(dict)
        self._explanations: defaultdict[Key, list[Explanation]] = defaultdict(list)
        for comparison in comparisons:
            self.add(comparison)
        for each in explanations:
            version = each.evidence.version if each.evidence else None
            self._explanations[Key(each.case, version, each.base, each.head)].append(each)

    def add(self, comparison: Comparison) -> None:
        if comparison.paired:
            self._comparisons[comparison.case].setdefault(Key.of(comparison), []).append(comparison)

    def keys(self, case: Case) -> list[Key]:
        return list(self._comparisons.get(case, ()))

    def comparisons(self, key: Key, testbeds: Testbeds) -> list[Comparison]:
        """Oldest first."""
        stored = self._comparisons.get(key.case, {}).get(key, ())
        return [each for each in stored if each.testbed in testbeds]

    def verdict(self, key: Key, testbeds: Testbeds, threshold: float) -> Comparison | None:
        return that_counts(self.comparisons(key, testbeds), threshold)

    def verdicts(self, case: Case, testbeds: Testbeds, threshold: float) -> list[Comparison]:
        """One for each version and pair of commits."""
        return [found for key in self.keys(case) if (found := self.verdict(key, testbeds, threshold))]

    def all_verdicts(self, thresholds: Thresholds) -> list[Comparison]:
        """One for each key and testbed, oldest first."""
        found: list[Comparison] = []
        for case, by_key in self._comparisons.items():
            threshold = thresholds.for_case(case.label)
            for testbed in sorted({each.testbed for stored in by_key.values() for each in stored}):
                found += self.verdicts(case, [testbed], threshold)
        return sorted(found, key=lambda comparison: comparison.measured_at)

    def explanation(self, key: Key, testbeds: Testbeds) -> Explanation | None:
        """The newest. One that names no version or testbed fits any."""
        stored = [*self._explanations.get(key._replace(version=None), ()), *self._explanations.get(key, ())]
        fitting = [each for each in stored if each.evidence is None or each.evidence.testbed in testbeds]
        return fitting[-1] if fitting else None


def that_counts(comparisons: Iterable[Comparison], threshold: float) -> Comparison | None:
    """Of comparisons under one key, oldest first: the newest that decides at this threshold, else the newest."""
    newest = None
    for stored in reversed(list(comparisons)):
        comparison = at_threshold(stored, threshold)
        if comparison.verdict.decides:
            return comparison
        newest = newest or comparison
    return newest
