"""Each section's noise, learnt from its residuals: its scale, its memory, and how often it strays and stays away."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from mlperf_track.stats.sections import Floats, Ints, Sections

TAIL = 4  # degrees of freedom of the Student's t that weighs points: outliers count little, at a cost of a tenth
FLAT = 3  # scales: points this near to each other are at the same place
PRIOR_POINTS = 2  # the suite's typical scale counts as this many points, which steadies a very short section
PRIOR_ROWS = 100  # rare events need many rows, so for them the suite's rate counts as this many
PRIOR_STRAYS = 4
STAY_CHANCE = 0.1  # before any data, that noise stays put for another run
STAY_RANGE = (0.05, 0.7)  # no single row proves much, and enough rows prove any level
WIDEST_PRIOR = 0.1  # benchmarks are rarely noisier, so a few wild points alone don't set the suite's typical scale
MODE_SHARE = 0.15  # of the points: this many far away are a second mode
MODE_POINTS = 30  # in fewer, that share is one or two steps or outliers
MODE_SPAN = 2.5  # scales: what far away means. A robust mean jumps between modes that are further apart
MAD_TO_SCALE = 1.4826
_NORMAL_FAR = NormalDist().inv_cdf(1 - MODE_SHARE / 2)

# Sizes are counted in bins of a quarter octave, from 2**-4 to 2**9 scales, read off the bits of a float32.
_BIN_SHIFT = 21
_FIRST_BIN = (127 - 4) * 4
_BINS = 13 * 4
_BIN_EDGES = ((np.arange(_BINS + 1, dtype=np.int32) + _FIRST_BIN) << _BIN_SHIFT).view(np.float32)


@dataclass(frozen=True)
class Noise:
    """All by section."""

    scale: Floats  # of one point in a typical run
    inflation: Floats  # a level of n points has the variance `inflation * scale**2 / n`
    freedom: Floats  # degrees of freedom behind that variance
    typical_weight: Floats
    unit: Floats  # of the bins below
    stray_cost: Floats  # by bin too: -log of the chance that a point strays this far
    stay_cost: Floats  # and of the chance that the next one is then at the same place

    def spell_cost(self, section: Ints, distance: Floats, length: Floats) -> Floats:
        """-log of the chance that noise alone goes this far and stays this long."""
        bins = _bins(distance / self.unit[section])
        cost: Floats = self.stray_cost[section, bins] + (length - 1) * self.stay_cost[section, bins]
        return cost


def weights(scaled: Floats) -> Floats:
    """How much each point counts, given its residual in scales."""
    result = np.square(scaled)
    result += TAIL
    return np.divide(TAIL, result, out=result)


def first_scale(sections: Sections, logs: Floats, floor: Floats) -> Floats:
    """From the differences between neighbours, which a few steps don't disturb."""
    unit = 8 * floor
    sizes = np.abs(sections.differences(logs))
    sizes /= sections.spread(unit)
    counts = _histogram(sections, _bins(sizes), _BINS)
    counts[:, 0] -= 1  # a section's first point has no difference
    return np.maximum(_scale(counts) * unit / 2**0.5, floor).astype(np.float32)


def learn_noise(sections: Sections, residuals: Floats, scale: Floats, floor: Floats, level_counts: Ints) -> Noise:
    """`residuals` are those of a typical run. `scale` is the last estimate."""
    scaled = residuals / sections.spread(scale)
    sizes = np.abs(scaled)
    stays = np.abs(sections.differences(scaled)) < FLAT
    stays[1:] &= scaled[1:] * scaled[:-1] > 0
    stays[sections.edges[:-1]] = False
    both = _histogram(sections, 2 * _bins(sizes) + stays, 2 * _BINS)
    stay_counts = both[:, 1::2]
    counts = both[:, ::2] + stay_counts

    freedom = np.maximum(sections.sizes - level_counts, 0)
    own = (_scale(counts) * scale) ** 2 * sections.sizes
    typical = min(np.median(own / np.maximum(freedom, 1)), WIDEST_PRIOR**2)
    new_scale = np.maximum(np.sqrt((own + PRIOR_POINTS * typical) / (freedom + PRIOR_POINTS)), floor).astype(np.float32)

    scaled *= sections.spread(scale / new_scale)
    inflation, typical_weight = _inflation(sections, scaled, freedom)
    return Noise(new_scale, inflation, freedom + PRIOR_POINTS, typical_weight, scale, *_costs(counts, stay_counts))


