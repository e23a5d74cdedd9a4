import json
import math
import os
import random
import shutil
import subprocess
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.harness import Framework, Torch, Workload, api, require
from benchmarks.harness.frameworks import _has_nvidia_driver

ROOT = Path(__file__).parents[2]
MEGABYTE = 2**20


class Draws(Workload):
    framework = Torch
    axes = {"size": ["quick", "standard", "full", None]}  # noqa: RUF012
    variables = {"SET_BY_THE_WORKLOAD": "yes"}  # noqa: RUF012

    @staticmethod
    def smallest_size(device, size):
        return size

    def prepare(self, device, size):
        self.weights = torch.rand(3)
        self.calls = 0

    def time_draw(self, device, size):
        self.calls += 1
        return random.random(), np.random.rand(), torch.rand(1).item(), self.weights.tolist()


def global_state():
    generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    return generators, torch.get_num_threads(), {**os.environ, "PYTEST_CURRENT_TEST": ""}


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_setup_pins_and_teardown_restores(three_threads, set_up):
    before = global_state()
    workload = set_up(Draws, "quick")
    assert (torch.get_num_threads(), os.environ["SET_BY_THE_WORKLOAD"]) == (1, "yes")
    workload.time_draw("cpu", "quick")
    workload.teardown("cpu", "quick")
    assert global_state() == before


def test_a_case_gives_the_same_whatever_ran_before(output_of):
    first = output_of(Draws, "quick")
    torch.manual_seed(5)
    assert output_of(Draws, "full") == first


def test_a_case_is_prepared_and_warmed_once(set_up):
    workload = set_up(Draws, "quick")
    weights = workload.weights
    workload.teardown("cpu", "quick")
    workload.setup("cpu", "quick")
    assert workload.weights is weights
    assert workload.calls == 1


def test_the_next_case_releases_the_last(set_up):
    workload = set_up(Draws, "quick")
    weights, closed = weakref.ref(workload.weights), []
    workload.cleanup.callback(closed.append, True)
    set_up(Draws, "full")
    assert (weights(), closed) == (None, [True])


def test_a_failed_preparation_is_undone_and_tried_again(set_up):
    closed = []

    class Broken(Draws):
        def prepare(self, device, size):
            self.cleanup.callback(closed.append, True)
            raise MemoryError

    before, workload = global_state(), Broken()
    for _ in range(2):
        with pytest.raises(MemoryError):
            workload.setup("cpu", "quick")
    assert (closed, global_state()) == ([True, True], before)


@pytest.mark.parametrize(
    ("chosen", "runs"), [("", ["quick"]), ("standard", ["quick", "standard"]), ("full", ["quick", "standard", "full"])]
)
def test_size_selects_cases(set_up, monkeypatch, chosen, runs):
    monkeypatch.setenv("MLPERF_TRACK_SIZE", chosen)
    for size in Draws.axes["size"]:
        if size in runs:
            assert set_up(Draws, size).calls == 1
        else:
            with pytest.raises(NotImplementedError, match=f"MLPERF_TRACK_SIZE={size}" if size else "not a case"):
                set_up(Draws, size)


def test_a_misspelt_size_is_an_error_and_no_skip(set_up, monkeypatch):
    monkeypatch.setenv("MLPERF_TRACK_SIZE", "ful")
    with pytest.raises(ValueError, match="'ful'; use one of: quick, standard, full"):
        set_up(Draws, "quick")


@pytest.mark.skipif(sys.platform == "darwin" or _has_nvidia_driver(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_absent_device_skips_without_importing_a_framework(monkeypatch, device):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(NotImplementedError, match=f"no {device} device"):
        Draws().setup(device, "quick")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_driver_without_a_usable_gpu_skips_too(monkeypatch):
    monkeypatch.setattr("benchmarks.harness.frameworks._has_nvidia_driver", lambda: True)
    with pytest.raises(NotImplementedError, match=r"torch .* finds none"):
        Draws().setup("cuda", "quick")


def test_absent_packages_and_apis_skip_but_broken_ones_fail(tmp_path, monkeypatch):
    (tmp_path / "broken_library.py").write_text("import its_missing_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(NotImplementedError, match="absent_library is not installed"):
        require("json", "absent_library")
    for path in ("json.Absent", "json.absent.deeper.Name"):
        with pytest.raises(NotImplementedError, match=f"this release of json has no {path}"):
            api(path)
    with pytest.raises(ModuleNotFoundError, match="its_missing_dependency"):
        api("broken_library.Name")


def test_the_timer_waits_for_queued_work(set_up):
    class Queue(Framework):
        queued = 0.0

        def synchronise(self):
            time.sleep(self.queued)

    class Queued(Workload):
        framework = Queue

    workload = set_up(Queued)
    start = workload.timer()
    workload.backend.queued = 0.05
    assert workload.timer() - start >= 0.05


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_peak_memory_counts_the_work_and_no_earlier_peak(set_up):
    workload = set_up(Draws, "quick")
    large = workload.peak_memory_of(lambda: b"x" * (300 * MEGABYTE))
    small = workload.peak_memory_of(lambda: b"x" * (100 * MEGABYTE))
    assert large - small == pytest.approx(200 * MEGABYTE, rel=0.1)


WITH_A_WORKER = """
import time
from benchmarks.harness import Workload

class WithAWorker(Workload):
    def prepare(self, device):
        import multiprocessing

        worker = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))
        worker.start()
        self.cleanup.callback(worker.terminate)

WithAWorker().setup("cpu")
"""


def test_a_process_exits_while_its_case_still_has_workers():
    subprocess.run([sys.executable, "-c", WITH_A_WORKER], cwd=ROOT, check=True, timeout=30)


ALLOCATING = """
from .harness import Workload

class Allocate(Workload):
    axes = {"exponent": [60, 10, 11]}
    rounds = 1

    @staticmethod
    def smallest_size(device, exponent):
        return "full" if exponent == 11 else "quick"

    def time_allocate(self, device, exponent):
        return bytearray(2**exponent)
"""


def test_under_stock_asv_out_of_memory_fails_one_case_and_skips_are_skips(tmp_path):
    suite = tmp_path / "benchmarks"
    shutil.copytree(ROOT / "benchmarks" / "harness", suite / "harness")
    (suite / "__init__.py").touch()
    (suite / "allocating.py").write_text(ALLOCATING)
    config = {"version": 1, "repo": ".", "branches": ["HEAD"], "environment_type": "existing"}
    (tmp_path / "asv.conf.json").write_text(json.dumps(config))
    environment = {**os.environ, "HOME": str(tmp_path), "MLPERF_TRACK_SIZE": "quick"}

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    run("git", "init")
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "--allow-empty", "-m", "Start")
    run(sys.executable, "-m", "asv", "machine", "--yes")
    commit = run("git", "rev-parse", "HEAD").stdout.strip()
    log = run(sys.executable, "-m", "asv", "run", "-e", "-b", "cpu", "--set-commit-hash", commit).stdout

    (file,) = tmp_path.glob(f"results/*/{commit[:8]}-*.json")
    failed, measured, skipped = json.loads(file.read_text())["results"]["allocating.Allocate.time_allocate"][0][:3]
    assert (failed, measured > 0, math.isnan(skipped)) == (None, True, True)
    assert "MemoryError" in log
