from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from mlperf_track.search.spacing import coarse_to_fine, fill_gaps, longest_gap


@settings(derandomize=True)
@given(st.sets(st.integers(0, 200), min_size=1), st.integers(0, 50))
def test_new_positions_are_distinct_and_as_many_as_fit(anchors, count):
    new = fill_gaps(anchors, count)
    free = set(range(min(anchors), max(anchors))) - anchors
    assert len(new) == len(set(new) & free) == min(count, len(free))


def test_gaps_come_out_even():
    assert {high - low for low, high in pairwise([0, *fill_gaps([0, 199], 18), 199])} == {10, 11}
    assert fill_gaps([0, 10, 100], 2) == [40, 70]


def test_coarse_to_fine_takes_each_position_once():
    assert coarse_to_fine(range(5)) == [4, 0, 2, 1, 3]
    assert all(sorted(coarse_to_fine(range(count))) == list(range(count)) for count in range(40))


def test_longest_gap():
    assert longest_gap([0, 3, 9], 10) == (4, 5)
    assert longest_gap([9], 10) == (0, 9)
    assert longest_gap([0, 1], 2)[1] == 0
