"""Holds asv to what the adapter assumes. The plugin's tests cover the parts that patch it."""

import os

import pytest
from asv.config import Config
from asv.environment import get_environments
from asv.machine import Machine

from mlperf_track.measure import asv_adapter
from mlperf_track.measure.environments import environments
from mlperf_track.measure.envs.matrix import OUR_PYTHON
from mlperf_track.model.errors import TrackError
from mlperf_track.project import open_project
from tests import toy

MATRIX = {
    "matrix": {
        "req": {"numpy": ["1.26", None, ""], "pip+six": [], "pip+build": ["1.2"], "pip+flit_core>=3.9": []},
        "env": {"FLAGS": ["-O2 /fast", None]},
        "env_nobuild": {"THREADS": "1"},
    },
    "exclude": [{"req": {"numpy": "1.*"}, "env": {"FLAGS": None}}],
    "include": [{"python": OUR_PYTHON, "req": {"scipy": "1.0"}}, {"python": OUR_PYTHON, "sys_platform": "none"}],
}


@pytest.mark.parametrize("tool", ["virtualenv", "uv", "conda", "existing", f"virtualenv:{OUR_PYTHON}"])
def test_our_environments_are_asvs(tmp_path, monkeypatch, tool):
    project = toy.project(tmp_path, [""], environment_type=tool, **MATRIX)
    (project.folder / "pyproject.toml").write_text(toy.PYPROJECT)
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("PATH", f"{toy.BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CONDA_EXE", "true")  # names need a program to be there, but don't run it

    theirs = [(one.name, one.python, one.requirements, one.env_vars) for one in get_environments(Config.load(), None)]
    testbeds = [one.testbed for one in environments(open_project(None))]
    assert theirs
    assert [(one.env_name, one.python, one.requirements, one.env_vars) for one in testbeds] == theirs


def test_our_machine_is_asvs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    ours = asv_adapter.this_machine()
    assert not (tmp_path / ".asv-machine.json").exists()
    asv_adapter.ensure_machine_file()
    assert vars(Machine.load()) == ours

    Machine.load(cpu="As its owner calls it")
    assert asv_adapter.this_machine()["cpu"] == "As its owner calls it"


def test_commands_are_parsed_as_asv_does():
    command = asv_adapter.parse_command("A=1 in-dir={dir} return-code=any run '{dir}/x'", {"dir": "a b; c"})
    assert command == asv_adapter.Command(["run", "a b; c/x"], {"A": "1"}, None, "a b; c")
    with pytest.raises(TrackError, match=r"\{typo\} not available"):
        asv_adapter.parse_command("run {typo}", {})
