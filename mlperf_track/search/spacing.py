"""Where in a row of commits to measure next."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile


def fill_gaps(anchors: Iterable[int], count: int) -> list[int]:
    """Up to `count` new positions between the anchors, which leave the longest gap as short as can be."""
    gaps = [(low - high, 1, low, high) for low, high in pairwise(sorted(set(anchors)))]
    heap: list[tuple[float, int, int, int]] = sorted(gaps)
    for _ in range(count):
        if not heap or heap[0][0] >= -1:
            break
        _, pieces, low, high = heap[0]
        heapq.heapreplace(heap, ((low - high) / (pieces + 1), pieces + 1, low, high))
    return sorted(low + (high - low) * cut // pieces for _, pieces, low, high in heap for cut in range(1, pieces))


def coarse_to_fine(positions: Sequence[int]) -> list[int]:
    """The last, the first, then ever finer middles.

    Work that is cut short still covers the range, and a slow spell of the machine
    hits scattered commits, where it can't pass for a step.
    """
    order = [*positions[-1:], *positions[:-1][:1]]
    spans = [(0, len(positions) - 1)]
    for low, high in spans:
        if high - low > 1:
            middle = (low + high) // 2
            order.append(positions[middle])
            spans += [(low, middle), (middle, high)]
    return order


def back_from_newest(count: int) -> list[int]:
    """The last position, then ever longer strides back to the first."""
    distances = takewhile(lambda distance: distance < count - 1, (4**power for power in range(count)))
    return list(dict.fromkeys([count - 1, *(count - 1 - distance for distance in distances), 0]))


def longest_gap(measured: Iterable[int], count: int) -> tuple[int, int]:
    """The first position and the length of the longest run of the `count` positions that is unmeasured."""
    low, high = max(pairwise([-1, *sorted(measured), count]), key=lambda gap: gap[1] - gap[0])
    return low + 1, high - low - 1
