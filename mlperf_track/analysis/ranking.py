"""Which changes still stand, and which matter most."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from mlperf_track.model.changes import Change, Status

LARGEST_SIZE = math.log(10)  # beyond tenfold, a change is no more urgent
_PYTEST_PARAMETERS = re.compile(r"(::[^[]*)\[.*", re.DOTALL)  # which are part of a node id


def mark_undone(changes: list[Change], threshold: float) -> list[Change]:
    """`changes` are one series', oldest first. A partial recovery undoes nothing."""
    if len(changes) < 2:
        return changes
    standing = [change for change in changes if change.status is not Status.REFUTED and not change.removed]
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
    """Grouped by commit. First come open regressions, the confirmed before the others, by their cost at the tip."""
    groups: dict[str, list[Change]] = defaultdict(list)
    for change in sorted(
        changes, key=lambda each: (-_tier(each), -cost_at_tip(each), -_weight(each), each.case, each.lane)
    ):
        groups[change.commit.hash].append(change)
    return [change for group in sorted(groups.values(), key=_importance, reverse=True) for change in group]


def cost_at_tip(change: Change) -> float:
    """The logarithm of the factor by which an open regression still makes the tip worse."""
    return _size(change) * change.remaining if change.is_open_regression else 0.0


def _tier(change: Change) -> int:
    if change.is_open_regression:
        return 3 if not change.remaining else 5 if change.status is Status.CONFIRMED else 4
    if change.status is Status.REFUTED:
        return 0
    return 1 if change.undone or change.removed or (change.triage is not None and change.triage.accepted) else 2


def _size(change: Change) -> float:
    return min(abs(math.log(change.speedup)), LARGEST_SIZE) if change.speedup else math.log(2)


def _weight(change: Change) -> float:
    if change.status is Status.CONFIRMED:
        return 2 * _size(change)  # no history is as sure as a paired measurement
    is_vague = change.drift or "suite" in change.details  # no culprit to act on, or perhaps the machine
    return _size(change) * (change.confidence or 1) / (2 if is_vague else 1)


def _importance(group: list[Change]) -> tuple[int, float, float, int]:
    """A benchmark counts once, however many parameters it has. Squares let one doubling outrank many 6%."""
    tier = _tier(group[0])
    costs: dict[str, float] = defaultdict(float)
    for change in group:
        name = _PYTEST_PARAMETERS.sub(r"\1", change.case.name)
        costs[name] = max(costs[name], cost_at_tip(change))
    largest = {(each.lane, each.case.name): each for each in reversed(group) if _tier(each) == tier}
    return tier, sum(costs.values()), sum(_weight(each) ** 2 for each in largest.values()), group[0].commit.date
