import json
import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from mlperf_track.cli.group import COMMANDS, main
from mlperf_track.project import open_project
from mlperf_track.store.config import load_config
from tests import toy

CHECKOUT = Path(__file__).parents[2]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not {"__pycache__", ".git"} & set(path.parts))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def init(folder, *options, code=0):
    """Also checks that nothing that was there has changed."""
    before = contents(folder)
    result = CliRunner().invoke(main, ["init", str(folder), *options], catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert before.items() <= contents(folder).items()
    return result


def settings(folder):
    return json.loads((folder / "asv.conf.json").read_text())


@pytest.fixture
def library(tmp_path):
    toy.library(tmp_path / "checkout", [toy.sleeping(work=0)])
    return tmp_path / "checkout"


def test_an_empty_folder_gets_this_repositorys_suite_and_config(tmp_path):
    folder = tmp_path / "new" / "my bench"
    output = init(folder).stdout
    assert contents(folder / "benchmarks") == contents(CHECKOUT / "benchmarks")
    assert not list(folder.rglob("__pycache__"))
    assert settings(folder) == settings(CHECKOUT)
    assert "my bench'\n" in output
    assert "walk --releases" in output
    assert "git init" in output


def test_a_walk_without_a_history_says_what_is_missing(tmp_path):
    init(tmp_path)
    for _ in ("without a repository", "without a commit"):
        result = CliRunner().invoke(main, ["walk", "--config", str(tmp_path)])
        assert result.exit_code == 2
        assert "has no commits to track: pass --releases or --repo" in result.stderr
        toy.git(tmp_path, "init")


def test_a_second_init_changes_nothing_and_restores_no_deleted_workload(tmp_path):
    init(tmp_path, "--github")
    (tmp_path / "benchmarks/decoding.py").unlink()
    for path in (tmp_path / "benchmarks/requirements.txt", *tmp_path.glob(".github/workflows/*")):
        path.write_text("# mine\n")
    before = contents(tmp_path)
    assert "Wrote" not in init(tmp_path, "--github").stdout
    assert contents(tmp_path) == before


def test_a_library_is_built_and_its_outputs_are_ignored(library):
    toy.git(library, "remote", "add", "origin", "git@github.com:someone/toy.git")
    init(library)
    config = settings(library)
    assert (config["project"], config["repo"]) == ("toy", ".")
    assert config["show_commit_url"] == "https://github.com/someone/toy/commit/"
    assert "build_command" not in config
    (library / ".asv/results").mkdir()
    (library / ".asv/results/some.json").touch()
    assert toy.git(library, "status", "--short").split() == ["??", "asv.conf.json", "??", "benchmarks/"]


def test_a_subfolder_tracks_the_library_around_it(tmp_path):
    repo = tmp_path / "mono"
    toy.library(repo, [{"python/inner/setup.py": ""}])
    init(repo / "python/inner/speed")
    config = settings(repo / "python/inner/speed")
    assert (config["project"], config["repo"], config["repo_subdir"]) == ("inner", "../../..", "python/inner")


def test_an_ignored_folder_is_no_part_of_the_repository(library):
    (library / ".gitignore").write_text("scratch\n")
    init(library / "scratch")
    assert settings(library / "scratch") == settings(CHECKOUT)


def test_pytest_benchmarks_are_not_mixed_with_ours(library):
    (library / "benchmarks").mkdir()
    for name in ("__init__.py", "test_speed.py", "requirements.txt"):
        (library / "benchmarks" / name).write_text("def time_it(): ...")
    init(library)
    config = load_config(library)
    assert contents(config.benchmark_dir) == contents(CHECKOUT / "benchmarks")
    assert config.settings.pins == "benchmarks/ml_suite/requirements.txt"
    assert len(list((library / "benchmarks").iterdir())) == 4


def test_minimal_writes_an_example_that_runs(library):
    assert "example.py call your own code" in init(library, "--minimal", "--github").stdout
    assert set(contents(library / "benchmarks")) == {"__init__.py", "example.py"}
    assert "mlperf_track" not in settings(library)
    with (library / "benchmarks/example.py").open("a") as example:
        example.write("import os; os.environ['MLPERF_TRACK_FACT_KALDI'] = '5.5'")
    results = toy.Project(library, library, []).json("run")["results"]
    assert [result["state"] for result in results] == ["measured"] * 2
    (facts,) = open_project(library).store.facts(results[0]["commit"])
    assert facts.system["kaldi"] == "5.5"


def test_pytest_gets_only_a_config_with_paths_from_its_folder(library, monkeypatch):
    (library / "perf").mkdir()
    (library / "perf/test_a.py").touch()
    monkeypatch.chdir(library / "perf")
    assert "no such file" in init(library, "--pytest", "absent", code=2).stderr
    assert "give only one" in init(library, "--pytest", ".", "--minimal", code=2).stderr
    init(library, "--pytest", "./", "--pytest", "test_a.py::test_b[c/d]")
    assert settings(library)["mlperf_track"] == {"pytest": ["perf", "perf/test_a.py::test_b[c/d]"]}
    assert toy.git(library, "status", "--short").split() == ["??", "asv.conf.json", "??", "perf/"]
    assert '"pytest": ["perf/test_a.py"]' in init(library, "--pytest", "test_a.py").stdout
    init(library, "--github")
    assert not (library / "benchmarks").exists()


def test_a_config_goes_on_from_what_was_measured_without_one(library):
    (library / ".mlperf-track").mkdir()
    (library / ".mlperf-track/triage.toml").touch()
    assert "triage.toml beside the config" in init(library, "--pytest", str(library)).stdout
    assert load_config(library).results_dir == library / ".mlperf-track/results"


def test_an_asv_suite_gets_only_a_config(library):
    (library / "benchmarks").mkdir()
    (library / "benchmarks/__init__.py").touch()
    (library / "benchmarks/suite.py").write_text(toy.SUITE)
    assert "your own benchmarks/" in init(library).stdout
    assert len(contents(library / "benchmarks")) == 2
    assert load_config(library).settings.pins is None


def test_a_config_in_a_subfolder_gets_no_rival(tmp_path):
    project = toy.project(tmp_path, [""])
    before = contents(tmp_path)
    assert "Kept" in init(tmp_path).stdout
    assert contents(tmp_path) == before
    assert project.config.exists()


def test_a_config_without_a_suite_gets_one_where_it_says(tmp_path):
    (tmp_path / "asv.conf.jsonc").write_text('{"version": 1, // mine\n "benchmark_dir": "perf/cases"}')
    assert '"pins": "perf/cases/requirements.txt"' in init(tmp_path).stdout
    assert (tmp_path / "perf/cases/decoding.py").is_file()
    assert not (tmp_path / "asv.conf.json").exists()


@pytest.mark.parametrize(("name", "cause"), [("benchmarks", "is in the way"), ("asv.conf.json", "can't be read")])
def test_an_obstacle_is_named_and_nothing_is_written(tmp_path, name, cause):
    (tmp_path / name).write_text("{")
    assert cause in init(tmp_path, code=2).stderr
    assert list(contents(tmp_path)) == [name]


def test_bash_completes_commands_and_options():
    script = """
        eval "$(_MLPERF_TRACK_COMPLETE=bash_source mlperf-track)"
        function=$(complete -p mlperf-track | grep -o '_[a-z_]*completion')
        COMP_WORDS=(mlperf-track do) COMP_CWORD=1; $function mlperf-track
        COMP_WORDS=(mlperf-track walk --sch) COMP_CWORD=2; $function mlperf-track
        echo "${COMPREPLY[@]}"
    """
    env = {**os.environ, "PATH": f"{toy.BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["doctor", "--scheduler"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(command):
    assert f"mlperf-track {command}" in CliRunner().invoke(main, [command, "--help"]).stdout.partition("Example")[2]
