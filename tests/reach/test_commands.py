import json

import pytest

import mlperf_track
from tests import toy

SUITE = """
    import toy

    def track_a(): return toy.a()
    def track_b(): return toy.b()
    track_a.unit = track_b.unit = "seconds"
"""
TESTS = "import toy\n\ndef test_a(benchmark): benchmark(toy.a)\ndef test_b(benchmark): benchmark(toy.b)\n"


def library(a, b, unused):
    return "".join(f"def {name}():\n    return {value}\n" for name, value in {"a": a, "b": b, "c": unused}.items())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Every commit changes the code. `a` is slow from commit 5 to 8, and `b` from 12 on."""
    revisions = [library(1 + (5 <= at < 9), 1 + (at >= 12), at) for at in range(16)]
    return toy.project(tmp_path_factory.mktemp("reach"), revisions, SUITE)


def outcomes(report):
    return {each["benchmark"][-1]: (each["verdict"], each["measured"]) for each in report["results"]}


def test_compare_measures_only_what_is_reached(project):
    pair = "compare", "--no-explain", *project.hashes[4:6]
    report = project.json(*pair)
    assert outcomes(report) == {"a": ("slower", True), "b": ("same", False)}
    assert (report["results"][1]["speedup"], report["results"][1]["interval"]) == (1, [1, 1])
    assert "**1 slower; 1 not reached**" in project.track(*pair, "--format", "markdown").stdout
    results = mlperf_track.compare(*project.hashes[4:6], config=project.config, measure_all=True)
    assert [result.measured for result in results] == [True, True]


def test_bisect_measures_its_ends_and_the_commit_that_reaches_the_case(project):
    report = project.json("bisect", f"{project.hashes[0]}..main", "-b", "_b")
    assert [culprit["commit"] for culprit in report["culprits"]] == [project.hashes[12]]
    records = [json.loads(line)["comparison"] for line in (project.folder / "results/comparisons.jsonl").open()]
    pairs = {(project.hashes.index(each["base"]), project.hashes.index(each["head"])) for each in records}
    assert pairs - {(4, 5)} == {(0, 15), (11, 12)}


def test_a_walk_covers_every_commit_and_finds_what_its_samples_would_miss(project):
    report = project.json("walk", "--no-explain", "--samples", "1")
    assert sorted(project.hashes.index(change["commit"]) for change in report["changes"]) == [5, 9, 12]
    assert report["coverage"] == {"commits": 16, "measured": 8, "longest_gap": 0}  # the ends, culprits and parents
    assert report["unreached"] == 8
    assert "Comparing" not in project.track("walk", "--no-explain").stderr


def test_a_pytest_suite_on_a_commit_to_code_and_documents(tmp_path):
    source = toy.sleeping(a=0.002, b=0.002)
    first = {"toy/__init__.py": source, "perf/test_toy.py": TESTS}
    second = {"toy/__init__.py": source.replace("0.002", "0.02", 1), "NEWS.md": "Slower", "perf/notes.txt": ""}
    project = toy.Project(tmp_path / "toy", tmp_path / "toy", toy.library(tmp_path / "toy", [first, second]))
    report = project.json("compare", "main~1", "main", "--pytest", "perf", "--no-explain")
    assert outcomes(report) == {"a": ("slower", True), "b": ("same", False)}


def test_a_version_that_only_counts_commits_reaches_nothing(tmp_path):
    versions = [
        {"pyproject.toml": toy.PYPROJECT.replace('"1.0"', f'"{each}"')} for each in ("1.0.dev1", "1.0.dev2+g1", "1.1")
    ]
    project = toy.project(tmp_path, [library(1, 1, 0), *versions], SUITE)
    for position, measured in ((1, False), (2, True)):
        report = project.json("compare", "--no-explain", *project.hashes[position : position + 2])
        assert outcomes(report) == dict.fromkeys("ab", ("same", measured))
