"""Commands that follow one another on one store, and what each leaves of the others' findings."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from click.testing import CliRunner

from mlperf_track import walk as walking
from mlperf_track.analysis import changes
from mlperf_track.cli import main
from mlperf_track.measure.session import Options
from mlperf_track.model.benchmarks import Selection
from mlperf_track.project import open_project
from mlperf_track.store import records, result_file
from tests import toy

SUITE = """
    import toy

    def track_size(): return toy.SIZE
    track_size.unit = "bytes"
"""


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    project = toy.project(tmp_path_factory.mktemp("walked"), [f"SIZE = {n}" for n in (100, 100, 130, 130)], SUITE)
    project.track("compare", "main~3", "main", "--no-explain")
    project.track("walk", "--no-explain")
    return project


@pytest.fixture
def project(walked, tmp_path):
    """A copy, which shares the environments."""
    shutil.copytree(walked.folder, tmp_path / "project", ignore=shutil.ignore_patterns("env"))
    copy = replace(walked, folder=tmp_path / "project")
    configure(copy, repo=str(walked.repo), env_dir=str(walked.folder / "env"))
    return copy


def configure(project, **keys):
    project.config.write_text(json.dumps(json.loads(project.config.read_text()) | keys))


def found(project, *arguments):
    return [(project.hashes.index(c["commit"]), c["status"]) for c in project.json("detect", *arguments)["changes"]]


def test_a_comparison_at_a_looser_threshold_leaves_the_confirmation(project):
    (result,) = project.json("compare", "main~2", "main~1", "--threshold", "50%")["results"]
    assert (result["verdict"], result["threshold"]) == ("same", 0.5)
    assert found(project) == [(2, "confirmed")]
    assert found(project, "--threshold", "50%") == []


def test_a_confirmation_stays_for_its_version(project):
    suite = project.folder / "benchmarks" / "suite.py"
    suite.write_text(suite.read_text().replace("toy.SIZE", "toy.SIZE // 1000"))
    project.track("run")
    assert found(project) == [(2, "confirmed")]
    assert project.json("compare", "main~2", "main~1")["results"][0]["verdict"] == "same"
    assert found(project) == [(2, "confirmed")]


def test_a_range_after_the_culprit_has_no_change(project):
    assert found(project, "main~1..main") == []
    assert found(project, "main~2..main") == [(2, "confirmed")]
    project.track("publish", "main~1..main")
    assert json.loads((project.folder / "html" / "changes.json").read_text())["changes"] == []


@pytest.mark.parametrize(
    "keys", [{"mlperf_track": {"thresholds": {"size": "40%"}}}, {"regressions_thresholds": {".*size": 0.4}}]
)
def test_every_command_honours_a_cases_own_threshold(project, keys):
    configure(project, **keys)
    for stored in ((), ("--stored",)):
        assert project.json("compare", "main~2", "main~1", *stored)["results"][0]["threshold"] == 0.4
    assert project.json("bisect", "main~3..main")["verdict"] == "no change"
    assert project.json("walk")["changes"] == []
    assert found(project, "--threshold", "5%") == [(2, "confirmed")]


def test_an_idle_walk_analyses_once_and_its_search_parses_each_file_once(project, monkeypatch):
    calls = Counter()

    def count(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda first, *rest: calls.update([(name, first)]) or real(first, *rest))

    count(changes, "load_timeline")
    count(result_file, "read_object")
    count(records, "read_bytes")
    opened = open_project(project.config)
    walking.walk(opened, None, Selection(), Options(), samples=20, explain=False)
    assert calls["load_timeline", opened] == calls["read_bytes", project.folder / "results" / "comparisons.jsonl"] == 1
    assert [times for (name, _), times in calls.items() if name == "read_object"] == [1] * 4


def test_an_interrupted_walk_says_so_and_keeps_its_findings(project, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(walking, "follow_suspects", interrupt)
    done = CliRunner().invoke(main, ["walk", "--config", str(project.config)])
    assert done.exit_code == 130
    assert done.stdout.startswith("Interrupted, so the walk is unfinished. So far: 1 ")


def test_each_commit_is_explained_by_its_own_function(tmp_path):
    work = "\n\ndef work():\n    parse()\n    render()\n"
    sizes = [(0.002, 0.002), (0.02, 0.002), (0.02, 0.03)]
    revisions = [toy.sleeping(parse=parse, render=render) + work for parse, render in sizes]
    project = toy.project(tmp_path, revisions)
    project.track("compare", "main~2", "main")
    project.track("walk")
    found = changes.analyse(open_project(project.config)).changes
    causes = {
        project.hashes.index(change.commit.hash): [f.name for f in change.explanation.functions if f.difference > 0.009]
        for change in found
    }
    assert causes == {1: ["parse"], 2: ["render"]}


def test_failures_are_dated_and_gated_where_the_head_fails(tmp_path):
    sizes = ["100", "130", "130", "130", "1 / 0", "1 / 0", "1 / 0", "130"]
    suite = SUITE.replace("toy.SIZE", "toy.size()")
    project = toy.project(tmp_path, [f"def size(): return {size}" for size in sizes], suite)
    (failure,) = project.json("walk", "main~7..main~1", "--samples", "0", "--no-explain")["failures"]
    assert (failure["since"], failure["unmeasured"]) == (project.hashes[4], 0)

    report = project.json("bisect", "main~7..main~1", "--fail-on", "failed", code=1)
    assert [failure["since"] for failure in report["failures"]] == [project.hashes[4]]
    assert [culprit["commit"] for culprit in report["culprits"]] == [project.hashes[1]]

    project.track("compare", "main~4", "main~3", "--fail-on", "slower,failed", code=1)
    project.track("compare", "main~4", "main~3", "--fail-on-regression")
    project.track("compare", "main~1", "main", "--fail-on", "slower,failed")
    project.track("compare", "main~4", "main~3", "--fail-on", "inconclusive", "--budget", "0s", "--measure-all", code=1)
    assert "'faster'" in project.track("compare", "main~1", "main", "--fail-on", "faster", code=2).stderr
