"""A search doesn't rest on the proof."""

import pytest

from mlperf_track.search.narrowing import narrow
from mlperf_track.search.spans import Span
from tests.simulation import History, with_steps


def search(steps, reaching):
    history = History(work=with_steps(64, steps))
    history.reaching = reaching
    found = narrow(history.session(), history.commits, [Span(history.targets[0], 0, 63)])
    compared = {int(commit) for each in history.store.records for commit in (each.base, each.head)}
    return [int(each.commit.hash) for each in found.culprits], bool(found.searched_again), compared


def test_only_the_ends_and_commits_that_reach_the_case_are_measured():
    assert search({40: 2}, [10, 20, 40, 50]) == ([40], False, {0, 20, 39, 40, 63})


@pytest.mark.parametrize(("steps", "reaching"), [({40: 2}, []), ({40: 2}, [10]), ({5: 2, 40: 2}, [40])])
def test_a_culprit_that_a_wrong_proof_hides_is_found_by_a_second_search(steps, reaching):
    assert search(steps, reaching)[:2] == (list(steps), True)