def _inflation(sections: Sections, scaled: Floats, freedom: Ints) -> tuple[Floats, Floats]:
    """The variance of a robust mean, with that of neighbours that err together."""
    weight = weights(scaled)
    pulls = weight * scaled
    pull_squares = sections.total(np.square(pulls))
    total_weight = sections.total(weight)
    slope = np.maximum((total_weight - 2 * sections.total(weight * (1 - weight))) / sections.sizes, 0.2)
    variance = pull_squares / np.maximum(freedom, 1) / slope**2
    products = np.zeros_like(pulls)
    np.multiply(pulls[1:], pulls[:-1], out=products[1:])
    products[sections.edges[:-1]] = 0
    memory = sections.total(products) / np.maximum(pull_squares, 1e-9)
    memory = np.clip(memory + (sections.sizes - freedom) / sections.sizes * (freedom > 10), 0, 0.9)
    return np.maximum(variance, 1) * (1 + memory) / (1 - memory), total_weight / sections.sizes


def _costs(counts: Ints, stay_counts: Ints) -> tuple[Floats, Floats]:
    """Each section's own rates, drawn towards the suite's, which are drawn towards a heavy-tailed default."""
    strays, stays = (np.cumsum(each[:, ::-1], axis=1, dtype=np.float32)[:, ::-1] for each in (counts, stay_counts))
    points = strays[:, :1]
    default = (1 + _BIN_EDGES[:-1] ** 2 / TAIL) ** -1.5
    suite = (strays.sum(axis=0) + PRIOR_ROWS * default) / (points.sum() + PRIOR_ROWS)
    stray_chance = (strays + PRIOR_ROWS * suite) / (points + PRIOR_ROWS)
    suite = (stays.sum(axis=0) + PRIOR_STRAYS * STAY_CHANCE) / (strays.sum(axis=0) + PRIOR_STRAYS)
    stay_chance = (stays + PRIOR_STRAYS * suite) / (strays + PRIOR_STRAYS)
    return -np.log(stray_chance), -np.log(np.clip(stay_chance, *STAY_RANGE))


def _bins(sizes: Floats) -> Ints:
    bins = sizes.astype(np.float32, copy=False).view(np.int32) >> _BIN_SHIFT
    bins -= _FIRST_BIN
    return np.clip(bins, 0, _BINS - 1, out=bins)


def _histogram(sections: Sections, bins: Ints, width: int) -> Ints:
    count = len(sections.sizes)
    keys = sections.spread(np.arange(count) * width)
    keys += bins
    return np.bincount(keys, minlength=count * width).reshape(count, width)


def _scale(counts: Ints) -> Floats:
    """From the median size. A second mode is no outlier, though: the scale then widens until it spans both."""
    below = np.cumsum(counts, axis=1)
    narrow, far = _quantile(counts, below, 0.5) * MAD_TO_SCALE, _quantile(counts, below, 1 - MODE_SHARE)
    wide = np.minimum(far / _NORMAL_FAR, far - (MODE_SPAN - 1) * narrow)  # takes over smoothly
    return np.where(below[:, -1] >= MODE_POINTS, np.maximum(narrow, wide), narrow)


def _quantile(counts: Ints, below: Ints, share: float) -> Floats:
    wanted = below[:, -1] * share
    bins, section = (below < wanted[:, None]).sum(axis=1), np.arange(len(counts))
    beyond = (below[section, bins] - wanted) / np.maximum(counts[section, bins], 1)
    quantile: Floats = _BIN_EDGES[bins + 1] - beyond * np.diff(_BIN_EDGES)[bins]
    return quantile
