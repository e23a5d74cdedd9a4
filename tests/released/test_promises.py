"""What release 2b46c9a offered still works, and what it stored opens whole.

That release wrote `results/`, `triage.toml` and `outputs/` for `library.py`. Only the start of absolute paths was cut.
"""

import inspect
import json
import shutil
from dataclasses import fields
from pathlib import Path

import click
import pytest

import mlperf_track
from mlperf_track.cli import main
from mlperf_track.model.settings import Settings
from mlperf_track.project import open_project
from mlperf_track.report.reasons import reason_of
from tests import toy
from tests.released.library import REVISIONS, SUITE
from tests.stored import contents

HERE = Path(__file__).parent


def released(name):
    return json.loads((HERE / "outputs" / f"{name}.json").read_text())


@pytest.fixture
def project(tmp_path):
    project = toy.project(tmp_path, REVISIONS, SUITE)
    shutil.copytree(HERE / "results", project.folder / "results")
    shutil.copy(HERE / "triage.toml", project.folder)
    return project


def keys(value, path=""):
    """The path of every key. Those of `lanes` and `left_out` are data."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, path)}
    if not isinstance(value, dict) or path.endswith((".lanes", ".left_out")):
        return {path}
    return {path}.union(*(keys(item, f"{path}.{key}") for key, item in value.items()))


def as_released(new, old):
    """Each entry with only the keys that the release had, in a fixed order."""
    return sorted(({key: entry[key] for key in old[0]} for entry in new), key=lambda entry: entry["benchmark"])


def test_detect_gives_the_same_findings_and_writes_nothing(project):
    stored = contents(project.folder / "results")
    old, new = released("detect"), project.json("detect", "--include-refuted")
    for key in ("changes", "failures"):
        assert as_released(new[key], old[key]) == as_released(old[key], old[key])
    assert (new["values"], new["lanes"], new["warnings"]) == (old["values"], old["lanes"], [])
    assert keys(new) >= keys(old)
    assert contents(project.folder / "results") == stored


def test_every_record_keeps_its_verdict_rounds_and_words(project):
    store = open_project(project.config).store
    lines = (HERE / "results" / "comparisons.jsonl").read_text().splitlines()
    old = [json.loads(line)["comparison"] for line in lines]
    assert [(each.verdict, each.speedup, reason_of(each)) for each in store.comparisons()] == [
        (each["verdict"], each["speedup"], each["reason"]) for each in old
    ]
    rounds = [[[one.base, one.head] for one in each.rounds] for each in store.comparisons()]
    assert rounds == [each["rounds"] for each in old]
    assert len(store.explanations()) == len((HERE / "results" / "explanations.jsonl").read_text().splitlines())
    explained = {change.case.label: change.explanation for change in mlperf_track.detect(config=project.config)}
    assert explained["suite.time_work"].functions[0].name == "work"


def test_the_measuring_commands_go_on_from_its_results_and_keep_its_keys(project):
    about = json.loads((HERE / "results" / "box" / "machine.json").read_text())
    (project.folder / ".asv-machine.json").write_text(json.dumps({"version": 1, "box": about}))
    commands = {
        "run": ["main", "-b", "size"],
        "walk": ["-b", "size|breaks", "--no-explain"],
        "bisect": ["main~5..main", "-b", "size|breaks"],
        "compare": ["main~3", "main~2", "-b", "size|Never", "--no-explain"],
        "explain": ["main~3", "-b", "time_work"],
    }
    # asv finds the machine's name in the home folder.
    env = {"HOME": str(project.folder), "UV_CACHE_DIR": project.command("uv", "cache", "dir").stdout.strip()}
    reports = {name: project.json(name, *arguments, env=env) for name, arguments in commands.items()}
    for name, report in reports.items():
        empty = tuple(f".{key}." for key, value in report.items() if value == [])
        assert {key for key in keys(released(name)) - keys(report) if not key.startswith(empty)} == set(), name
    assert [culprit["commit"] for culprit in reports["bisect"]["culprits"]] == [project.hashes[3]]
    if reports["run"]["results"][0]["environment"] == released("run")["results"][0]["environment"]:  # by its Python
        assert reports["run"]["new"] == 0
    for path in (HERE / "results").glob("*.jsonl"):
        assert (project.folder / "results" / path.name).read_text().startswith(path.read_text())


def test_every_command_option_setting_and_name_remains():
    interface = released("interface")
    for name, options in interface["commands"].items():
        command = main
        for word in name.split():
            command = command.get_command(click.Context(command), word)
        assert {spelling for option in command.params for spelling in option.opts} >= set(options), name
    assert {setting.name for setting in fields(Settings)} >= set(interface["settings"])
    assert all(hasattr(mlperf_track, name) for name in interface["names"])
    for name, parameters in interface["functions"].items():
        inspect.signature(getattr(mlperf_track, name)).bind(**dict.fromkeys(parameters))
