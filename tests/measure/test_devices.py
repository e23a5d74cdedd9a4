"""Work on a device is waited for, and read by the wall clock. No device is needed."""

import importlib.util

import pytest

from mlperf_track.measure.rounds import measure_round
from mlperf_track.measure.sampling import measure
from tests import sides

DEVICE = """
import os, time

SECONDS = {"base": 0.010, "head": 0.012}[os.environ["SIDE"]]
busy_until = 0.0

def launch():
    global busy_until
    busy_until = max(busy_until, time.perf_counter()) + SECONDS

def wait():
    while time.perf_counter() < busy_until:
        pass

def spinning():
    launch()
    wait()

def patch_torch():
    import torch
    torch.cuda.is_initialized, torch.cuda.synchronize = lambda: True, wait
    torch.cuda.device_count, torch.cuda.max_memory_allocated = lambda: 2, lambda index: 1000 + index
"""
ASV = f"""{DEVICE}
def time_spinning(device): spinning()
time_spinning.params = ["cuda"]

def time_queued(): launch()
time_queued.setup = patch_torch
"""
PYTEST = f"""{DEVICE}
import pytest

@pytest.mark.parametrize("device", ["cuda"])
def test_spinning(benchmark, device): benchmark(spinning)

def test_queued(benchmark):
    patch_torch()
    benchmark(launch)

@pytest.mark.parametrize("device", ["cuda"])
def test_allocating(benchmark, device):
    patch_torch()
    benchmark(int)
"""
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="`make test` installs torch")


@pytest.fixture(params=["asv", "pytest"])
def suite(request, tmp_path):
    if request.param == "asv":
        return sides.asv_suite(tmp_path, suite=ASV)
    return sides.suite_in(sides.write(tmp_path, {"perf/test_a.py": PYTEST}), pytest=("perf",))


@pytest.mark.parametrize("name", ["spinning", pytest.param("queued", marks=needs_torch)])
def test_a_devices_work_is_timed_in_full(suite, name):
    (target,) = sides.targets(suite, name)
    with sides.pair(suite) as pair:
        measured = measure_round(pair, target, [], 0.05, family=10)
        assert measured.base >= 0.010
        assert measured.head >= 0.012
        if name == "spinning":
            with pair[0].opened(target):
                assert pair[0].call("sample", number=1)[1] is None  # no CPU time stands in for the wait


@needs_torch
def test_peak_device_memory_is_a_case_where_a_device_is_used(tmp_path):
    suite = sides.suite_in(sides.write(tmp_path, {"perf/test_a.py": PYTEST}), pytest=("perf",), memory=True)
    allocating, spinning = sides.targets(suite, r"cuda\] \[peak device memory\]")
    with sides.side(suite, SIDE="base") as side:
        assert measure(side, allocating).value == 2001
        assert "no peak of device memory" in measure(side, spinning).reason
