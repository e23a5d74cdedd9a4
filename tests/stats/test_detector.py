import numpy as np
import pytest

from mlperf_track.stats.detector import detect
from mlperf_track.stats.runs import PANEL
from tests.stats import histories
from tests.stats.histories import found_in, matches, planted, rows_of, series

pytestmark = pytest.mark.filterwarnings("error")


def suite(*levels, moved, noise=histories.quiet, width=30, seed=0):
    """`moved` of its series follow the levels, and the others stay."""
    shape = series(*levels, noise=0)
    values = np.exp(noise(np.random.default_rng(seed), (len(shape), width)))
    values[:, :moved] *= shape
    return values


def ramp(flat, length, factor):
    return [(1, flat), *((factor ** (row / length), 1) for row in range(length)), (factor, flat)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("levels", "noise", "rows"),
    [
        pytest.param([(1, 4), (2, 4)], 0.04, [4], id="doubled in 4 + 4"),
        pytest.param([(1, 3), (10, 3)], 0.15, [3], id="tenfold in 3 + 3"),
        pytest.param([(1, 100), (1.2, 5)], 0.01, [100], id="five commits ago"),
        pytest.param([(1, 40), (1.5, 5), (1, 40)], 0.01, [40, 45], id="revert"),
        pytest.param([(1, 30), (2, 20), (1.3, 30)], 0.02, [30, 50], id="partial recovery"),
        pytest.param([(1, 30), (100, 30)], 0.03, [30], id="hundredfold"),
        pytest.param([(1, 10), (1.2, 10), (1.44, 10), (1.7, 10)], 0.02, [10, 20, 30], id="stairs"),
        pytest.param([(1, 40), (1.6, 1), (2.4, 1), (1.3, 1), (1.9, 1), (1, 40)], 0.01, [], id="ragged spike"),
        pytest.param([(3, 1), (1, 20)], 0.01, [], id="odd first point"),
        pytest.param([(1, 50), (1.03, 50)], 0.002, [], id="under the threshold"),
    ],
)
def test_one_series_gives_exactly_its_steps(levels, noise, rows, seed):
    assert rows_of(series(*levels, noise=noise, seed=seed)) == rows


@pytest.mark.parametrize(
    ("before", "after"),
    [(100, 200), (123_456_789, 135_000_000), (0, 5), (5, 0), (-3, 4), (-100, -106), (1e-300, 1e300)],
)
def test_exact_values_of_any_sign_and_size_stay_exact(before, after):
    (step,) = detect(series((before, 8), (after, 8), noise=0), 0.05).steps
    assert (step.row, step.before, step.after) == (8, before, after)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (5, 0), (1, 1), (2, 40), (40, 8)])
@pytest.mark.parametrize("value", [0, 7, np.nan, np.inf])
def test_nothing_happens_in_empty_or_constant_histories(shape, value):
    found = detect(np.full(shape, value, float), 0.05)
    assert (found.steps, found.departures, len(found.levels)) == ([], [], shape[1])


def test_a_step_in_a_gap_has_both_its_ends():
    values = series((1, 20), (np.nan, 7), (1.3, 20))
    (step,) = detect(values, 0.05).steps
    assert (step.previous_row, step.row) == (19, 27)


@pytest.mark.parametrize("length", [10, 60])  # the longer one is split into two eras
def test_no_step_crosses_a_break(length):
    found = detect(series((1, length), (2, length), (3, length)), 0.05, [[length]])
    assert [step.row for step in found.steps] == [2 * length]
    assert [level.start for level in found.levels[0]] == [0, length, 2 * length]


@pytest.mark.parametrize("width", [1, 30])
def test_an_odd_last_point_is_only_watched(width):
    found = detect(suite((1, 40), (2, 1), moved=width, width=width), 0.05)
    assert not found.steps
    assert [(odd.series, odd.row) for odd in found.departures] == [(column, 40) for column in range(width)]


@pytest.mark.parametrize(("noise", "factor"), [(histories.quiet, 1.15), (histories.fleet, 2)])
def test_a_suite_wide_step_is_kept(noise, factor):
    assert found_in(suite((1, 80), (factor, 80), moved=30, noise=noise)) == {(each, 80, True) for each in range(30)}


@pytest.mark.parametrize("width", [30, 2 * PANEL])
def test_a_small_step_shows_under_runners_that_differ_far_more(width):
    values = suite((1, 80), (1.08, 80), moved=3, noise=histories.fleet, width=width)
    assert found_in(values) == {(each, 80, True) for each in range(3)}
    assert not found_in(values[:, :1])


