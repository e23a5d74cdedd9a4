from pathlib import Path

import pytest

from mlperf_track import walk
from mlperf_track.measure.progress import Budget
from tests import toy

SUITE = """
    import os, toy

    def track_seconds(): return toy.SECONDS * float(os.environ.get("MACHINE_PACE", 1))
    track_seconds.unit = "seconds"
"""


def history(*plateaus):
    return [f"SECONDS = {seconds}\n" for seconds, commits in plateaus for _ in range(commits)]


def found(project, report):
    return sorted((project.hashes.index(c["commit"]), c["kind"], c["status"]) for c in report["changes"])


def test_a_walk_confirms_a_change_and_its_undoing_and_a_later_one_refines(tmp_path):
    project = toy.project(tmp_path, history((1, 7), (2, 12), (1, 11)), SUITE)
    report = project.json("walk", "--no-explain", "--samples", "3", "--measure-all")
    expected = [(7, "regression", "confirmed"), (19, "improvement", "confirmed")]
    assert found(project, report) == expected
    assert report["coverage"]["measured"] <= 7
    assert Path(report["site"]).is_file()

    later = project.json("walk", "--no-explain", "--samples", "4", "--measure-all", "--fail-on-regression")
    assert found(project, later) == expected
    assert later["coverage"]["longest_gap"] < report["coverage"]["longest_gap"]


def test_a_slower_machine_is_refuted(tmp_path):
    project = toy.project(tmp_path, history((1, 8)), SUITE)
    project.track("run", "main~4")
    project.track("run", "main", env={"MACHINE_PACE": "2"})
    assert project.json("walk", "--no-explain")["changes"] == []
    assert found(project, project.json("walk", "--no-explain", "--include-refuted")) == [(4, "regression", "refuted")]


def test_the_first_commit_of_a_range_can_be_the_culprit(tmp_path):
    project = toy.project(tmp_path, history((1, 2), (2, 2)), SUITE)
    report = project.json("walk", "--no-explain", "main~2..main", "--fail-on-regression", code=1)
    assert found(project, report) == [(2, "regression", "confirmed")]


def test_a_spent_budget_still_publishes_and_states_the_gap(tmp_path):
    project = toy.project(tmp_path, history((1, 5), (2, 5)), SUITE)
    done = project.track("walk", "--budget", "0s")
    assert "longest unmeasured gap is 10 commits" in done.stdout
    assert done.stdout.startswith("The budget ran out, so the walk is unfinished. Nothing found so far.")
    assert "The budget covered 0 of 1 cases" in done.stderr
    assert (project.folder / "html" / "index.html").is_file()


def test_under_a_budget_a_case_gets_both_ends_before_the_whole_suite_gets_one(tmp_path):
    suite = """
        import os

        def track_logged(number):
            with open(os.environ["CALLS"], "a") as calls:
                print(number, os.environ["ASV_COMMIT"], file=calls)
            return 1

        track_logged.params = [0, 1]
    """
    project, calls = toy.project(tmp_path, history((1, 2)), suite), tmp_path / "calls"
    done = project.track("walk", "--budget", "1h", "--measure-all", env={"CALLS": str(calls)})
    assert calls.read_text().splitlines() == [f"{case} {commit}" for case in (0, 1) for commit in project.hashes[::-1]]
    assert "The budget covered" not in done.stderr


def test_a_commit_with_only_some_cases_is_still_a_gap(tmp_path):
    project = toy.project(tmp_path, history((1, 2)), SUITE + "    def track_other(): return 1\n")
    project.track("run", "main", "-b", "other")
    assert project.json("walk", "--budget", "0s")["coverage"] == {"commits": 2, "measured": 2, "longest_gap": 2}


def test_small_steps_add_up_to_a_candidate_with_its_range(tmp_path):
    project = toy.project(tmp_path, history((1, 1), (1.04, 1), (1.08, 1)), SUITE)
    report = project.json("walk", "--no-explain")
    assert found(project, report) == [(2, "regression", "candidate")]
    assert report["changes"][0]["previous_commit"] == project.hashes[0]


def test_a_walk_that_gets_no_value_says_why(tmp_path):
    project = toy.project(tmp_path, history((1, 1)), "def track_nothing(): return float('nan')")
    assert "No selected case gave a value in virtualenv" in project.track("walk").stderr


def test_what_one_environment_leaves_of_the_budget_goes_to_one_that_came_before_it():
    class Part:
        targets = ("a case",)

        def __init__(self, turns):
            self.turns, self.hours = turns, []

        def take_turn(self, budget):
            self.hours.append(budget.left / 3600)
            self.is_finished = len(self.hours) == self.turns

        def warn(self):
            pass

    needy, quick = Part(turns=2), Part(turns=1)
    walk._work([needy, quick], Budget(100 * 3600), None, 0, False)
    assert (needy.hours, len(quick.hours)) == (pytest.approx([50, 100], rel=0.01), 1)
