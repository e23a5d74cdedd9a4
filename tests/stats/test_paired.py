import math
import random

import pytest

from mlperf_track.stats.paired import ERROR_RATE, LOOKS, Outcome, judge, round_levels


def sequential(rng, effect, noise, threshold=0.05, family=1):
    """Stop at the first clear look, as the tracker does. One process in twenty is far off."""
    rounds = []
    for _ in range(LOOKS[-1]):
        spread = noise * (5 if rng.random() < 0.05 else 1)
        rounds.append((1.0, effect * math.exp(rng.gauss(0, spread))))
        if len(rounds) in LOOKS and (outcome := judge(rounds, threshold, family).outcome) is not Outcome.UNCLEAR:
            return outcome
    return Outcome.UNCLEAR


def share(outcome, trials, **options):
    rng = random.Random(1)
    return sum(sequential(rng, **options) is outcome for _ in range(trials)) / trials


def test_repeated_looks_keep_the_error_rate_even_with_no_threshold_to_help():
    assert share(Outcome.DIFFERENT, 1000, effect=1, noise=0.1, threshold=1e-9) <= ERROR_RATE


def test_a_change_at_the_threshold_is_rarely_called_same():
    assert share(Outcome.SAME, 500, effect=1.05, noise=0.02) <= ERROR_RATE


@pytest.mark.parametrize(("effect", "outcome"), [(1, Outcome.SAME), (1.1, Outcome.DIFFERENT), (0.5, Outcome.DIFFERENT)])
def test_clear_cases_are_decided(effect, outcome):
    assert share(outcome, 200, effect=effect, noise=0.02) >= 0.97


def test_many_cases_need_more_evidence():
    rounds = [(1, 1.2), (1, 1.22), (1, 1.18), (1, 1.21)]
    assert judge(rounds, 0.05).outcome is Outcome.DIFFERENT
    assert judge(rounds, 0.05, family=1000).outcome is Outcome.UNCLEAR


@pytest.mark.parametrize(("family", "needed"), [(1, 4), (2, 6), (10, 8), (149, 11)])
def test_equal_rounds_of_a_value_that_may_flip_must_be_too_many_for_luck(family, needed):
    outcomes = {look: judge([(100, 200)] * look, 0.05, family, may_flip=True).outcome for look in LOOKS}
    assert [look for look in LOOKS if outcomes[look] is Outcome.DIFFERENT] == list(LOOKS[LOOKS.index(needed) :])


def test_no_sign_of_a_change_comes_before_a_verdict():
    quiet, suggestive = [(1, 0.97), (1, 1.03)] * 2, [(1, 1.01), (1, 1.07)] * 2
    assert (judge(quiet, 0.05).outcome, judge(quiet, 0.05).no_sign) == (Outcome.UNCLEAR, True)
    assert not judge(suggestive, 0.05).no_sign
    assert judge([(1, 0.98), (1, 1.11)] * 10, 0.05).no_sign


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_no_verdict_between_looks(count):
    assert judge([(1, 2)] * count, 0.05).outcome is Outcome.UNCLEAR


@pytest.mark.parametrize(
    ("pair", "outcome"), [((0, 0), Outcome.SAME), ((0, 3), Outcome.DIFFERENT), ((-10, -10.1), Outcome.SAME)]
)
def test_values_that_have_no_ratio(pair, outcome):
    estimate = judge([pair] * 4, 0.05)
    assert (estimate.outcome, estimate.interval) == (outcome, None)
    assert (estimate.before, estimate.after) == pytest.approx(pair)


def test_the_machines_pace_and_a_cold_sample_cancel_within_a_round():
    base, head = round_levels([(1, 50), (1, 1.1), (3, 3.3), (2, 2.2), (9, 9.9)])
    assert head / base == pytest.approx(1.1)
