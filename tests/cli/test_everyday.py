"""list, show, clean, run --once and run --again, on one project."""

import json

import pytest

from tests import toy

SUITE = """
import os, toy

def track_size(n):
    with open(os.environ["CALLS"], "a") as calls: calls.write("call ")
    return n * toy.size * int(os.environ.get("FACTOR", 1))
track_size.params, track_size.unit = [1, 2], "bytes"

def time_breaks():
    print("almost there")
    toy.missing()
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return toy.project(tmp_path_factory.mktemp("everyday"), ["size = 10", "size = 20"], SUITE)


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    return tmp_path / "calls"


def values(report):
    return {result["benchmark"]: result["value"] for result in report["results"] if result["state"] == "measured"}


def stored_files(project):
    return {path: path.read_bytes() for path in (project.folder / "results").rglob("*") if path.is_file()}


def test_listing_and_trying_once_store_nothing(project, calls):
    before = stored_files(project)
    names = [result["benchmark"] for result in project.json("list")["results"]]
    assert names == ["suite.time_breaks", "suite.track_size(1)", "suite.track_size(2)"]
    assert not calls.exists()
    done = project.track("run", "--once", "-v")
    assert calls.read_text() == "call call "
    assert 'File "benchmarks/suite.py"' in done.stdout
    assert "almost there" in done.stderr
    assert stored_files(project) == before


def test_show_says_how_to_measure_a_commit_that_has_nothing(tmp_path):
    project = toy.project(tmp_path, ["size = 10"], SUITE)
    assert f"`mlperf-track run '{project.hashes[0][:12]}^!'`" in project.track("show", "main").stdout


def test_show_gives_values_evidence_and_failures(project):
    project.track("run")
    project.track("compare", "main~1", "main", "-b", "suite.track_size(1)")
    shown = project.json("show", "main")
    assert values(shown) == {"suite.track_size(1)": 20, "suite.track_size(2)": 40}
    failure = shown["results"][0]
    assert (failure["state"], failure["output"]) == ("failed", "almost there")
    assert failure["traceback"].endswith("has no attribute 'missing'")
    assert [each["verdict"] for each in shown["comparisons"]] == ["slower"]
    assert "toy.missing()" in project.track("show", "main").stdout
    assert values(project.json("show", "main", "-b", r"size\(2")) == {"suite.track_size(2)": 40}
    assert "no-such" in project.track("show", "no-such", code=2).stderr


def test_again_replaces_a_value_and_keeps_the_old_row(project):
    selection = ("main~1^!", "-b", "suite.track_size(2)")
    assert values(project.json("run", *selection, env={"FACTOR": "7"})) == {"suite.track_size(2)": 140}
    assert values(project.json("run", *selection)) == {"suite.track_size(2)": 140}
    assert values(project.json("run", *selection, "--again")) == {"suite.track_size(2)": 20}
    assert values(project.json("show", "main~1")) == {"suite.track_size(2)": 20}
    (aside,) = (project.folder / "results").glob("*/*.replaced.jsonl")
    assert 140 in json.loads(aside.read_text())["row"]["result"]


def test_clean_frees_environments_and_leaves_results(project):
    project.track("run", "-b", "size")
    before = stored_files(project)
    assert project.json("clean")["freed"] > 0
    assert not list(project.folder.rglob("pyvenv.cfg"))
    assert stored_files(project) == before
    assert project.json("clean")["freed"] == 0


def test_without_a_runner_the_suites_that_were_found_are_named(tmp_path):
    files = {
        "perf/test_speed.py": "def test_work(benchmark):\n    benchmark(print)\n",
        "tests/test_plain.py": "def test_plain(): pass\n",
        "bench_io.py": "print()\n",
        "train.py": "print()\n",
    }
    clone = toy.Project(tmp_path / "clone", tmp_path / "clone", toy.library(tmp_path / "clone", [files]))
    for arguments in (["run"], ["compare", "main", "main"]):
        message = clone.track(*arguments, code=2).stderr
        assert [line.strip() for line in message.splitlines()[1:]] == [
            "mlperf-track run --pytest perf",
            "mlperf-track run --script bench_io.py",
            "mlperf-track run --command 'python train.py'",
        ]
        assert "asv.conf" not in message
    assert toy.git(clone.repo, "status", "--porcelain", "--ignored") == ""
