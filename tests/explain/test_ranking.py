import random

import pytest

from mlperf_track.explain.profiles import Cost, Function, from_operators, typical
from mlperf_track.explain.ranking import Scale, explained_share, rank_edited, rank_functions, rank_operators

EVEN = {"a": 1.0, "b": 1.0, "c": 1.0, "d": 1.0}


def profile(times, file="lib.py", **fields):
    return {
        Function(file, name): time if isinstance(time, Cost) else Cost(time, 1, time, **fields)
        for name, time in times.items()
    }


def noisy_rounds(before, after, rng, count=8, noise=0.03):
    """The machine's pace differs twofold between rounds, and each process has a bias of its own."""

    def process(times, pace):
        bias = pace * rng.lognormvariate(0, noise)
        return profile({name: time * bias * rng.lognormvariate(0, noise) for name, time in times.items()})

    return [(process(before, pace), process(after, pace)) for pace in (rng.uniform(1, 2) for _ in range(count))]


def names(changes):
    return [change.name for change in changes]


def test_only_the_slowed_function_is_named_in_unprofiled_time_per_operation():
    scale = Scale((0.4, 0.43), ops=10)
    (change,) = rank_functions(noisy_rounds(EVEN, {**EVEN, "c": 1.3}, random.Random(0)), scale).sure
    assert (change.name, change.before, change.after) == ("c", pytest.approx(0.01, 0.05), pytest.approx(0.013, 0.05))
    assert explained_share([change], scale) > 0.85


def test_unchanged_code_names_none_however_noisy():
    rng = random.Random(1)
    times = {f"f{index}": 1 / (index + 1) for index in range(30)}
    for noise in (0.02, 0.1, 0.3):
        for count in (4, 6, 8) * 5:
            assert rank_functions(noisy_rounds(times, times, rng, count, noise), Scale((1, 1))).sure == []


def test_scaling_moves_no_function_whose_profiled_time_stayed():
    # The profiler inflates the new function, so every other one gets a smaller share of the call.
    rounds = [(profile(EVEN), profile({**EVEN, "chatty": 20.0}))] * 4
    (change,) = rank_functions(rounds, Scale((4, 5))).sure
    assert (change.name, change.before) == ("chatty", None)


def test_the_profilers_overhead_is_taken_off_before_ranking():
    after = {"tiny": Cost(own=3, calls=1000, overhead=2 / 3), "heavy": 3.0}
    rounds = [(profile({"heavy": 1.0}), profile(after))] * 4
    heavy, tiny = rank_functions(rounds, Scale((1, 4))).sure
    assert (heavy.name, heavy.difference, tiny.difference) == ("heavy", pytest.approx(2), pytest.approx(1))


def test_a_change_in_calls_is_sure_where_time_alone_is_in_doubt():
    def ranking(calls):
        return rank_functions(
            [(profile({"a": Cost(1, 10)}), profile({"a": Cost(own, calls)})) for own in (1.5, 2, 3, 4)], Scale((1, 2.5))
        )

    assert names(ranking(calls=20).sure) == ["a"]
    assert (names(ranking(calls=10).doubtful), ranking(calls=10).is_settled) == (["a"], False)


def test_rounds_go_on_while_the_largest_change_is_in_doubt():
    small = {f"new_{index}": 1.0 for index in range(20)}
    rounds = [(profile({"a": 1.0}), profile({"a": own, **small})) for own in (2.0, 3.0, 4.0, 5.0)]
    ranking = rank_functions(rounds, Scale((1, 23.5)))
    assert (len(ranking.sure), names(ranking.doubtful), ranking.is_settled) == (20, ["a"], False)


def test_a_function_that_moved_or_was_renamed_is_neither_new_nor_gone():
    code = frozenset({"digest"})
    before = profile({"moved": 5.0, "old_name": Cost(5, 1, code=code), "slowed": 1.0})
    after = profile({"new_name": Cost(5, 1, code=code), "slowed": 2.0}) | profile({"moved": 5.0}, file="other.py")
    assert names(rank_functions([(before, after)] * 4, Scale((11, 12))).sure) == ["slowed"]


def test_an_edited_caller_is_shown_with_the_time_of_its_callees():
    before = profile({"caller": Cost(0.1, 1, 1.1, code=frozenset("x")), "helper": Cost(1, 1, 1, code=frozenset("h"))})
    after = profile({"caller": Cost(0.1, 1, 3.1, code=frozenset("y")), "helper": Cost(3, 3, 3, code=frozenset("h"))})
    (edited,) = rank_edited([(before, after)] * 4, Scale((1.1, 3.1)))
    assert (edited.name, edited.difference) == ("caller", pytest.approx(2))


def test_operators_are_scaled_with_the_rest_of_the_call():
    before, after = from_operators({"": (8, 1)}), from_operators({"aten::mm": (10, 2), "": (10, 1)})
    (change,) = rank_operators([(before, after)] * 3, Scale((1, 2)))
    assert (change.name, change.before, change.after, change.calls_after) == ("aten::mm", None, 1, 2)


def test_turns_that_a_preemption_hit_are_left_out_even_if_most():
    turns = [(profile({"a": 1.0}), profile({"a": time})) for time in (5, 5, 5, 5, 1, 1)]
    base, head = typical(turns, ({}, {}))
    assert base[Function("lib.py", "a")].own == head[Function("lib.py", "a")].own == 1


def test_a_function_that_runs_only_now_and_then_counts_by_its_mean():
    usual = profile({"a": 1.0})
    turns = [(usual, usual)] * 9 + [(usual, profile({"a": 1.0, "flush": 10.0}))]
    (change,) = rank_functions([typical(turns, ({}, {}))] * 3, Scale((1, 2))).sure
    assert (change.name, change.before, change.after, change.calls_after) == ("flush", None, 1, 0.1)


def test_a_sure_change_is_placed_by_shares_where_the_pace_hides_it_in_raw_times():
    paces = [(1, 0.6), (0.6, 1), (1, 0.7), (0.8, 0.8)]
    rounds = [
        (
            profile({"slowed": Cost(8 * a, 1), "other": Cost(2 * a, 1)}),
            profile({"slowed": Cost(9.5 * b, 1), "other": Cost(2 * b, 1)}),
        )
        for a, b in paces
    ]
    assert rank_functions(rounds, Scale((10, 11.5))).sure == []
    for measured in (11.5, 12.5):  # the second is too high, which must not fall on the other function
        assert names(rank_functions(rounds, Scale((10, measured), by_shares=True)).sure) == ["slowed"]
