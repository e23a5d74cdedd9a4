"""A pytest suite in a library's clone, with no config, through the real commands."""

import json
import platform

import pytest

from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.project import open_project
from tests import toy
from tests.sides import write

CASE = "perf/test_toy.py::test_work[a.b c]"
SUITE = {
    "conftest.py": "import toy",
    "pytest.ini": "[pytest]\npythonpath = .\naddopts = --benchmark-disable",
    "perf/test_toy.py": """
        import pathlib, pytest, toy
        from pytest_benchmark.fixture import BenchmarkFixture

        @pytest.mark.parametrize("text", ["a.b c"])
        def test_work(benchmark: BenchmarkFixture, text):
            pathlib.Path("output.txt").write_text(text)
            benchmark(toy.work)
    """,
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repo = tmp_path_factory.mktemp("pytest") / "library"
    source = "{}\n\ndef work():\n    steady()\n    changed()\n"
    hashes = toy.library(
        repo, [source.format(toy.sleeping(steady=0.001, changed=each)) for each in (0.001, 0.001, 0.02)]
    )
    write(repo, SUITE)
    return toy.Project(repo, repo, hashes)


def test_compare_and_explain_name_the_function_and_leave_the_clone_clean(project):
    before = toy.git(project.repo, "status", "--porcelain")
    options = "--pytest", "perf", "-b", CASE, "--threshold", "50%"
    (result,) = project.json("compare", "main~1", "main", *options)["results"]
    assert (result["benchmark"], result["verdict"]) == (CASE, "slower")
    assert "changed" in project.track("explain", "main", *options[:4]).stdout
    assert toy.git(project.repo, "status", "--porcelain") == before


def test_a_case_continues_its_imported_series_after_a_break(project, tmp_path, monkeypatch):
    saved = {
        "machine_info": {"node": "ci", "python_version": platform.python_version()},
        "commit_info": {"id": project.hashes[0]},
        "benchmarks": [{"name": "test_work[a.b c]", "fullname": CASE, "stats": {"median": 0.002}}],
    }
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    project.track("run", "main~1..main", "--pytest", "perf")
    project.track("import", tmp_path / "saved.json")
    monkeypatch.chdir(project.repo)
    (lane,) = load_timeline(open_project()).lanes
    (series,) = lane.series
    assert (series.case.label, [mark.row for mark in series.breaks]) == (CASE, [1])
    assert lane.values[0, 0] == 0.002 < lane.values[-1, 0]
