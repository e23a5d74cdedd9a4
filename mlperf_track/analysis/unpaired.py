"""Compares two runs that were not measured together.

One run's samples don't show how much runs differ, so only the series' history can make a verdict sure.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mlperf_track.analysis.lanes import differences
from mlperf_track.analysis.matrix import BENCHMARK_CHANGED
from mlperf_track.analysis.ordering import resolve_commit
from mlperf_track.analysis.readings import Reading, RunValues, file_side, stored_side
from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.model.benchmarks import Case, Selection, State
from mlperf_track.model.comparisons import Comparison, Verdict
from mlperf_track.model.errors import TrackError
from mlperf_track.model.series import Lane
from mlperf_track.model.thresholds import Thresholds
from mlperf_track.model.units import as_speedup
from mlperf_track.project import Project
from mlperf_track.stats.run_noise import FEWEST_STEPS, RunNoise, run_noise, suite_floor

NO_HISTORY = f"the noise between runs is unknown: it takes {FEWEST_STEPS + 1} other stored runs"
WITHIN_NOISE = "this series is too noisy to tell"
WITHIN_SUITE_NOISE = "among this many benchmarks, noise can do that"
_HISTORY_ROWS = 100  # the nearest ones: a machine's noise changes over the years


def compare_stored(
    project: Project, base: str, head: str, selection: Selection, threshold: float | None
) -> list[Comparison]:
    """Each side is a stored commit, or the path of a pytest-benchmark or asv result file."""
    thresholds = Thresholds.of(project.config, threshold)
    lanes = load_timeline(project, None, selection).lanes
    pairs = _pairs(_sides(project, base, lanes, selection), _sides(project, head, lanes, selection), lanes)
    if not pairs:
        raise TrackError(f"{base} and {head} were not measured on the same machine and environment")
    family = sum(len(pair.base.readings.keys() & pair.head.readings.keys()) for pair in pairs)
    return [comparison for pair in pairs for comparison in pair.compare(thresholds, family)]


def _sides(project: Project, name: str, lanes: list[Lane], selection: Selection) -> RunValues | dict[str, RunValues]:
    """A file's run, or a commit's runs by lane."""
    if Path(name).suffix in (".json", ".js", ".csv") or Path(name).is_file():
        return file_side(project, Path(name), selection)
    stored = {commit.hash for lane in lanes for commit in lane.commits}
    commit_hash = resolve_commit(name, stored, project.find_repository())
    if commit_hash not in stored:
        raise TrackError(f"no {'' if selection == Selection() else 'selected '}results are stored for {name}")
    return {
        lane.id: stored_side(lane, row)
        for lane in lanes
        for row, commit in enumerate(lane.commits)
        if commit.hash == commit_hash
    }


def _pairs(
    base: RunValues | dict[str, RunValues], head: RunValues | dict[str, RunValues], lanes: list[Lane]
) -> list["_Pair"]:
    files = [side for side in (base, head) if isinstance(side, RunValues)]
    usable = [lane for lane in lanes if all(isinstance(side, RunValues) or lane.id in side for side in (base, head))]
    if files:
        usable = _lane_of(files[-1], usable)
    if isinstance(base, RunValues) and isinstance(head, RunValues):
        return [_Pair(base, head, usable[0] if usable else None)]
    return [
        _Pair(
            base if isinstance(base, RunValues) else base[lane.id],
            head if isinstance(head, RunValues) else head[lane.id],
            lane,
        )
        for lane in usable
    ]


def _lane_of(file: RunValues, lanes: list[Lane]) -> list[Lane]:
    """The lane, if any, that this run would continue: by its host's name, else by its hardware."""
    alike = [lane for lane in lanes if any(env_name == file.env_name for _, env_name in lane.testbeds)]
    named = [lane for lane in alike if (file.machine, file.env_name) in lane.testbeds]
    equal = [lane for lane in named + alike if "CPU" in file.setup and not _differences(dict(lane.setup), file.setup)]
    return (equal or named)[:1]


def _differences(before: dict[str, str], after: dict[str, str]) -> list[str]:
    known = [key for key in before if before[key] and after.get(key)]
    return differences({key: before[key] for key in known}, {key: after[key] for key in known})


