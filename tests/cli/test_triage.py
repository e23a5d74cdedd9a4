import pytest

from mlperf_track.analysis.changes import analyse
from mlperf_track.project import open_project
from mlperf_track.store.triage import load_decisions, triage_path
from tests import toy
from tests.stored import Folder

COMMITS = 40


def steps(*changes):
    """Levels that start at 1, and change by each (commit, factor)."""
    levels = [1.0] * COMMITS
    for commit, factor in changes:
        levels[commit:] = [level * factor for level in levels[commit:]]
    return levels


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path, commits=COMMITS)
    folder.history(time_a=steps((15, 1.3)), time_b=steps())
    return folder


def open_regressions(folder):
    changes = analyse(folder.project()).changes
    return sorted((c.case.name, folder.hashes.index(c.commit.hash)) for c in changes if c.is_open_regression)


def test_an_accepted_change_no_longer_fails_until_the_entry_is_removed(folder):
    folder.cli("detect", "--fail-on-regression", code=1)
    folder.cli("triage", "accept", folder.hashes[15][:7], "-m", 'A "fix" for\nZoë')
    folder.cli("detect", "--fail-on-regression")
    assert analyse(folder.project()).changes[0].triage.note == 'A "fix" for\nZoë'
    assert folder.cli("triage", "list").stdout.split()[:3] == ["1", "accept", folder.hashes[15][:8]]
    folder.cli("triage", "remove", 1)
    folder.cli("detect", "--fail-on-regression", code=1)


def test_a_note_leaves_the_change_open(folder):
    toy.git(folder.repo, "tag", "v2", folder.hashes[15])
    folder.cli("triage", "note", "v2", "-m", "Under review")
    (change,) = analyse(folder.project()).changes
    assert (change.triage.note, change.is_open_regression) == ("Under review", True)


@pytest.mark.parametrize(
    ("time_a", "time_b", "still_open"),
    [
        (steps((13, 1.3)), steps(), []),
        (steps((17, 1.3)), steps(), []),
        (steps((18, 1.3)), steps(), [("suite.time_a", 18)]),
        (steps((15, 1.3), (28, 1.3)), steps(), [("suite.time_a", 28)]),
        (steps((15, 1.3)), steps((16, 1.3)), [("suite.time_b", 16)]),
        (steps((15, 3.0)), steps(), [("suite.time_a", 15)]),
    ],
    ids=["earlier", "later", "too far", "a second change", "another benchmark", "far larger"],
)
def test_an_acceptance_follows_its_change_and_covers_no_other(folder, time_a, time_b, still_open):
    folder.cli("triage", "accept", folder.hashes[15])
    folder.history(time_a=time_a, time_b=time_b)
    assert open_regressions(folder) == still_open


def test_an_acceptance_survives_when_a_gap_is_measured(folder):
    for commit in folder.hashes[10:25]:
        next(folder.results.glob(f"box/{commit[:8]}-*")).unlink()
    folder.cli("triage", "accept", folder.hashes[25])
    folder.history(time_a=steps((15, 1.3)), time_b=steps())
    assert open_regressions(folder) == []


def test_an_acceptance_survives_the_exclusion_of_its_commit(folder):
    folder.cli("triage", "accept", folder.hashes[15])
    folder.cli("triage", "exclude", folder.hashes[15])
    (change,) = analyse(folder.project()).changes
    assert (change.commit.hash, change.triage.accepted) == (folder.hashes[16], True)


def test_a_selection_accepts_only_those_benchmarks(folder):
    folder.history(time_a=steps((15, 1.3)), time_b=steps((15, 1.3)), **{f"time_{n}": steps() for n in range(6)})
    folder.cli("triage", "accept", folder.hashes[15], "-b", "time_b")
    assert open_regressions(folder) == [("suite.time_a", 15)]


def test_a_muted_benchmark_keeps_its_values_and_reports_nothing(folder):
    folder.cli("triage", "mute", "suite.time_a")
    assert folder.changes() == []
    assert [series.muted for series in folder.lane().series] == [True, False]


def test_an_excluded_run_is_counted_and_its_file_stays(folder):
    twin = folder.run(3, {"suite.time_a": 9.0}, machine="twin")
    folder.cli("triage", "exclude", folder.hashes[3], "--machine", "twin")
    timeline = folder.timeline()
    assert (timeline.left_out, len(timeline.lanes[0].commits)) == ({"excluded by triage": 1}, COMMITS)
    assert twin.exists()


def test_a_file_written_by_hand_is_obeyed_and_keeps_its_comments(folder):
    path = folder.path / "triage.toml"
    text = f'# Ours\r\n[[accept]]\r\ncommit = "{folder.hashes[15][:8].upper()}"  # known'
    path.write_bytes(text.encode("utf-8-sig"))
    assert open_regressions(folder) == []
    folder.cli("triage", "mute", "time_b")
    assert "Already in" in folder.cli("triage", "mute", "time_b").stdout
    assert "# Ours" in path.read_text() and "# known" in path.read_text()
    assert len(load_decisions(folder.project().config).entries()) == 2


def test_each_tracked_project_has_its_own_file(folder):
    folder.cli("triage", "mute", "time_a")
    releases = open_project(folder.path / "asv.conf.json", releases="transformers>=4").config
    assert triage_path(releases) == folder.path / "triage-transformers.toml"
    assert load_decisions(releases).entries() == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["accept", "main"], "no benchmark changed at main; there are changes at"),
        (["accept", "nowhere"], "'nowhere' is not a commit"),
        (["mute", "suite.time_aa"], "did you mean 'suite.time_a'"),
        (["mute", "("], "not a regular expression"),
        (["exclude", "main", "--machine", "bx"], "did you mean 'box'"),
        (["remove", "1"], "no entry 1"),
    ],
)
def test_a_decision_about_nothing_is_refused(folder, arguments, cause):
    assert cause in folder.cli("triage", *arguments, code=2).stderr
    assert not (folder.path / "triage.toml").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 2", "format version 2"),
        ("[[mutes]]", "did you mean 'mute'"),
        ("[[mute]]\nbnch = 'a'", "did you mean 'bench'"),
        ("[mute]\nbench = 'a'", "double brackets"),
        ("[[exclude]]\ncommit = 'main'", "hash"),
        ("<<<<<<< HEAD", "line 1"),
    ],
)
def test_a_faulty_file_is_named_and_left_alone(folder, text, cause):
    (folder.path / "triage.toml").write_text(text)
    error = folder.cli("triage", "mute", "time_a", code=2).stderr
    assert "triage.toml" in error and cause in error
    assert (folder.path / "triage.toml").read_text() == text
