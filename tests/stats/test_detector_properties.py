import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mlperf_track.stats.detector import detect
from mlperf_track.stats.runs import PANEL
from tests.stats.histories import NOISES, found_in, planted

pytestmark = pytest.mark.filterwarnings("error")
seeded = settings(max_examples=12, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32)


@st.composite
def histories(draw):
    shape = draw(st.sampled_from([(60, 5), (100, 20), (60, PANEL + 20)]))
    values, _ = planted(draw(st.sampled_from(NOISES)), draw(seeds), shape)
    values[np.random.default_rng(draw(seeds)).random(shape) < draw(st.sampled_from([0, 0.05]))] = np.nan
    return values


@seeded
@given(histories(), seeds)
def test_scaling_series_scales_only_their_levels(values, seed):
    factors = 10 ** np.random.default_rng(seed).uniform(-9, 9, values.shape[1])
    plain, scaled = (detect(each, 0.05).steps for each in (values, values * factors))
    assert [(step.series, step.row) for step in scaled] == [(step.series, step.row) for step in plain]
    assert [step.after for step in scaled] == pytest.approx([step.after * factors[step.series] for step in plain], 1e-3)


@seeded
@given(histories(), seeds)
def test_the_order_of_series_changes_nothing(values, seed):
    order = np.random.default_rng(seed).permutation(values.shape[1])
    assert {(order[column], row, rises) for column, row, rises in found_in(values[:, order])} == found_in(values)


@seeded
@given(histories(), seeds)
def test_times_as_rates_give_the_same_steps_the_other_way(values, seed):
    inverted = np.random.default_rng(seed).random(values.shape[1]) < 0.5
    found = found_in(np.where(inverted, 1 / values, values))
    assert {(column, row, rises != inverted[column]) for column, row, rises in found} == found_in(values)


@settings(seeded, max_examples=80)
@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=30)), st.sampled_from([1e-9, 0.05, 10]))
def test_any_values_give_finite_levels_that_cover_them(values, threshold):
    found = detect(values, threshold)
    for column, levels in zip(values.T, found.levels, strict=True):
        covered = [row for level in levels for row in range(level.start, level.stop) if np.isfinite(column[row])]
        assert covered == np.flatnonzero(np.isfinite(column)).tolist()
        assert all(np.isfinite(level.value) for level in levels)
    assert all(step.previous_row < step.row and 0 < step.confidence <= 1 for step in found.steps)
