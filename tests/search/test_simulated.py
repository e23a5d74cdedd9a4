"""Narrowing and suspects, on thousands of made-up histories with seeded noise."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from mlperf_track.measure.progress import Budget
from mlperf_track.model.benchmarks import Measurement, State
from mlperf_track.model.bisections import Obstacle
from mlperf_track.model.series import Analysis, Timeline
from mlperf_track.search import sampling, suspects
from mlperf_track.search.following import follow_suspects
from mlperf_track.search.narrowing import narrow
from mlperf_track.search.spans import Span
from tests.simulation import FAILS, History, with_steps

NO_CANDIDATES = Analysis(Timeline([]), 0.05, [], {})


def bisect(history, **options):
    spans = [Span(target, 0, len(history.commits) - 1) for target in history.targets]
    return narrow(history.session(**options), history.commits, spans)


def walk(history, samples=8, **options):
    session = history.session(**options)
    chosen = sampling.choose(session, history.commits, history.targets, samples, newest_first=True)
    sampling.measure(session, chosen, history.targets, Budget())
    return follow_suspects(session, history.commits, history.targets, lambda: NO_CANDIDATES)


def culprits(found):
    return {int(culprit.commit.hash) for culprit in found.culprits}


@pytest.mark.parametrize("search", [bisect, walk])
def test_noisy_steps_are_found_and_no_other_commit_is_blamed(search):
    outcomes = Counter()
    for seed in range(500):
        rng = random.Random(seed)
        length = rng.randint(3, 60)
        steps = {position: rng.uniform(1.15, 2) for position in rng.sample(range(1, length), rng.randint(1, 2))}
        levels = with_steps(length, steps)
        levels = levels if seed % 2 else [1 / level for level in levels]
        found = culprits(search(History(seed, 0.01, 0.02, capacity=rng.choice([1, 1, 3]), a=levels)))
        true = steps.keys()
        outcomes.update(right=len(found & true), missed=len(true - found), wrong=len(found - true))
    assert outcomes["wrong"] == 0
    assert outcomes["missed"] <= 0.01 * outcomes["right"]


def test_a_suspicion_that_noise_raised_costs_one_round():
    history = History(run_noise=0.3, a=[1.0] * 6)
    assert not walk(history).culprits
    assert history.rounds == history.jobs > 0


@pytest.mark.parametrize("search", [bisect, walk])
def test_noise_alone_blames_no_commit(search):
    found = [search(History(seed, 0.015, 0.04, a=[1.0] * 20)) for seed in range(500)]
    assert not any(each.culprits for each in found)
    assert sum(each.verdict == "no change" for each in found) >= 475


@pytest.mark.parametrize("search", [bisect, walk])
def test_the_first_commit_of_the_present_failures_is_found_and_stored(search):
    for length in range(3, 20):
        for first in range(1, length):
            history = History(capacity=1 + length % 3, a=[1.0] * first + [FAILS] * (length - first))
            found = search(history, **({"samples": 2} if search is walk else {}))
            states = [
                history.store.results[str(number)][history.targets[0].case].state for number in (first - 1, first)
            ]
            assert states == [State.MEASURED, State.FAILED]
            assert ([int(failure.since.hash) for failure in found.failures], found.culprits) == ([first], ())


def test_a_failure_at_both_ends_has_no_known_start_and_a_mended_one_is_none():
    assert [failure.since for failure in bisect(History(a=[FAILS] * 5)).failures] == [None]
    assert bisect(History(a=[FAILS, FAILS, 1.0])).failures == ()


def test_each_case_is_searched_at_its_own_threshold():
    history = History(strict=with_steps(9, {2: 1.03}), loose=with_steps(9, {6: 1.3}), usual=with_steps(9, {4: 1.1}))
    thresholds = {"strict": "2%", "^loo": 0.5}
    assert culprits(walk(history, thresholds=thresholds)) == {2, 4}
    assert culprits(bisect(history, thresholds=thresholds)) == {2, 4}
    assert culprits(bisect(history, thresholds=thresholds, threshold=0.2)) == {6}


def test_a_search_that_is_cut_again_and_again_loses_no_round():
    whole, cut = (History(a=with_steps(16, {11: 2})) for _ in range(2))
    bisect(whole)
    for _ in range(whole.rounds):
        cut.rounds_left = 1
        found = bisect(cut)
        assert [left.cause for left in found.unresolved] == ([] if found.culprits else [Obstacle.OUT_OF_TIME])
    assert (culprits(found), cut.rounds) == ({11}, whole.rounds)


def test_a_second_walk_compares_nothing():
    for seed in range(100):
        history = History(seed, 0.01, 0.03, a=with_steps(30, {17: 1.5}))
        walk(history)
        jobs = history.jobs
        walk(history, samples=0)
        assert history.jobs == jobs


def store(history, *values, **fields):
    for commit, value in zip(history.commits, values, strict=True):
        measurement = Measurement(history.targets[0].case, State.MEASURED, value)
        own = {name: each[int(commit.hash)] for name, each in fields.items()}
        history.store.save_results(None, commit, [(None, replace(measurement, **own))])


def test_one_slow_run_costs_one_comparison():
    history = History(a=[1.0] * 5)
    store(history, 1, 1, 1.3, 1, 1)
    assert (culprits(walk(history)), history.jobs) == (set(), 1)


def test_a_change_that_the_next_commit_undoes_is_found_twice():
    assert culprits(walk(History(a=[1.0, 1.0, 1.3, 1.0, 1.0]))) == {2, 3}


@pytest.mark.parametrize("means", [[1, 1.01, 1.08, 1.08], [1.08, 1, 1.3, 1.4]])
def test_a_rare_slow_call_is_suspected_where_the_mean_stands_out(means):
    history = History(a=[1.0] * 4)
    store(history, 1, 1, 1, 1, samples=[(1.0, 1.0)] * 4, mean=means)
    spans = suspects.find(history.session(), history.commits, history.targets, NO_CANDIDATES)
    assert [span.ends for span in spans] == [(1, 2)]


def test_tags_come_first_and_a_whole_branch_is_taken_from_its_newest_end():
    history = History(a=[1.0] * 41)
    commits = [replace(each, tags=("v",)) if each.hash in ("3", "33") else each for each in history.commits]

    def order(count, newest_first):
        chosen = sampling.choose(history.session(), commits, history.targets, count, newest_first=newest_first)
        return [int(commit.hash) for commit in chosen]

    assert order(6, True) == [40, 33, 3, 23, 13, 0]
    assert order(5, False) == [40, 0, 3, 33, 18]


def test_steering_finds_large_steps_in_far_fewer_rounds_and_still_confirms_them():
    rounds = Counter()
    for seed in range(40):
        steps = {seed + 1: 7} if seed % 2 else {seed + 1: 3, seed + 12: 3}
        for steer in (False, True):
            history = History(seed, noise=0.04, work=with_steps(64, steps))
            session, spans = history.session(threshold=0.2), [Span(history.targets[0], 0, 63)]
            found = narrow(session, history.commits, spans, steer=steer)
            assert culprits(found) == set(steps)
            assert all(len(each.evidence.rounds) >= 4 and each.evidence.interval for each in found.culprits)
            rounds[steer] += history.rounds
            measured = history.rounds
            narrow(history.session(threshold=0.2), history.commits, spans, steer=steer)
            assert history.rounds == measured
    assert rounds[True] < 0.7 * rounds[False]


def test_steering_spends_nothing_on_a_gain_on_the_way_to_a_slowdown():
    history = History(work=with_steps(64, {10: 0.2, 50: 14}))
    found = narrow(history.session(threshold=0.2), history.commits, [Span(history.targets[0], 0, 63)], steer=True)
    assert culprits(found) == {50}
    assert history.rounds <= 4 + 6 + 4  # the ends, one for each halving, and the confirmation