@pytest.mark.parametrize("width", [10, 24])
def test_large_steps_leave_no_echo_in_a_small_suite(width):
    truth = {(column, row, row < 120) for column in range(3) for row in (40, 80, 120)}
    levels = (1, 40), (2, 40), (4, 40), (2.5, 40)
    found = [found_in(suite(*levels, moved=3, noise=histories.fleet, width=width, seed=seed)) for seed in range(8)]
    assert found.count(truth) >= 7


@pytest.mark.parametrize("gap", [0.6, 1.5])
def test_a_step_shows_under_far_larger_flips_to_a_second_speed(gap):
    flips = np.where(np.arange(200) % 14 < 3, gap, 1)[:, None]
    assert rows_of(flips * series((1, 200))) == []
    (step,) = detect(flips * series((1, 105), (1.08, 95)), 0.05).steps
    assert (step.row, step.after) == (105, pytest.approx(1.08, abs=0.01))


def test_counts_are_not_corrected_for_the_speed_of_a_run():
    """These counts happen to rise in slow runs, as those of a garbage collector do."""
    values = suite((1, 60), (1.6, 60), moved=20, noise=histories.fleet, width=20)
    is_slow = np.log(values).mean(axis=1) > np.log(values).mean() + 0.25
    counts = np.column_stack([np.where(is_slow, 101, 100), np.zeros(120), np.repeat([64, 128], 60)])
    timed = np.arange(23) < 20
    found, alone = detect(np.hstack([values, counts]), 0.05, timed=timed), detect(counts, 0.05)
    assert found.levels[20:] == alone.levels
    assert [(step.series, step.before, step.after) for step in found.steps if step.series >= 20] == [(22, 64, 128)]


def test_faint_steps_are_believed_and_placed_where_other_series_step():
    alone = helped = 0
    faint = {(column, 80, True) for column in range(3)}
    for seed in range(5):
        values = np.exp(np.random.default_rng(seed).normal(0, 0.06, (100, 40)))
        values[80:, :3] *= 1.08
        alone += len(found_in(values) & faint)
        values[80:, 3:9] *= 2
        helped += len(found_in(values) & faint)
    assert helped >= alone + 5


def test_when_most_series_step_the_others_are_not_blamed():
    values = suite((1, 80), (1.5, 80), moved=18, noise=histories.fleet, seed=1011)
    assert found_in(values) == {(each, 80, True) for each in range(18)}


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("levels", [ramp(1, 200, 1.3), ramp(50, 60, 1.15), ramp(1, 60, 3), ramp(80, 20, 1.4)])
def test_drift_is_reported_once(levels, noise):
    (step,) = detect(series(*levels, noise=noise), 0.05).steps
    flat, length = levels[0][1], len(levels) - 2
    assert step.drift
    assert step.previous_row < flat + length / 2 < step.row
    assert np.log(step.after / step.before) == pytest.approx(np.log(levels[-1][0]), rel=0.25)


def test_plateaus_under_the_threshold_add_up():
    (step,) = detect(series((1, 20), (1.04, 20), (1.08, 20), noise=0.002), 0.05).steps
    assert (step.previous_row, step.row, step.drift) == (19, 40, True)
    assert step.after / step.before == pytest.approx(1.08, abs=0.005)


def test_intervals_hold_the_true_size():
    values = np.hstack([series((1, 30), (1.3, 30), noise=0.03, seed=seed) for seed in range(200)])
    covered = [step.interval[0] < 1.3 < step.interval[1] for step in detect(values, 0.05).steps]
    assert len(covered) == 200
    assert 0.9 < np.mean(covered) < 1


def test_a_noisy_series_knows_what_it_could_show():
    values = np.hstack([series((1, 100), noise=noise) for noise in (0.01, 0.15)])
    quiet, noisy = detect(values, 0.05).smallest_change
    assert quiet < 0.05 < noisy
    assert rows_of(values[:, 1:] * series((1, 50), (1 + 2 * noisy, 50), noise=0)) == [pytest.approx(50, abs=5)]


@pytest.mark.parametrize("noise", histories.NOISES)
def test_each_kind_of_noise(noise):
    hits = reported = wanted = 0
    for seed in range(3):
        values, truth = planted(noise, seed)
        found = found_in(values)
        hits, reported, wanted = hits + len(matches(found, truth)), reported + len(found), wanted + len(truth)
        assert not found_in(planted(noise, seed, culprits=0)[0])
    assert 2 * hits / (reported + wanted) > 0.95
