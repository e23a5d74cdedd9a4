"""Stored rounds: what is reused, what is extended, and what starts again."""

from dataclasses import replace

import pytest

from mlperf_track.evidence.verdicts import at_threshold
from mlperf_track.measure.progress import Budget
from mlperf_track.model.comparisons import Estimator, Stop
from tests.simulation import History


def compare(history, rounds=None, **options):
    history.rounds_left = rounds
    (result,) = history.session(**options).comparer.compare_afresh(*history.commits, history.targets, Budget())
    return result


def search(history, **options):
    history.rounds_left = None
    (result,) = history.session(**options).comparer.compare({tuple(history.commits): history.targets}, Budget())
    return result


@pytest.mark.parametrize("go_on", [compare, search])
def test_a_cut_comparison_goes_on_from_its_rounds(go_on):
    history = History(noise=0.001, a=[1, 2])
    cut = compare(history, rounds=3)
    assert (cut.verdict, cut.stop) == ("inconclusive", Stop.OUT_OF_TIME)
    done = go_on(history)
    assert (done.verdict, done.rounds[:3], history.rounds) == ("slower", cut.rounds, len(done.rounds))


@pytest.mark.parametrize("go_on", [compare, search])
@pytest.mark.parametrize("edit", [{"suite_digest": "edited"}, {"pins": "edited"}, {"packages": {"numpy": "2.1"}}])
def test_it_starts_again_once_its_inputs_have_changed(go_on, edit):
    history = History(noise=0.001, a=[1, 2])
    cut = compare(history, rounds=3)
    vars(history).update(edit)
    assert not set(go_on(history).rounds) & set(cut.rounds)


def test_compare_repeats_a_finished_comparison_and_a_search_reuses_it_at_any_threshold():
    history = History(noise=0.001, a=[1, 1.3])
    assert not set(compare(history).rounds) & set(compare(history).rounds)
    rounds = history.rounds
    assert [search(history, threshold=each).verdict for each in (0.01, 0.05, 0.5)] == ["slower", "slower", "same"]
    assert (history.rounds, len(history.store.records)) == (rounds, 2)


def test_a_stricter_threshold_extends_the_rounds():
    history = History(noise=0.01, a=[1, 1])
    loose = compare(history, threshold=0.5)
    assert at_threshold(loose, 0.03).stop is Stop.OTHER_THRESHOLD
    strict = search(history, threshold=0.03)
    assert (strict.verdict, strict.rounds[: len(loose.rounds)]) == ("same", loose.rounds)
    assert at_threshold(strict, 0.5).interval == loose.interval


def test_an_older_estimators_verdict_stands_and_its_rounds_are_never_pooled():
    history = History(noise=0.01, a=[1, 1])
    old = replace(compare(history, threshold=0.5), estimator=Estimator.MEDIAN, inputs=None)
    history.store.records[:] = [old]
    assert search(history, threshold=0.5) == old
    assert not set(search(history, threshold=0.03).rounds) & set(old.rounds)
