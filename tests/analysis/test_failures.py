"""Since when a case fails, and what a regression still costs at the tip."""

import json
import math

import pytest

from mlperf_track.model.benchmarks import RunFacts, State
from tests.stored import Folder, entry

FAILED = [[None], [], "v1"]


def detect(folder):
    return json.loads(folder.cli("detect", "--format", "json").stdout)


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path, commits=40)
    folder.listing(*(entry(f"suite.time_{name}") for name in "abc"))
    return folder


def test_a_failure_dates_from_the_start_of_its_present_run_and_shows_the_gap_before_it(folder):
    for number in (0, 10, 20, 30, 39):
        twice = FAILED if number in (10, 30, 39) else 1
        folder.run(number, {"suite.time_a": twice, "suite.time_b": FAILED, "suite.time_c": FAILED if not number else 1})
    twice, always = detect(folder)["failures"]
    assert [twice[key] for key in ("commit", "since", "previous_commit")] == list(map(folder.hash, (39, 30, 20)))
    assert twice["unmeasured"] == 9
    assert (always["since"], always["previous_commit"], always["unmeasured"]) == (folder.hash(0), None, None)
    assert "somewhere in these 10 commits" in " ".join(folder.cli("detect").stdout.split())


def test_a_case_that_a_later_run_left_out_still_fails_and_is_not_skipped(folder):
    params = [["1", "2", "3"]]
    folder.listing(entry("suite.time_a", params=params, param_names=["n"]))
    for number, values in enumerate(([1, 1, math.nan], [1, None, math.nan], [1, math.nan, math.nan])):
        folder.run(number, {"suite.time_a": [values, params, "v1"]})
        folder.project().store.save_facts(RunFacts(folder.hash(number), "box", "virtualenv-py3.11", 0))
    assert [(each["benchmark"], each["since"]) for each in detect(folder)["failures"]] == [
        ("suite.time_a(2)", folder.hash(1))
    ]
    assert len(folder.lane().series) == 2
    assert State.SKIPPED not in folder.lane().states


def test_regressions_are_ranked_by_what_is_left_of_them_at_the_tip(folder):
    mostly_won_back = [1] * 10 + [8] * 20 + [1.2] * 10
    folder.history(noise=0, time_a=mostly_won_back, time_b=[1] * 20 + [1.5] * 20, time_removed=[1] * 5 + [9] * 35)
    costs = [(each["commit"], each["cost"]) for each in detect(folder)["changes"] if each["kind"] == "regression"]
    assert costs == [
        (folder.hash(20), pytest.approx(math.log(1.5))),
        (folder.hash(10), pytest.approx(math.log(1.2))),
        (folder.hash(5), 0),
    ]


def test_a_machine_that_was_given_up_says_nothing_about_the_tip(tmp_path):
    folder = Folder(tmp_path)
    folder.listing(entry("suite.time_a"), entry("suite.time_b"))
    for number in range(12):
        folder.run(number, {"suite.time_a": 1 + (number > 5), "suite.time_b": FAILED}, machine="old", cpu="Old CPU")
    folder.run(24 * 100, {"suite.time_a": 1, "suite.time_b": 1})
    found = detect(folder)
    assert ([each["cost"] for each in found["changes"]], [each["old"] for each in found["failures"]]) == ([0], [True])
    assert folder.cli("detect").stdout.startswith("1 open regression in")
