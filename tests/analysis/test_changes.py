"""Stored results and comparisons in, changes out, through a real results folder and repository."""

import json

import numpy as np
import pytest

from mlperf_track.analysis import detection_cache
from mlperf_track.analysis.changes import analyse
from mlperf_track.model.benchmarks import Case, RunFacts
from mlperf_track.model.comparisons import Comparison, Verdict
from mlperf_track.model.errors import TrackError
from mlperf_track.model.explanations import Explanation
from tests import toy
from tests.stored import Folder, entry

CASE = Case("suite.time_a")
TESTBED = {"machine": "box", "env_name": "virtualenv-py3.11"}
DOUBLED = [1] * 8 + [2] * 8


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path, commits=40)
    folder.listing(entry("suite.time_a"), entry("suite.time_b"))
    return folder


def compare(folder, base, head, factor, verdict=None, **fields):
    """Store a paired comparison in which the time grew by `factor`."""
    verdict = verdict or (Verdict.SAME if factor == 1 else Verdict.SLOWER if factor > 1 else Verdict.FASTER)
    ends = [folder.hash(end) if isinstance(end, int) else end for end in (base, head)]
    adjacent = isinstance(head, str) or head == base + 1
    fields = {"version": "v1", "adjacent": adjacent, **TESTBED, **fields}
    figures = 1.0, float(factor), 1 / factor, (0.99 / factor, 1.01 / factor)
    folder.project().store.save_comparisons([Comparison(CASE, *ends, verdict, *figures, **fields)])


def changes(folder, **options):
    """As (previous commit, commit, kind, status), oldest first."""
    place = folder.hashes.index
    found = analyse(folder.project(), **options).changes
    return sorted((place(each.previous_commit.hash), place(each.commit.hash), each.kind, each.status) for each in found)


def level_starts(folder):
    (levels,) = analyse(folder.project()).levels.values()
    return [level.start for level in levels[0]]


def configure_asv(folder, **keys):
    path = folder.path / "asv.conf.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def test_a_confirmation_gives_the_change_its_figures(folder):
    folder.history(time_a=DOUBLED)
    compare(folder, 7, 8, 1.9)
    folder.project().store.save_explanations([Explanation(CASE, folder.hash(7), folder.hash(8), notes=("why",))])
    (change,) = analyse(folder.project()).changes
    assert (change.status, change.after, change.speedup, change.unmeasured) == ("confirmed", 1.9, 1 / 1.9, 0)
    assert (change.evidence.interval, change.explanation.notes) == (change.interval, ("why",))


def test_a_confirmation_lapses_when_a_commit_comes_between(folder):
    folder.history(time_a=DOUBLED)
    compare(folder, 6, 8, 2, adjacent=True)
    assert [status for *_, status in changes(folder)] == ["candidate"]


def test_a_confirmed_step_in_a_short_series_is_not_noise(folder):
    folder.history(time_a=[20, 21, 1.8, 1.2, 0.95, 1.1])
    assert analyse(folder.project()).too_noisy
    compare(folder, 1, 2, 0.05)
    assert analyse(folder.project()).too_noisy == []


def test_a_confirmation_nearby_moves_the_change_and_its_level(folder):
    folder.history(time_a=DOUBLED)
    compare(folder, 8, 9, 2)
    assert changes(folder) == [(8, 9, "regression", "confirmed")]
    assert level_starts(folder) == [0, 9]


def test_a_confirmation_needs_neither_a_candidate_nor_rows_of_its_own(folder):
    for number, value in {0: 1, 20: 1, 39: 2}.items():
        folder.run(number, {"suite.time_a": value})
    compare(folder, 20, 39, 2)
    assert changes(folder) == [(20, 39, "regression", "candidate")]
    compare(folder, 25, 30, 2)
    assert changes(folder) == [(25, 30, "regression", "candidate")]
    compare(folder, 27, 28, 2)
    assert changes(folder) == [(27, 28, "regression", "confirmed")]
    assert level_starts(folder) == [0, 2]


