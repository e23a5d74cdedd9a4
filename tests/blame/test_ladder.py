"""The whole command, on a package from loopback whose slowdowns are sleeps."""

import json

import pytest

from tests import package_index, toy
from tests.blame.library import BACKEND, FAST, PYPROJECT, SLOW, folder_with, source

SCRIPT = "import toy\n\n%time answer = toy.work()\n"
CULPRIT = 5


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """toy 1.0 to 1.5, whose work got slow in 1.3. 1.2 fails and 1.4 is yanked. Others have one fault each."""
    root = tmp_path_factory.mktemp("blame")
    sources = [source(FAST)] * CULPRIT + [source(SLOW, result=2)] * 3
    first = {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, "toy/__init__.py": sources[0]}
    hashes = toy.library(root / "repo", [first, *sources[1:]])
    for tag, position in {"v1.00": 0, "v1.01": 2, "v1.02": 3, "v1.03": 7}.items():
        toy.git(root / "repo", "tag", tag, hashes[position])
    with pytest.MonkeyPatch.context() as patch, package_index.serving(patch) as index:
        link = f"Project-URL: Source, {(root / 'repo').as_uri()}\n"
        releases = [source(FAST), source(FAST), "raise ImportError('broken')", *[source(SLOW, result=2)] * 3]
        for minor, text in enumerate(releases):
            index.publish("toy", f"1.{minor}", text, day=minor + 1, yanked=minor == 4, metadata=link)
        index.publish("toy", "1.6rc1", source(FAST, result=2), day=7)
        for version, seconds in {"1": FAST, "2": SLOW}.items():
            lost = f"Project-URL: Source, {(root / 'gone').as_uri()}\n"
            dropped = ["engine"] if version == "1" else []
            index.publish("lost", version, source(seconds), day=int(version), metadata=lost, requires=dropped)
        for day, seconds in {1: FAST, 3: FAST, 5: SLOW, 7: SLOW}.items():
            index.publish("engine", str(day), source(seconds), day=day)
        for day in (2, 8):
            index.publish("front", str(day), "from engine import work", requires=["engine"], day=day)
        for version, seconds in {"1.1": FAST, "1.3": SLOW}.items():
            index.publish("compiled", version, source(seconds), files={"compiled/_core.so": "x"}, metadata=link)
        yield root, hashes, index


@pytest.fixture(scope="module")
def asked(world):
    project = folder_with(world[0] / "empty", SCRIPT)
    return project, project.track("blame", "repro.py", "toy", "1.0..", "--format", "json")


def test_it_goes_down_to_the_commit_and_the_function_in_the_repository_that_the_metadata_names(world, asked):
    report, hashes = json.loads(asked[1].stdout), world[1]
    (culprit,) = report["culprits"]
    assert report["verdict"] == "found"
    assert {key: culprit[key] for key in ("line", "package", "release", "previous_release", "kind", "subject")} == {
        "line": 3,
        "package": "toy",
        "release": "1.3",
        "previous_release": "1.1",
        "kind": "regression",
        "subject": f"Change {CULPRIT}",
    }
    assert (culprit["commit"], culprit["previous_commit"]) == (hashes[CULPRIT], hashes[CULPRIT - 1])
    assert culprit["interval"][0] <= culprit["speedup"] <= culprit["interval"][1] < 1
    assert culprit["functions"][0]["name"] == "wait"
    assert culprit["output_changed"] is True
    assert report["command"] == "mlperf-track blame repro.py toy 1.0..1.5"


def test_releases_that_are_yanked_or_fail_are_named(asked):
    skipped = {each["release"]: each["reason"] for each in json.loads(asked[1].stdout)["skipped"]}
    assert skipped.keys() == {"toy 1.2", "toy 1.4"}
    assert "broken" in skipped["toy 1.2"]
    assert "yanked" in skipped["toy 1.4"]


def test_each_rung_is_told_before_the_next_is_sought(asked):
    log = asked[1].stderr
    order = ["Statement: line 3", "releases of toy", "Release: line 3", "Bisecting the repository", "Commit: line 3"]
    assert sorted(order, key=log.index) == order


def test_a_second_run_measures_nothing_and_its_markdown_can_be_pasted(world, asked):
    project, _ = asked
    done = project.track("blame", "repro.py", "toy", "1.0..", "--format", "markdown")
    assert not any(word in done.stderr for word in ("Comparing", "Explaining", "Building"))
    for text in (
        world[1][CULPRIT][:8],
        "toy 1.3, after 1.1",
        "× slower (",
        "| wait",
        "blame repro.py toy 1.0..1.5",
        SCRIPT,
    ):
        assert text in done.stdout
    assert sorted(path.name for path in project.folder.iterdir()) == [".mlperf-track", "repro.py"]
    assert (project.folder / ".mlperf-track/.gitignore").read_text() == "*\n"


