"""Why a run has no value for a case."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlperf_track.model.benchmarks import State
from mlperf_track.store.results import read_reasons
from mlperf_track.store.runs import Run, VersionedCase


class RunReasons:
    def __init__(self, cases: Sequence[VersionedCase]) -> None:
        self._cases = cases
        self._read = functools.cache(read_reasons)

    def has_any(self, runs: Sequence[Run]) -> bool:
        return any(self._read(run.path) for run in runs)

    def find(self, runs: Sequence[Run], case_id: int, state: State) -> str:
        """From the last of the runs that gives one."""
        key = (*self._cases[case_id], state)
        return next(filter(None, (self._read(run.path).get(key) for run in reversed(runs))), "")

    def without_unselected(self, run: Run) -> Run:
        """For a run of ours. asv's files hold NaN for a skipped and an unselected case, but we record each skip."""
        unselected = [
            index
            for index in np.flatnonzero(run.states == State.SKIPPED.value).tolist()
            if (*self._cases[run.case_ids[index]], State.SKIPPED) not in self._read(run.path)
        ]
        if not unselected:
            return run
        kept = np.delete(np.arange(len(run.states)), unselected)
        arrays = {name: getattr(run, name)[kept] for name in ("case_ids", "values", "states", "low", "high")}
        return replace(run, **arrays)