@pytest.mark.parametrize(
    ("factor", "verdict", "statuses"),
    [(1, None, ["refuted"]), (0.5, None, ["confirmed", "refuted"]), (1.04, Verdict.INCONCLUSIVE, ["candidate"])],
)
def test_a_comparison_of_its_own_commits_judges_a_candidate(folder, factor, verdict, statuses):
    folder.history(time_a=DOUBLED)
    compare(folder, 7, 8, factor, verdict)
    assert [status for *_, status in changes(folder)] == statuses
    assert level_starts(folder) == ([0] if statuses == ["refuted"] else [0, 8])


def test_the_newest_decisive_comparison_wins(folder):
    folder.history(time_a=DOUBLED)
    compare(folder, 7, 8, 2, measured_at=1)
    compare(folder, 7, 8, 1, measured_at=2)
    compare(folder, 7, 8, 1.04, Verdict.INCONCLUSIVE, measured_at=3)
    assert changes(folder) == [(7, 8, "regression", "refuted")]


def test_a_wide_difference_supports_the_candidate_inside_it(folder):
    folder.history(time_a=DOUBLED)
    compare(folder, 0, 15, 2)
    compare(folder, 4, 12, 2)
    (change,) = analyse(folder.project()).changes
    assert (change.commit.hash, change.status, change.evidence.base) == (folder.hash(8), "candidate", folder.hash(4))


@pytest.mark.parametrize("fields", [{"version": "old"}, {"env_name": "other"}, {"paired": False}])
def test_other_comparisons_are_no_evidence(folder, fields):
    folder.history(time_a=DOUBLED)
    compare(folder, 7, 8, 1, **fields)
    assert changes(folder) == [(7, 8, "regression", "candidate")]


def test_an_open_pull_request_is_no_change_of_the_history(folder):
    folder.history(time_a=[1] * 16)
    head = toy.git(folder.repo, "commit-tree", "-p", folder.hash(15), "-m", "Proposal", "main^{tree}")
    compare(folder, 15, head, 2)
    assert analyse(folder.project()).changes == []


def test_a_confirmed_change_under_todays_threshold_is_left_out(folder):
    folder.history(time_a=[1] * 8 + [1.1] * 8)
    compare(folder, 7, 8, 1.1)
    assert changes(folder, threshold=0.2) == []


def test_only_a_full_recovery_undoes_and_open_regressions_come_first(folder):
    folder.history(time_a=[1] * 10 + [4] * 10 + [1] * 20, time_b=[1] * 15 + [2] * 15 + [1.3] * 10)
    found = analyse(folder.project()).changes
    assert [(folder.hashes.index(each.commit.hash), each.undone) for each in found] == [
        (15, False),
        (20, False),
        (30, False),
        (10, True),
    ]


@pytest.mark.parametrize(
    ("machine", "code", "speedups"), [(1.3, 1, []), (1.3, 2, [0.5]), (1, 1.3, [1 / 1.3]), (0.7, 1.3 / 0.7, [1 / 1.3])]
)
def test_calibration_tells_a_slower_machine_from_slower_code(folder, machine, code, speedups):
    folder.history(time_a=[1] * 10 + [machine * code] * 10)
    for number, noise in enumerate(np.random.default_rng(0).normal(1, 0.005, 20).tolist()):
        calibration = noise * (machine if number >= 10 else 1)
        folder.project().store.save_facts(
            RunFacts(folder.hash(number), **TESTBED, measured_at=0, calibration=calibration)
        )
    analysis = analyse(folder.project())
    assert [change.speedup for change in analysis.changes] == pytest.approx(speedups, rel=0.02)
    assert any("machine's own speed" in warning for warning in analysis.warnings) == (not speedups)


def test_asvs_settings_for_single_benchmarks(folder):
    steps = [1] * 10 + [1.1] * 10 + [2] * 10
    folder.history(time_a=steps, time_b=steps)
    configure_asv(folder, regressions_thresholds={".*_a": 0.2}, regressions_first_commits={".*_b": None})
    assert changes(folder) == [(19, 20, "regression", "candidate")]
    assert len(changes(folder, threshold=0.05)) == 2
    configure_asv(folder, regressions_thresholds={}, regressions_first_commits={".*": "main~25"})
    assert changes(folder) == [(19, 20, "regression", "candidate")] * 2
    configure_asv(folder, regressions_thresholds={"(": 0.2})
    with pytest.raises(TrackError, match="regressions_thresholds"):
        changes(folder)


