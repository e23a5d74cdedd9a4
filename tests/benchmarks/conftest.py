import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.harness import Workload

SUITE = Path(__file__).parents[2] / "benchmarks"
DISCOVER = """
import sys
from asv_runner.discovery import list_benchmarks
for package in "torch torchrl tensordict transformers tensorflow dm_control huggingface_hub numpy".split():
    sys.modules[package] = None  # importing it now fails
list_benchmarks(sys.argv[1], sys.stdout)
"""


@pytest.fixture
def set_up(monkeypatch):
    """Sets up a CPU case as asv would, and gives its instance."""
    monkeypatch.setenv("MLPERF_TRACK_SIZE", "full")

    def set_up(workload_class, *params):
        workload = workload_class()
        workload.setup("cpu", *params)
        return workload

    yield set_up
    Workload.release()


@pytest.fixture
def output_of(set_up):
    """What a CPU case's only benchmark returns, having checked that the next call returns the same."""

    def output_of(workload_class, *params):
        (name,) = (name for name in vars(workload_class) if name.startswith(("time_", "track_")))
        workload = set_up(workload_class, *params)
        output = getattr(workload, name)("cpu", *params)
        first = plain(output)
        workload.teardown("cpu", *params)
        workload.setup("cpu", *params)
        assert plain(getattr(workload, name)("cpu", *params)) == first
        return output

    return output_of


def plain(output):
    if isinstance(output, dict):
        return {key: plain(value) for key, value in output.items()}
    if isinstance(output, list | tuple):
        return [plain(value) for value in output]
    if hasattr(output, "numpy"):
        output = output.numpy()
    return (output.shape, output.tobytes()) if hasattr(output, "tobytes") else output


@pytest.fixture(scope="session")
def discover():
    """asv's listing of a suite, by name, made where no framework can be imported."""

    def discover(suite=SUITE, size="quick"):
        environment = {**os.environ, "MLPERF_TRACK_SIZE": size}
        command = [sys.executable, "-B", "-c", DISCOVER, suite]
        listing = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
        return {benchmark["name"]: benchmark for benchmark in json.loads(listing)}

    return discover


@pytest.fixture(scope="session")
def listing(discover):
    return discover()
