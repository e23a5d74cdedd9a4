import subprocess

import pytest

from mlperf_track.measure.environments import environments
from mlperf_track.project import open_project


@pytest.fixture
def environment_of():
    def only_environment(project, **history):
        [environment] = environments(open_project(project.config, **history))
        return environment

    return only_environment


@pytest.fixture
def evaluate(tmp_path):
    """What an expression about `toy` gives at a commit."""

    def run(environment, commit_hash, expression, **options):
        with environment.install(commit_hash, **options) as installation:
            command = [installation.python, "-c", f"import os, toy; print({expression})"]
            return subprocess.check_output(command, env=installation.env, cwd="/", text=True).strip()

    return run