@dataclass
class _Pair:
    base: RunValues
    head: RunValues
    lane: Lane | None

    def __post_init__(self) -> None:
        series, commits = (self.lane.series, self.lane.commits) if self.lane else ([], [])
        self._columns = {(one.case, one.unit): column for column, one in enumerate(series)}
        # A file counts as coming after the newest row.
        self._rows = [len(commits) if side.row is None else side.row for side in (self.base, self.head)]
        others = [row for row, commit in enumerate(commits) if commit.hash not in (self.base.commit, self.head.commit)]
        self._nearest_first = np.array(sorted(others, key=lambda row: min(abs(row - at) for at in self._rows)), np.intp)

    def compare(self, thresholds: Thresholds, family: int) -> list[Comparison]:
        cases = self.base.readings | self.head.readings
        comparisons = {case: self._describe(case, thresholds.for_case(case.label)) for case in cases}
        # One that has a reason is settled already.
        noises = {case: self._noise(one) for case, one in comparisons.items() if not one.reason}
        floor = suite_floor([noise for noise in noises.values() if noise], family)
        comparisons |= {case: _judge(comparisons[case], noise, family, floor) for case, noise in noises.items()}
        return list(comparisons.values())

    def _describe(self, case: Case, threshold: float) -> Comparison:
        old, new = self.base.readings.get(case), self.head.readings.get(case)
        newest = new or self.base.readings[case]
        before = None if old is None or old.state is not State.MEASURED else old.value * newest.ops / old.ops
        after = None if new is None or new.state is not State.MEASURED else new.value
        comparison = Comparison(
            case,
            self.base.name,
            self.head.name,
            Verdict.INCONCLUSIVE,
            before if old and old.series.unit == newest.series.unit else None,
            after,
            unit=newest.series.unit,
            direction=newest.series.direction,
            ops=newest.ops,
            version=newest.version,
            machine=self.head.machine,
            env_name=self.head.env_name,
            threshold=threshold,
            paired=False,
        )
        if newest.series.muted:
            return replace(comparison, verdict=Verdict.SKIPPED, reason="muted by triage")
        if old is None or new is None or before is None or after is None:
            verdict, reason = _without_two_values(old, new)
            head_failed = new is not None and new.state is State.FAILED
            return replace(comparison, verdict=verdict, reason=reason, head_failed=head_failed)
        if obstacle := self._obstacle(old, new):
            return replace(comparison, reason=f"not comparable: {obstacle}")
        return comparison

    def _obstacle(self, old: Reading, new: Reading) -> str:
        if old.series.unit != new.series.unit:
            return f"unit {old.series.unit} → {new.series.unit}"
        if old.version and new.version and old.version != new.version:
            return BENCHMARK_CHANGED
        column = self._columns.get((new.series.case, new.series.unit))
        breaks = self.lane.series[column].breaks if self.lane and column is not None else ()
        crossed = [one.reason for one in breaks if min(self._rows) < one.row <= max(self._rows)]
        return ", ".join(dict.fromkeys(crossed or _differences(self.base.setup, self.head.setup)))

    def _noise(self, comparison: Comparison) -> RunNoise | None:
        column = self._columns.get((comparison.case, comparison.unit))
        if self.lane is None or column is None:
            return None
        values, scale = self.lane.values[:, column], _levels(comparison)[2]
        usable = ~np.isnan(values) if scale else values > 0
        rows = np.sort(self._nearest_first[usable[self._nearest_first]][:_HISTORY_ROWS])
        history = values[rows] / scale if scale else np.log(values[rows])
        return run_noise(history, rows, [one.row for one in self.lane.series[column].breaks])


def _levels(comparison: Comparison) -> tuple[float, float, float | None]:
    """Speed varies by factors. Values that reach zero or below have a scale instead: the larger of the two."""
    before, after = comparison.before or 0, comparison.after or 0
    return before, after, None if min(before, after) > 0 else max(abs(before), abs(after)) or 1


def _judge(comparison: Comparison, noise: RunNoise | None, family: int, floor: float) -> Comparison:
    before, after, scale = _levels(comparison)
    effect = (after - before) / scale if scale else math.log(after) - math.log(before)
    margin = noise.margin() if noise else 0.0
    if not scale:
        bounds = (_factor(effect - margin), _factor(effect + margin)) if noise else None
        speedup, interval = as_speedup(_factor(effect), bounds, comparison.direction)
        comparison = replace(comparison, speedup=speedup, interval=interval)
    if noise is None:
        return replace(comparison, reason=NO_HISTORY)
    limit = math.log1p(comparison.threshold)
    is_exact = margin == 0  # such as a count, which the machine's spikes don't reach
    if abs(effect) > max(limit, noise.margin(family), 0 if is_exact else floor):
        return replace(comparison, verdict=Verdict.of_difference(before, after, comparison.direction))
    if abs(effect) + margin <= limit:
        return replace(comparison, verdict=Verdict.SAME)
    return replace(comparison, reason=WITHIN_SUITE_NOISE if abs(effect) > max(limit, margin) else WITHIN_NOISE)


def _without_two_values(old: Reading | None, new: Reading | None) -> tuple[Verdict, str]:
    states = {name: one.state if one else State.ABSENT for name, one in (("base", old), ("head", new))}
    if failed := [name for name, state in states.items() if state is State.FAILED]:
        return Verdict.FAILED, f"failed at {' and '.join(failed)}"
    if states["head"] is State.MEASURED:
        return Verdict.ADDED, "base has no value"
    if states["base"] is State.MEASURED:
        return Verdict.REMOVED, "head has no value"
    return Verdict.SKIPPED, "skipped or not selected in both runs"


def _factor(logarithm: float) -> float:
    return math.exp(max(-700, min(logarithm, 700)))  # within the range of a float
