"""Undo a series' flips to a second speed, which would hide every step that is smaller than they are."""

import numpy as np

from mlperf_track.stats.sections import Floats, Sections

BLOCK = 25  # points that show where the usual speed is
FEWEST_POINTS = 3 * BLOCK
FLIP = 6  # times the mean small difference between neighbours
SMALLEST_FLIP = 16  # noise floors: a smaller one hides no step beyond the threshold
FLIP_SHARE = 0.05  # of the differences: rarer flips are outliers, which count little anyway
ALIKE_SHARE = 0.7  # of the flips must be of about one size, or they are just heavy tails
NEAR = 0.3  # of the gap
ONE_SIDED = 4  # the usual speed must be so plain that points lie this many times as often on one side of it
USUAL_RANK = 0.25  # from the side of the usual speed: a block may be mostly at the other one


def with_one_mode(sections: Sections, logs: Floats, floor: Floats) -> Floats:
    """The points at a section's second speed are moved by the gap, to its usual one."""
    jumps = np.abs(sections.differences(logs))
    typical = sections.total(jumps) / sections.sizes
    for _ in range(2):  # each round leaves out more of the flips
        is_small = jumps <= sections.spread(2 * typical.astype(np.float32))
        typical = sections.total(jumps * is_small) / sections.total(is_small.astype(np.int32))
    is_flip = jumps > sections.spread(np.maximum(FLIP * typical, SMALLEST_FLIP * floor).astype(np.float32))
    flips_often = sections.total(is_flip.astype(np.int32)) > FLIP_SHARE * sections.sizes

    result = logs.copy()
    for section in np.flatnonzero(flips_often & (sections.sizes >= FEWEST_POINTS)).tolist():
        points = slice(*sections.edges[section : section + 2])
        flips = np.sort(jumps[points][is_flip[points]])
        gap = flips.item(len(flips) // 2)
        if np.count_nonzero(np.abs(flips - gap) < NEAR * gap) >= ALIKE_SHARE * len(flips):
            result[points] -= _offsets(logs[points], gap)
    return result


def _offsets(logs: Floats, gap: float) -> Floats | float:
    """By point: the gap with its sign where the point is at the second speed, else 0."""
    count = len(logs) // BLOCK
    block = np.minimum(np.arange(len(logs)) // BLOCK, count - 1)
    ranked = np.sort(logs[: count * BLOCK].reshape(count, BLOCK), axis=1)
    residuals = logs - ranked[block, BLOCK // 2]
    above, below = (np.count_nonzero(np.abs(residuals - side) < NEAR * gap) for side in (gap, -gap))
    if max(above, below) < ONE_SIDED * min(above, below):
        return 0.0
    rank = int(USUAL_RANK * BLOCK)
    offset, usual = (gap, ranked[:, rank]) if above > below else (-gap, ranked[:, -1 - rank])

    # A step may lie within a block, so its neighbours' levels count too.
    nearby = usual[np.clip(block + np.array([[-1], [0], [1]]), 0, count - 1)]
    from_usual = np.abs(logs - nearby).min(axis=0)
    from_second = np.abs(logs - offset - nearby).min(axis=0)
    offsets: Floats = np.float32(offset) * ((from_second < NEAR * gap) & (from_usual > NEAR * gap))
    return offsets
