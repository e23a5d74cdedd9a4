"""The commits that a walk left without a value because they can't reach a case."""

from collections import defaultdict
from contextlib import suppress

from mlperf_track.history.git import Repository
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.comparisons import Unreached
from mlperf_track.model.errors import TrackError
from mlperf_track.model.series import Lane, Series, Timeline
from mlperf_track.report.site.records import Record


class UnreachedCommits:
    """Commits go by their positions along the tracked branch."""

    def __init__(self, timeline: Timeline, repository: Repository | None) -> None:
        self._positions: dict[str, int] = {}
        if timeline.unreached and repository is not None:
            with suppress(TrackError):  # a repository without the tracked branch
                self._positions = repository.mainline
        self._by_case: defaultdict[Case, list[tuple[Unreached, str | None]]] = defaultdict(list)
        for each in timeline.unreached:
            for case, version in each.cases if {each.base, each.head} <= self._positions.keys() else ():
                self._by_case[case].append((each, version))
        cases: defaultdict[int, set[Case]] = defaultdict(set)
        for lane in timeline.lanes:
            for series in lane.series:
                for first, last in self.of_series(lane, series):
                    for position in range(first, last + 1):
                        cases[position].add(series.case)
        self.counts = {name: len(cases[at]) for name, at in self._positions.items() if at in cases}  # of cases

    def of_series(self, lane: Lane, series: Series) -> list[tuple[int, int]]:
        """The first and the last position of each stretch."""
        return [
            (self._positions[each.base] + 1, self._positions[each.head])
            for each, version in self._by_case.get(series.case, ())
            if version == series.version and (each.machine, each.env_name) in lane.testbeds
        ]

    def record(self, commit_hash: str) -> Record:
        count = self.counts.get(commit_hash)
        return {"unreached": count, "position": self._positions[commit_hash]} if count else {}
