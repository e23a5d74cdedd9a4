import json

from tests import toy
from tests.package_index import serving

# Exact values, so that these tests are about the search. tests/perf/ tries it on noisy timings.
SUITE = """
    import toy

    def track_a(): return toy.A
    def track_b(): return toy.B
    track_a.unit = track_b.unit = "seconds"
    track_a.shares_process = track_b.shares_process = True
"""


def levels(a, b=1):
    return f"A, B = {a}, {b}\n"


def culprits(project, report):
    return [(c["benchmark"][-1], project.hashes.index(c["commit"]), c["kind"]) for c in report["culprits"]]


def bisect_all(project, *options):
    return project.json("bisect", f"{project.hashes[0]}..main", *options)


def test_several_culprits_in_both_directions_and_a_free_second_search(tmp_path):
    project = toy.project(tmp_path, [levels(1)] * 2 + [levels(3)] * 3 + [levels(2, 0.5)] * 3, SUITE)
    report = bisect_all(project)
    assert culprits(project, report) == [("a", 2, "regression"), ("a", 5, "improvement"), ("b", 5, "improvement")]
    assert (report["verdict"], report["unresolved"]) == ("found", [])

    again = project.track("bisect", f"{project.hashes[0]}..main", "--fail-on-regression", code=1)
    assert "Comparing" not in again.stderr
    assert "Change 2" in again.stdout
    assert [change["status"] for change in project.json("detect")["changes"]] == ["confirmed"] * 3


def test_a_flat_range_names_no_commit(tmp_path):
    report = bisect_all(toy.project(tmp_path, [levels(1)] * 8, SUITE))
    assert report == {"verdict": "no change", "culprits": [], "unresolved": [], "failures": [], "searched_again": []}


def test_commits_that_fail_are_skipped_and_the_range_left_is_named(tmp_path):
    broken = "raise ImportError\n"
    revisions = [levels(1), levels(1), levels(2), broken, levels(2), broken, levels(2, 2)]
    project = toy.project(tmp_path, revisions, SUITE)
    report = bisect_all(project)
    assert culprits(project, report) == [("a", 2, "regression")]
    (left,) = report["unresolved"]
    assert (left["benchmark"], left["good"], left["bad"]) == ("suite.track_b", project.hashes[4], project.hashes[6])


def test_a_creeping_change_blames_no_commit(tmp_path):
    report = bisect_all(toy.project(tmp_path, [levels(1), levels(1.04), levels(1.08)], SUITE))
    assert report["verdict"] == "inconclusive"
    assert "no single commit" in report["unresolved"][0]["reason"]


def test_a_timeout_counts_as_slow(tmp_path):
    revisions = [toy.sleeping(work=0.001)] + [toy.sleeping(work=600)] * 2
    project = toy.project(tmp_path, revisions, toy.SUITE + "time_work.timeout = 1.5\n")
    assert culprits(project, bisect_all(project)) == [("k", 1, "regression")]


def test_it_descends_into_a_merged_branch(tmp_path):
    project = toy.project(tmp_path, [levels(1), {"NOTES": "main moves on"}], SUITE)
    toy.git(project.repo, "switch", "-c", "feature", "main~1")
    for number, level in enumerate([1, 2, 2]):
        (project.repo / "toy" / "__init__.py").write_text(f"# feature {number}\n{levels(level)}")
        toy.git(project.repo, "commit", "-am", f"Feature {number}")
    toy.git(project.repo, "switch", "main")
    toy.git(project.repo, "merge", "--no-ff", "-m", "Merge", "feature")
    cause, merge = toy.git(project.repo, "rev-parse", "feature~1", "main").split()

    (culprit,) = bisect_all(project)["culprits"]
    assert (culprit["commit"], culprit["merged_by"]) == (cause, merge)
    assert bisect_all(project, "--first-parent")["culprits"][0]["commit"] == merge


def test_steps_from_zero_dont_hide_each_other(tmp_path):
    project = toy.project(tmp_path, [levels(0), levels(1), levels(2)], SUITE)
    assert culprits(project, bisect_all(project, "-b", "track_a")) == [("a", 1, "regression"), ("a", 2, "regression")]


def test_a_direction_set_in_the_config_replaces_the_stored_verdict(tmp_path):
    project = toy.project(tmp_path, [levels(2), levels(1)], SUITE)
    assert culprits(project, bisect_all(project, "-b", "track_a")) == [("a", 1, "improvement")]
    settings = {"mlperf_track": {"higher_is_better": {"track_a": True}}}
    project.config.write_text(json.dumps(json.loads(project.config.read_text()) | settings))
    assert culprits(project, bisect_all(project, "-b", "track_a")) == [("a", 1, "regression")]


def test_a_backported_release_takes_the_blame_from_its_successor(tmp_path, monkeypatch):
    project = toy.project(tmp_path, [levels(1)], SUITE, mlperf_track={"pins": "pins.txt"})
    (project.folder / "pins.txt").touch()  # with pins, an environment needs none of asv's tools from the index

    def blamed():
        return [c["tags"] for c in project.json("bisect", "1.0..2.0", "--releases", "toy", "-b", "_a")["culprits"]]

    with serving(monkeypatch) as index:
        index.publish("toy", "1.0", levels(1))
        index.publish("toy", "2.0", levels(2), day=2)
        assert blamed() == [["2.0"]]
        index.publish("toy", "1.1", levels(2), day=3)
        assert blamed() == [["1.1"]]


def test_commits_that_stop_being_identical_are_compared(tmp_path, monkeypatch):
    revisions = [{"other.txt": "toy==1.0\n", "pins.txt": f"toy=={version}\n"} for version in ("1.0", "2.0")]
    project = toy.project(tmp_path, revisions, SUITE)
    config = json.loads(project.config.read_text()) | {"repo": ".", "benchmark_dir": "../project/benchmarks"}
    path = project.repo / "asv.conf.json"

    def verdict(pins):
        path.write_text(json.dumps(config | {"build_command": [], "mlperf_track": {"pins": pins}}))
        return bisect_all(project, "--config", path, "-b", "_a")["verdict"]

    with serving(monkeypatch) as index:
        index.publish("toy", "1.0", levels(1))
        index.publish("toy", "2.0", levels(2), day=2)
        assert [verdict("other.txt"), verdict("pins.txt")] == ["no change", "found"]
