import sys

import pytest

from mlperf_track.measure.environments import environments
from mlperf_track.measure.envs.matrix import OUR_PYTHON
from mlperf_track.model.errors import TrackError
from mlperf_track.project import open_project
from tests import toy


def names(tmp_path, **config):
    return [
        found.testbed.env_name for found in environments(open_project(toy.project(tmp_path, [""], **config).config))
    ]


def test_missing_tools_are_replaced_under_their_true_name(tmp_path, monkeypatch, caplog):
    project = toy.project(tmp_path, [""], environment_type="conda", pythons=["3.1", "3.2"], matrix={"six": []})
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CONDA_EXE", raising=False)
    [environment] = environments(open_project(project.config))
    assert environment.testbed.env_name == f"uv-py{OUR_PYTHON}-six"
    [warning] = caplog.messages
    assert "conda, Python 3.1, Python 3.2" in warning


def test_a_missing_python_is_skipped_when_another_is_there(tmp_path, caplog):
    assert names(tmp_path, environment_type=None, pythons=["3.1", OUR_PYTHON]) == [f"virtualenv-py{OUR_PYTHON}"]
    assert "Python 3.1." in caplog.text


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"environment_type": "virtulenv"}, "did you mean 'virtualenv'"),
        ({"matrix": {"req": {}, "numpy": []}}, "Unknown keys"),
        ({"matrix": {"numpy": [1.2]}}, "must be a string"),
        ({"exclude": [{"python": ".*"}]}, "leaves no environment"),
        ({"exclude": [{"python": "("}]}, "unterminated"),
    ],
)
def test_a_bad_matrix_is_named(tmp_path, config, message):
    with pytest.raises(TrackError, match=message):
        names(tmp_path, **config)


def test_an_existing_environment_is_measured_as_it_is(tmp_path, environment_of):
    project = toy.project(tmp_path, [""], environment_type="existing")
    environment = environment_of(project)
    with environment.install(project.hashes[0]) as installation:
        assert str(installation.python) == sys.executable
        assert installation.dependencies["pytest"] == pytest.__version__
    assert not environment.can_install
