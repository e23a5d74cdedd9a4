"""How far two single runs of unchanged code lie apart, learned from the history of a suite."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

ERROR_RATE = 0.01
FEWEST_STEPS = 4  # between neighbouring runs
_OUTLYING = 8  # times the median step: a real change or a spike, which the spread leaves out
_LEVEL_RUNS = 9  # a running median over this many follows real changes, but not short slow spells
_SPIKE_ALLOWANCE = 1.5  # the next spike may be larger than any so far
_FREAK_RUNS = 0.02  # the share of runs whose spikes don't set the suite's floor


@dataclass(frozen=True)
class RunNoise:
    """Of one series."""

    spread: float  # the standard deviation of the difference between two runs
    freedom: float
    runs: int
    worst_row: int
    worst_spike: float
    second_spike: float

    def margin(self, family: int = 1) -> float:
        """A difference beyond this is unlike anything in the series, in a report of `family` comparisons."""
        return self._margin(family, self.worst_spike)

    def was_surprised(self, family: int) -> bool:
        """Its worst spike would have passed for a change."""
        return self.worst_spike > self._margin(family, self.second_spike)

    def _margin(self, family: int, spike: float) -> float:
        from scipy.special import stdtrit  # slow to import

        return max(-float(stdtrit(self.freedom, ERROR_RATE / family / 2)) * self.spread, _SPIKE_ALLOWANCE * spike)


def run_noise(values: NDArray[np.float64], rows: NDArray[np.intp], breaks: Sequence[int] = ()) -> RunNoise | None:
    """`values` may hold real changes. `rows` numbers their runs, as `breaks` does. None if they are too few."""
    stretches = [stretch for stretch in np.split(values, np.searchsorted(rows, breaks)) if len(stretch)]
    steps = np.abs(np.concatenate([np.empty(0), *map(np.diff, stretches)]))
    if len(steps) < FEWEST_STEPS:
        return None
    typical = float(np.quantile(steps, 0.5)) or float(np.quantile(steps, 0.75))  # a coarse clock repeats values
    usual = steps[steps <= _OUTLYING * typical]
    freedom = len(usual) * 2 / 3  # neighbouring steps share a run, so three of them count as two
    spikes = np.concatenate([_spikes(stretch) for stretch in stretches])
    second, worst = np.argsort(spikes)[-2:]
    spread = math.sqrt(np.mean(usual**2))
    return RunNoise(spread, freedom, len(values), int(rows[worst]), float(spikes[worst]), float(spikes[second]))


def suite_floor(noises: Sequence[RunNoise], family: int) -> float:
    """How large a first spike gets here. Among many series, one that was always calm soon has its own."""
    by_run: dict[int, float] = {}
    for noise in noises:
        if noise.was_surprised(family):
            by_run[noise.worst_row] = max(noise.worst_spike, by_run.get(noise.worst_row, 0))
    freaks = int(_FREAK_RUNS * max((noise.runs for noise in noises), default=0))
    return max(sorted(by_run.values(), reverse=True)[freaks:], default=0)


def _spikes(values: NDArray[np.float64]) -> NDArray[np.float64]:
    padded = np.pad(values, _LEVEL_RUNS // 2, mode="symmetric")
    return np.abs(values - np.median(sliding_window_view(padded, _LEVEL_RUNS), axis=1))
