"""Which changes still stand, and which matter most."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from mlperf_track.model.findings import Change, Status

LARGEST_SIZE = math.log(10)  # beyond tenfold, a change is no more urgent


def mark_undone(changes: list[Change], threshold: float) -> list[Change]:
    """`changes` are one series', oldest first. A partial recovery undoes nothing."""
    if len(changes) < 2:
        return changes
    standing = [change for change in changes if change.status is not Status.REFUTED]
    undone = {id(each) for index, each in enumerate(standing) if _comes_back(each, standing[index + 1 :], threshold)}
    return [replace(change, undone=True) if id(change) in undone else change for change in changes]


def _comes_back(change: Change, later: list[Change], threshold: float) -> bool:
    if not all(each.speedup for each in (change, *later)):
        sign = math.copysign(1, change.after - change.before)
        return any(sign * (each.after - change.before) <= threshold * abs(change.before) for each in later)
    # Ratios, unlike levels, compare across breaks and between paired and unpaired measurements.
    size = total = math.log(change.speedup or 1)
    doubt = _margin(change) ** 2
    for each in later:
        total += math.log(each.speedup or 1)
        doubt += _margin(each) ** 2
        if math.copysign(1, size) * total < max(math.log1p(threshold), min(math.sqrt(doubt), abs(size) / 4)):
            return True
    return False


def _margin(change: Change) -> float:
    low, high = change.interval or (1, 1)
    return math.log(high / low) / 2 if low > 0 else math.inf


def rank(changes: Iterable[Change]) -> list[Change]:
    """Grouped by commit. Commits with an open regression come first, then those that moved the most."""
    groups: dict[str, list[Change]] = defaultdict(list)
    for change in sorted(changes, key=lambda each: (-_tier(each), -_weight(each), each.case, each.lane)):
        groups[change.commit.hash].append(change)
    return [change for group in sorted(groups.values(), key=_importance, reverse=True) for change in group]


def _tier(change: Change) -> int:
    if change.status is Status.REFUTED:
        return 0
    if change.undone or (change.triage is not None and change.triage.accepted):
        return 1
    return 3 if change.is_open_regression else 2


def _weight(change: Change) -> float:
    size = min(abs(math.log(change.speedup)), LARGEST_SIZE) if change.speedup else math.log(2)
    if change.status is Status.CONFIRMED:
        return 2 * size  # no history is as sure as a paired measurement
    is_vague = change.drift or "suite" in change.details  # no culprit to act on, or perhaps the machine
    return size * (change.confidence or 1) / (2 if is_vague else 1)


def _importance(group: list[Change]) -> tuple[int, float, int]:
    """A benchmark counts once in a lane, however many parameters it has. Squares let one doubling outrank many 6%."""
    tier = _tier(group[0])
    largest = {(each.lane, each.case.name): each for each in reversed(group) if _tier(each) == tier}
    return tier, sum(_weight(each) ** 2 for each in largest.values()), group[0].commit.date