def test_an_unreachable_repository_ends_at_the_release_with_the_command_that_goes_on(world):
    project = folder_with(world[0] / "lost", "import lost\nlost.work()\n")
    shown = project.track("blame", "repro.py", "lost", "1..2").stdout
    assert "Release  lost 2, after 1" in shown
    assert "cannot clone" in shown
    assert "engine" not in shown  # only the good end requires it, and both get it
    assert shown.endswith("mlperf-track blame repro.py lost 1..2 --source-repo PATH_OR_URL\n")
    (culprit,) = project.json("blame", "repro.py", "lost", "1..2", "--no-bisect")["culprits"]
    assert (culprit["commit"], culprit["subject"], culprit["functions"][0]["name"]) == (None, None, "wait")


def test_a_dependency_that_moved_meanwhile_is_followed_before_no_change_is_reported(world):
    project = folder_with(world[0] / "front", "import front\nfront.work()\n")
    report = project.json("blame", "repro.py", "front", "2..8")
    assert [(each["package"], each["release"], each["line"]) for each in report["culprits"]] == [("engine", "5", 2)]
    assert "engine 1 → 7 carries the change of line 2" in report["notes"][0]
    assert report["culprits"][0]["next_command"].startswith("mlperf-track blame repro.py engine 3..5 --source-repo")


def test_compiled_builds_that_would_overrun_the_budget_are_not_started(world, monkeypatch):
    monkeypatch.setattr("mlperf_track.blame.origin.SECONDS_PER_MEGABYTE", 1e12)
    project = folder_with(world[0] / "compiled", "import compiled\n%time compiled.work()\n")
    done = project.track("blame", "repro.py", "compiled", "1.1..1.3", "--budget", "1h", "--format", "json")
    (culprit,) = json.loads(done.stdout)["culprits"]
    assert (culprit["commit"], culprit["next_command"]) == (None, "mlperf-track blame repro.py compiled 1.1..1.3")
    assert "the builds would overrun the budget. compiled is compiled" in culprit["notes"][0]
    assert "Building" not in done.stderr


def test_an_end_that_fails_is_skipped_so_no_change_is_not_claimed_for_the_whole_range(asked):
    report = asked[0].json("blame", "repro.py", "toy", "1.2..1.5", "--threshold", "50%")
    assert report["verdict"] == "inconclusive"
    assert "broken" in {each["release"]: each["reason"] for each in report["skipped"]}["toy 1.2"]


def test_a_range_that_does_not_affect_the_script_is_no_change(asked):
    report = asked[0].json("blame", "repro.py", "toy", "1.3..1.5", "--threshold", "50%")
    assert (report["verdict"], report["culprits"]) == ("no change", [])


def test_pre_takes_in_prereleases_and_gains_are_followed(asked):
    (culprit,) = asked[0].json("blame", "repro.py", "toy", "1.5..", "--pre")["culprits"]
    assert (culprit["release"], culprit["kind"]) == ("1.6rc1", "improvement")


def test_a_spent_budget_is_inconclusive(asked):
    assert asked[0].json("blame", "repro.py", "toy", "1.1..1.5", "--budget", "0s")["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("script", "arguments", "message"),
    [
        (SCRIPT, "toy 1.3..1.0", "is reversed"),
        (SCRIPT, "toy 1.0..1.9", "toy has no release 1.9: the nearest is 1.5"),
        (SCRIPT, "toi 1.0..1.3", "no package named 'toi'"),
        (SCRIPT, "toy 1.0..1.3 --source-repo nowhere", "neither a folder nor a URL"),
        (SCRIPT, "toy", "give either PACKAGE GOOD..BAD or both"),
        ("import json\njson.dumps(1)", "toy 1.0..1.3", "never imports toy"),
        ("import toy\ninput()", "toy 1.0..1.3", "waits for input"),
        ("import toy\n\ntoy.wrok()", "toy 1.0..1.3", "fails at both ends: line 3 failed: AttributeError"),
        ("import toy, unheard_of", "toy 1.0..1.3", "--with unheard_of"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(asked, script, arguments, message):
    (asked[0].folder / "bad.py").write_text(script)
    try:
        last_line = asked[0].track("blame", "bad.py", *arguments.split(), code=2).stderr.splitlines()[-1]
    finally:
        (asked[0].folder / "bad.py").unlink()
    assert message in last_line
