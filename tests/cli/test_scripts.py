"""`--script` and `--command` from end to end."""

import json

import pytest

from tests import toy

SCRIPT = "import model\n\nresult = model.work()\nprint('rate:', result)\n"


def model(seconds, result):
    return f"import time\n\ndef wait():\n    time.sleep({seconds})\n\ndef work():\n    wait()\n    return {result}\n"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """With no build file and no config."""
    repo = tmp_path_factory.mktemp("scripts") / "repo"
    first = {"pyproject.toml": "", "model.py": model(0.01, 900), "train.py": SCRIPT}
    hashes = toy.library(repo, [first, {"model.py": model(0.1, 300)}, {"train.py": SCRIPT + "# edited\n"}])
    return toy.Project(repo, repo, hashes)


def test_a_script_leads_to_the_commit_and_the_function(clone):
    done = clone.track("bisect", "main~2..main", "--script", "train.py", "--format", "json")
    (culprit,) = json.loads(done.stdout)["culprits"]
    assert (culprit["benchmark"], culprit["commit"]) == ("train.py::result = model.work()", clone.hashes[1])
    assert "--command 'python train.py'" in done.stderr
    explained = clone.json("explain", clone.hashes[1], "--script", "train.py", "-b", "work")
    (explanation,) = explained["results"]
    assert (explanation["functions"][0]["name"], explanation["output_changed"]) == ("wait", True)
    assert toy.git(clone.repo, "status", "--short") == ""


def test_a_commands_metric_leads_to_the_commit(clone):
    options = "--command", "python train.py", "--metric", r"rate: (\d+)", "--unit", "rows/s"
    (culprit,) = clone.json("bisect", "main~2..main", *options)["culprits"]
    assert (culprit["commit"], culprit["before"], round(culprit["after"])) == (clone.hashes[1], 900, 300)
    assert toy.git(clone.repo, "status", "--short") == ""


def test_plain_asv_reads_the_results_of_both(tmp_path):
    project = toy.project(tmp_path, [toy.sleeping(work=0.002)])
    (project.folder / "repro.py").write_text("import toy\ntoy.work()\nint()\n")
    shown = project.track("run", "--script", "repro.py").stdout
    assert "toy.work()" in shown
    assert "too short" in shown
    project.track("run", "--command", "python repro.py")
    home = {"HOME": str(tmp_path)}
    project.command("asv", "publish", env=home)
    table = project.command("asv", "compare", project.hashes[0], project.hashes[0], env=home).stdout
    assert "repro.py::toy.work()" in table
    assert "python repro.py" in table