def test_the_cache_gives_what_detection_would(folder, monkeypatch):
    monkeypatch.setattr(detection_cache, "WORTH_CACHING", 0)
    folder.history(time_a=DOUBLED)
    cold = analyse(folder.project())
    (cache,) = folder.results.rglob("changes-*")
    written = cache.stat().st_ino
    warm = analyse(folder.project())
    assert (warm.changes, warm.levels, cache.stat().st_ino) == (cold.changes, cold.levels, written)
    cache.write_bytes(cache.read_bytes()[:50])
    assert analyse(folder.project()).changes == cold.changes
    folder.run(8, {"suite.time_a": 1})
    assert changes(folder) == [(8, 9, "regression", "candidate")]


def test_a_branch_that_was_never_merged_is_no_baseline(folder):
    folder.history(time_a=[1] * 16)
    base = toy.git(folder.repo, "commit-tree", "-p", folder.hash(9), "-m", "Faster", "main^{tree}")
    compare(folder, base, folder.hash(15), 2, adjacent=False)
    assert analyse(folder.project()).changes == []


def test_an_explanation_of_a_wider_range_is_not_a_commits_own(folder):
    folder.history(time_a=DOUBLED)
    folder.project().store.save_explanations([Explanation(CASE, folder.hash(3), folder.hash(8), notes=("all",))])
    assert [change.explanation for change in analyse(folder.project()).changes] == [None]


def test_a_confirmation_outlasts_an_edit_that_replaces_its_own_commits_value(folder):
    folder.history(time_a=[1] * 8)
    compare(folder, 7, 8, 2)
    folder.run(8, {"suite.time_a": [[5.0], [], "v2"]})
    assert changes(folder) == [(7, 8, "regression", "confirmed")]


@pytest.mark.parametrize("fresh_clone", [False, True])
def test_a_commit_that_a_force_push_removed_fails_no_gate(folder, fresh_clone):
    folder.history(time_a=[1] * 32 + [2] * 8)
    compare(folder, 31, 32, 2)
    folder.cli("detect", "--fail-on-regression", code=1)
    toy.git(folder.repo, "reset", "--hard", folder.hash(31))
    if fresh_clone:
        toy.git(folder.repo, "reflog", "expire", "--expire=now", "--all")
        toy.git(folder.repo, "gc", "--prune=now")
    folder.cli("detect", "--fail-on-regression")

    toy.git(folder.repo, "commit", "--allow-empty", "-m", "The same again")
    folder.run(41, {"suite.time_a": 2}, commit=toy.git(folder.repo, "rev-parse", "main"))
    compare(folder, 31, toy.git(folder.repo, "rev-parse", "main"), 2)
    folder.cli("detect", "--fail-on-regression", code=1)


def test_a_removed_improvement_makes_no_regression_of_the_commit_after_it(folder):
    folder.history(time_a=[2] * 20 + [1] * 10)
    toy.git(folder.repo, "reset", "--hard", folder.hash(19))
    for number in range(41, 51):
        toy.git(folder.repo, "commit", "--allow-empty", "-m", f"Instead {number}")
        folder.run(number, {"suite.time_a": 2 + number / 1e4}, commit=toy.git(folder.repo, "rev-parse", "main"))
    assert [change.removed for change in analyse(folder.project()).changes] == [True, True]


@pytest.mark.parametrize(("thresholds", "cause"), [({"(": "5%"}, "regular expression"), ({"a": 5}, "ambiguous")])
def test_a_bad_entry_of_thresholds_is_named(folder, thresholds, cause):
    folder.configure(thresholds=thresholds)
    with pytest.raises(TrackError, match=f"in thresholds.*{cause}"):
        changes(folder)
