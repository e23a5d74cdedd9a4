import json
import math
import os
from pathlib import Path

from mlperf_track.measure.environments import environments
from mlperf_track.project import open_project
from tests import package_index, toy

SUITE = """\
import os

import toy


def track_version(size):
    with open(os.environ["CALLS"], "a") as calls:
        calls.write(size + " ")
    return float(toy.VERSION)


track_version.params = ["quick", "standard", "never"]
track_version.smallest_size = ["quick", "standard", None]
track_version.unit = "items/s"


def track_long():
    raise AssertionError("this is in the full size only")


track_long.smallest_size = "full"
"""


def test_plain_asv_run_measures_the_pins_with_this_repositorys_config(tmp_path, monkeypatch):
    repo, calls = tmp_path / "clone", tmp_path / "calls"
    config = (Path(__file__).parents[2] / "asv.conf.json").read_text()
    files = {"asv.conf.json": config, "benchmarks/__init__.py": "", "benchmarks/suite.py": SUITE}
    revisions = [files, {"benchmarks/requirements.txt": "toy==7"}]
    project = toy.Project(repo, repo, toy.library(repo, revisions))
    monkeypatch.setenv("HOME", str(tmp_path))
    [environment] = environments(open_project(project.config))

    def run(size, *arguments, code=0):
        calls.write_text("")
        env = {"MLPERF_TRACK_SIZE": size, "CALLS": str(calls), "PATH": os.defpath}
        return project.command("asv", "run", *arguments, env=env, code=code), calls.read_text().split()

    def stored(commit_hash):
        name = f"{commit_hash[:8]}-{environment.testbed.env_name}.json"
        path = repo / ".asv/results" / environment.testbed.machine_name / name
        return json.loads(path.read_text())["results"]["suite.track_version"][0]

    with package_index.serving(monkeypatch) as index:
        index.publish("toy", "7")
        first, called = run("standard")
        assert called == ["quick", "standard"]
        assert f"Setting up an environment for {environment.testbed.env_name}" in first.stdout
        done, called = run("", "ALL", code=None)
        assert "MLPERF_TRACK_SIZE" in run("huge", code=1)[0].stdout

    assert called == ["quick"]
    quick, standard, never = stored(project.hashes[1])
    assert (quick, standard, math.isnan(never)) == (7, 7, True)
    assert "has no benchmarks/requirements.txt" in done.stdout
    assert stored(project.hashes[0]) is None
    assert any("items/s" in path.read_text() for path in (repo / ".asv/results").rglob("*.jsonl"))
