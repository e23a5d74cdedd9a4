"""The verdict is about the mean cost. These benchmarks bring their own clock, so the machine has no say."""

import gc
import os

import pytest

from mlperf_track.measure.rounds import measure_round
from mlperf_track.measure.sampling import measure
from mlperf_track.stats.paired import LOOKS, Outcome, judge_means
from tests import sides

SUITE = """
import gc, itertools, os, random, time

HEAD = os.environ["SIDE"] == "head"
now, calls = 0.0, itertools.count(1)

def timer(): return now

def spend(milliseconds):
    global now
    now += milliseconds / 1000
    time.sleep(0.001)

def time_every_tenth(): spend(4 if HEAD and next(calls) % 10 == 0 else 1)
def time_every_hundredth(): spend(40 if HEAD and next(calls) % 100 == 0 else 1)
def time_mostly_faster(): spend((20 if next(calls) % 10 == 0 else 0.5) if HEAD else 1)
def time_flush_removed(): spend(8 if not HEAD and next(calls) % 10 == 0 else 1)
def time_both_flush(): spend(20 if next(calls) % 10 == 0 else 1)
def time_slow_start():
    call = next(calls)
    spend((3 if call <= 12 else 1) + (300 if HEAD and call == 1 else 0))
def time_head_starts_slowly(): spend(3 if HEAD and next(calls) <= 60 else 1)

def time_one_by_one(): spend(20 if next(calls) % 5 == 0 else 1)
time_one_by_one.number = 1

def time_short_calls():
    global now
    now += 0.002 if next(calls) % 10 == 0 else 0.0001
time_short_calls.setup, time_short_calls.warmup_time = lambda: None, 0

def time_garbage():
    if HEAD:
        for _ in range(2000):
            cycle = []
            cycle.append(cycle)
    spend(1)
gc.callbacks.append(lambda phase, _: globals().update(now=now + 0.001))

class Drawn:
    def setup_cache(self): return random.uniform(1, 100)
    def track_drawn(self, size): return size

class Fixed:
    def setup_cache(self):
        with open(os.environ["LOG"], "a") as log: log.write("made ")
        return 5
    def track_fixed(self, size): return size

def time_needs_all_memory():
    spend(2 if HEAD else 1)
def hold():
    import fcntl
    global memory
    if "memory" in globals(): return
    memory = open(os.environ["LOG"], "a")
    try: fcntl.flock(memory, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError: raise RuntimeError("CUDA out of memory") from None
time_needs_all_memory.setup = hold
time_needs_all_memory.repeat, time_needs_all_memory.warmup_time = 2, 0

def time_spinning_wait(device):
    end = time.perf_counter() + 0.002
    while time.perf_counter() < end: assert len(os.sched_getaffinity(0)) == int(os.environ["CORES"])
time_spinning_wait.params, time_spinning_wait.timer = ["cuda"], time.perf_counter
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    suite = sides.asv_suite(tmp_path_factory.mktemp("rounds"), suite=SUITE)
    return suite, {target.case.name.rpartition(".")[2]: target for target in sides.targets(suite)}


@pytest.fixture
def compare(suite, tmp_path):
    def compare(name, most=LOOKS[-1]):
        rounds = []
        with sides.pair(suite[0], LOG=str(tmp_path / "log")) as pair:
            while len(rounds) < most and (not rounds or judge_means(rounds, 0.05).outcome is Outcome.UNCLEAR):
                rounds.append(measure_round(pair, suite[1][name], rounds, 0.05))
                for side in pair:
                    side.end_process()
        return judge_means(rounds, 0.05), rounds

    return compare


@pytest.mark.parametrize(
    ("name", "ratio"),
    [
        ("time_every_tenth", 1.3),
        ("time_every_hundredth", 1.39),
        ("time_mostly_faster", 2.45),
        ("time_flush_removed", 1 / 1.7),
        ("time_needs_all_memory", 2),
    ],
)
def test_rare_slow_calls_count(compare, name, ratio):
    estimate, _ = compare(name)
    assert estimate.outcome is Outcome.DIFFERENT
    assert estimate.after / estimate.before == pytest.approx(ratio, rel=0.2)


def test_collecting_a_calls_garbage_counts(compare):
    estimate, _ = compare("time_garbage")
    assert (estimate.outcome, estimate.after > estimate.before) == (Outcome.DIFFERENT, True)


@pytest.mark.parametrize("name", ["time_both_flush", "time_slow_start", "time_head_starts_slowly"])
def test_equal_steady_calls_are_the_same(compare, name):
    assert compare(name)[0].outcome is Outcome.SAME


def test_the_first_call_is_reported_apart(compare):
    _, (first,) = compare("time_slow_start", most=1)
    assert first.first_call == pytest.approx((0.003, 0.303), abs=0.0021)
    assert first.warmup_calls >= 12


def test_input_that_differs_by_luck_is_drawn_again_each_round(compare):
    estimate, rounds = compare("track_drawn", most=4)
    assert len({each.base for each in rounds}) == 4
    assert all(each.varied_input for each in rounds)
    assert estimate.outcome is not Outcome.SAME


def test_equal_input_is_made_once_for_each_side(compare, tmp_path):
    assert compare("track_fixed")[0].outcome is Outcome.SAME
    assert (tmp_path / "log").read_text() == "made made "


def test_a_stored_median_has_the_mean_beside_it(suite):
    with sides.side(suite[0], SIDE="head") as side:
        result = measure(side, suite[1]["time_one_by_one"])
    assert result.value == pytest.approx(0.001)
    assert result.mean > 0.0015


def test_the_mean_counts_rare_slow_calls_that_are_short_too(suite):
    with sides.side(suite[0], SIDE="head") as side:
        result = measure(side, suite[1]["time_short_calls"])
    assert (result.number, result.value) == (1, pytest.approx(0.0001))
    assert result.mean == pytest.approx(0.00029, rel=0.25)


def test_a_case_on_a_device_gets_wall_time_and_every_core(suite):
    with sides.pair(suite[0], CORES=str(len(os.sched_getaffinity(0)))) as pair:
        measured = measure_round(pair, suite[1]["time_spinning_wait"], [], 0.05, family=10)
        with pair[0].opened(suite[1]["time_spinning_wait"]):
            assert pair[0].call("sample", number=1)[1] is None
    assert min(measured.base, measured.head) >= 0.002


def test_setup_ends_with_its_one_full_collection_and_the_calls_get_the_usual_collector(tmp_path):
    module = f"""
        import gc

        full = []
        gc.callbacks.append(lambda phase, info: full.append(1) if (phase, info["generation"]) == ("stop", 2) else None)

        def time_call():
            assert (len(full), gc.get_threshold()) == (1, {gc.get_threshold()})

        def fill():
            globals().setdefault("kept", [[] for _ in range(0 if full else 10**6)])

        time_call.setup, time_call.shares_process = fill, True
    """
    suite = sides.asv_suite(tmp_path, calls=module)
    (target,) = sides.targets(suite)
    with sides.side(suite) as side, side.opened(target):
        assert side.call("first_call")["seconds"] > 0
