"""One name, several times in a run: repeats of one case, as from Go's `-count`, or different cases that share it."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FAR_APART = math.log(10)  # repeats never differ this much as a rule
APART = math.log(1.3)  # nor this much, the same way, for `STREAK` runs
STREAK = 6
FEWEST_RUNS = 3  # for a streak
SWAP_COST = 1.5  # in logs: how much nearer a case must be to another series' value to have changed places with it
_TINY = 1e-300


class Occurrence(NamedTuple):
    number: float | None
    setting: str = ""  # such as Go's number of processors: repeats have the same


def tell_apart(runs: Sequence[Sequence[Occurrence]]) -> list[dict[int, list[float]]]:
    """For each run, oldest first, the numbers of each case. Cases count from 0, and keep their number over the runs."""
    alike = defaultdict(list)
    for run in runs:
        alike[_settings(run)].append([each.number for each in run])
    places = {settings: _places_by_case(np.array(numbers, float), settings) for settings, numbers in alike.items()}

    newest: list[float] = []  # by case: its last value
    order: list[int] = []  # the cases of the run before
    told = []
    for run in runs:
        cases = [
            [number for place in own if (number := run[place].number) is not None] for own in places[_settings(run)]
        ]
        medians = [statistics.median(numbers) if numbers else math.nan for numbers in cases]
        order = _continued(newest, order, medians)
        newest += [math.nan] * (len(order) - len(newest))
        for case, median in zip(order, medians, strict=True):
            if not math.isnan(median):
                newest[case] = median
        told.append({case: numbers for case, numbers in zip(order, cases, strict=True) if numbers})
    return told


def places_by_case(numbers: Sequence[float | None]) -> list[list[int]]:
    """Of a single run."""
    return _places_by_case(np.array([numbers], float), [""] * len(numbers)) if len(numbers) > 1 else [[0]]


def numbered(name: str, case: int) -> str:
    return f"{name} #{case + 1}" if case else name


def _settings(run: Sequence[Occurrence]) -> tuple[str, ...]:
    return tuple(each.setting for each in run) if len(run) > 1 else ("",)


def _places_by_case(numbers: NDArray[np.float64], settings: Sequence[str]) -> list[list[int]]:
    """`numbers` is runs × places. Each case is repeated equally often, so a lone odd repeat is no case of its own."""
    logs = _logs(numbers)
    cases = _grouped(logs, settings, by_streaks=True)
    if len(set(map(len, cases))) == 1:
        return cases
    cases = _grouped(logs, settings, by_streaks=False)
    repeats = math.gcd(*map(len, cases))
    return sorted(case[start : start + repeats] for case in cases for start in range(0, len(case), repeats))


def _grouped(logs: NDArray[np.float64], settings: Sequence[str], *, by_streaks: bool) -> list[list[int]]:
    def is_repeat(first: int, place: int) -> bool:
        gaps = logs[:, place] - logs[:, first]
        gaps = gaps[~np.isnan(gaps)]
        is_far = 2 * np.count_nonzero(np.abs(gaps) > FAR_APART) > len(gaps)
        return settings[first] == settings[place] and not is_far and not (by_streaks and _has_streak(gaps))

    cases: list[list[int]] = []
    for place in range(len(settings)):
        case = next((case for case in reversed(cases) if is_repeat(case[0], place)), None)
        if case is None:
            cases.append([place])
        else:
            case.append(place)
    return cases


def _has_streak(gaps: NDArray[np.float64]) -> bool:
    if len(gaps) < FEWEST_RUNS:
        return False
    length = min(STREAK, len(gaps))
    signs = np.sign(gaps) * (np.abs(gaps) > APART)
    return bool(np.abs(np.convolve(signs, np.ones(length), "valid")).max() == length)


def _continued(newest: list[float], last_order: list[int], medians: list[float]) -> list[int]:
    """Which case each value is: by its place in the run, unless cases came, went or plainly changed places."""
    if not newest or len(newest) == len(medians) == 1:
        return list(range(len(medians)))
    from scipy.optimize import linear_sum_assignment  # slow to import

    cost = np.nan_to_num(np.abs(_logs(np.array(medians))[:, None] - _logs(np.array(newest))))
    if len(medians) == len(last_order):
        cost[np.arange(len(medians)), last_order] -= SWAP_COST
    known = dict(zip(*(each.tolist() for each in linear_sum_assignment(cost)), strict=True))
    unused = iter(range(len(newest), len(medians)))
    return [known[place] if place in known else next(unused) for place in range(len(medians))]


def _logs(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log(np.maximum(np.abs(numbers), _TINY))
