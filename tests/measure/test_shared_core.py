"""Which passes run on both sides at once, and that doing so changes no value."""

import os
import sys

import pytest

from mlperf_track.measure.passes import PairedPasses
from mlperf_track.measure.turns import RoundFailed
from mlperf_track.measure.worker import devices
from mlperf_track.model.settings import Metric
from tests import sides, toy
from tests.measure.test_passes import side_at, targets_of

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or devices.is_present(), reason="cores are shared on Linux, for work without a device"
)

# Each run notes when it starts and ends, in one file for both sides.
MODEL = """
import os, socket, threading, time

def note(text):
    os.write(log, text)

log = os.open({log!r}, os.O_WRONLY | os.O_APPEND)

def spin(clock, seconds=0.3):
    end = clock() + seconds
    while clock() < end: pass

def work():
    note(b"(")
    {work}
    note(b")")
"""
COMPUTE = "spin(time.thread_time)"
SCRIPT, COMMAND = {"script": "s.py"}, {"command": "A=1 python -S s.py 'a;b'"}


def rounds_of(tmp_path, work, settings, count=5):
    """Of the last case, and the number of pairs that ran at once."""
    log = sides.write(tmp_path, {"log": ""}) / "log"
    files = {"model.py": MODEL.format(log=str(log), work=work), "s.py": "import model\nmodel.work()\n"}
    toy.library(tree := tmp_path / "tree", [files, {"README": ""}])
    with side_at(tree, "main~1", **settings) as base, side_at(tree, **settings) as head:
        passes, target = PairedPasses((base, head), base.suite.runner), targets_of(base)[-1]
        rounds = [passes.measure_round([target], 0)[target.case] for _ in range(count)]
    assert not any(isinstance(each, RoundFailed) for each in rounds)
    return rounds, log.read_text().count("((")


@pytest.mark.parametrize("settings", [SCRIPT, COMMAND], ids=["script", "command"])
def test_work_on_one_thread_runs_at_once_and_is_charged_only_its_own_time(tmp_path, settings):
    rounds, at_once = rounds_of(tmp_path, COMPUTE, settings)
    assert at_once
    assert min(max(each.base, each.head) for each in rounds) < 0.55  # both together compute for 0.6 s
    assert min(min(each.base, each.head) for each in rounds) >= 0.29


@pytest.mark.parametrize(
    ("work", "settings"),
    [
        (f"{COMPUTE}; time.sleep(0.1)", SCRIPT),
        (f"{COMPUTE}; time.sleep(0.1)", COMMAND),
        ("other = threading.Thread(target=spin, args=[time.thread_time]); other.start(); other.join()", COMMAND),
        (f"{COMPUTE}; print('n=1')", {**COMMAND, "metrics": (Metric(r"n=(\d)", "n"),)}),
    ],
    ids=["script-waits", "command-waits", "threads", "metric"],
)
def test_other_work_runs_on_one_side_at_a_time(tmp_path, work, settings):
    _, at_once = rounds_of(tmp_path, work, settings, count=1)
    assert not at_once


def test_sides_that_cannot_run_at_once_still_get_their_rounds(tmp_path):
    name = f"\0mlperf-track-test-{os.getpid()}"
    work = f"only = socket.socket(socket.AF_UNIX); only.bind({name!r}); {COMPUTE}"
    _, at_once = rounds_of(tmp_path, work, SCRIPT)
    assert 1 <= at_once <= 3


def test_work_that_ends_by_the_clock_keeps_its_value(tmp_path):
    """This clock stands for the wall's on an idle machine, where it runs twice as fast for one who shares a core."""
    work = "spin(lambda: time.thread_time() * (2 if len(os.sched_getaffinity(0)) == 1 else 1))"
    if len(os.sched_getaffinity(0)) == 1:
        pytest.skip("needs two cores")
    rounds, at_once = rounds_of(tmp_path, work, SCRIPT)
    assert 1 <= at_once <= 3
    assert min(min(each.base, each.head) for each in rounds) >= 0.29
