"""The sampler in the worker, and the limit on what is stored."""

import importlib.util
import json
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from mlperf_track.explain.ranking import Scale
from mlperf_track.explain.stacks import MOST_FRAMES, merged_frames
from mlperf_track.measure.worker.stacks import MAX_DEPTH, sample_stacks

SAMPLER = Path(importlib.util.find_spec("pyinstrument").origin).parent


def descend(depth):
    return descend(depth - 1) if depth else time.sleep(0.002)


def sampled(call, sampler=SAMPLER, set_up=lambda: None):
    stacks = sample_stacks(lambda: set_up() or call, time.perf_counter, str(sampler), 1e-4, 0.03, cpu_time=False)
    return [name for name, *_ in max(stacks, key=lambda stack: stack["seconds"])["functions"]]


@pytest.mark.parametrize("left_out", [(), ("*.so", "*.pyd")], ids=["compiled", "for another Python"])
def test_only_the_timed_call_is_sampled_and_nothing_stays_imported(tmp_path, left_out):
    sampler = shutil.copytree(SAMPLER, tmp_path / "sampler", ignore=shutil.ignore_patterns("renderers", *left_out))
    assert sampled(lambda: descend(1), sampler, lambda: time.sleep(0.01))[1:] == ["descend", "descend", "sleep"]
    assert not [name for name in sys.modules if name.startswith("pyinstrument")]


def test_a_deep_recursion_is_cut_off():
    assert len(sampled(lambda: descend(500))) == MAX_DEPTH


def test_thousands_of_long_names_stay_within_the_stated_size():
    def stack(number):
        functions = [(f"{number}{'x' * 900}{level}", "lib/" + "y" * 900, "/lib.py", 1) for level in range(MAX_DEPTH)]
        return {"functions": functions, "seconds": 1000 if number < 100 else 1}

    stacks = [stack(number) for number in range(1000)]
    side = SimpleNamespace(installation=SimpleNamespace(expected={"lib": None}))
    frames = merged_frames(SimpleNamespace(releases="lib"), "ab", (side, side), (stacks, stacks), Scale((2, 8), 2))
    assert (len(frames), frames[0].seconds) == (MOST_FRAMES, (1, 4))
    assert len(json.dumps(frames)) < 300_000
