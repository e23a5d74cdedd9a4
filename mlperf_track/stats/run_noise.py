"""How far two single runs of unchanged code lie apart, learned from a series' history."""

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


@dataclass(frozen=True)
class RunNoise:
    spread: float  # the standard deviation of the difference between two runs
    freedom: float
    worst_spike: float

    def margin(self, family: int = 1) -> float:
        """A difference beyond this is not noise. The error rate holds for `family` comparisons at once."""
        from scipy.special import stdtrit  # slow to import

        usual = -float(stdtrit(self.freedom, ERROR_RATE / family / 2)) * self.spread
        return max(usual, _SPIKE_ALLOWANCE * self.worst_spike)


def run_noise(stretches: Sequence[NDArray[np.float64]]) -> RunNoise | None:
    """Each stretch holds comparable values in order, and may hold real changes. None if they are too few."""
    stretches = [stretch for stretch in stretches if len(stretch) > 1]
    steps = np.abs(np.concatenate([np.empty(0), *map(np.diff, stretches)]))
    if len(steps) < FEWEST_STEPS:
        return None
    typical = float(np.quantile(steps, 0.5)) or float(np.quantile(steps, 0.75))  # a coarse clock repeats values
    usual = steps[steps <= _OUTLYING * typical]
    # Neighbouring steps share a run, so three of them count as two.
    return RunNoise(math.sqrt(np.mean(usual**2)), len(usual) * 2 / 3, max(map(_worst_spike, stretches)))


def _worst_spike(values: NDArray[np.float64]) -> float:
    padded = np.pad(values, _LEVEL_RUNS // 2, mode="symmetric")
    return float(np.abs(values - np.median(sliding_window_view(padded, _LEVEL_RUNS), axis=1)).max())
