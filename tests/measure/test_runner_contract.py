"""What the worker assumes about asv_runner, checked through a real worker."""

import re
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from mlperf_track.measure.sampling import measure
from mlperf_track.measure.suite import select
from mlperf_track.model.benchmarks import Selection, State
from mlperf_track.model.errors import MachineFault
from mlperf_track.model.failure_text import FailureText
from tests import sides

SUITE = """
import asyncio, errno, os, signal, sys, time
from concurrent.futures import ProcessPoolExecutor
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params

class Counted:
    number, repeat, rounds, warmup_time = 3, 4, 2, 0
    def setup(self): self.fresh = True
    def time_needs_setup_before_each_call(self):
        assert self.fresh
        self.fresh = False

class Cached:
    def setup_cache(self): return 41
    def track_plus_one(self, cache): return cache + 1

class _Rows:
    def setup_cache(self): return self.rows
    def track_rows(self, rows): return rows

class Many(_Rows): rows = 1000
class Few(_Rows): rows = 10

class Asynchronous:
    repeat, rounds, warmup_time = 2, 1, 0
    async def setup(self): self.loop = asyncio.get_running_loop()
    async def time_fetch(self): await asyncio.sleep(0.01)
    async def track_same_loop(self): return 7 * (self.loop is asyncio.get_running_loop())

def track_samples(): return {"samples": [1, 2, 9], "number": 1}
def track_huge(): return 10**400
def track_huge_sample(): return {"samples": [10**400], "number": 1}
def track_child_returns():
    if pid := os.fork(): os.waitpid(pid, 0)
    return 1
def time_child_returns():
    if pid := os.fork(): os.waitpid(pid, 0)
def track_child_exits():
    if not (pid := os.fork()): sys.exit()
    os.waitpid(pid, 0)
    return 5
def track_disk_full():
    try: open("/dev/full", "wb", buffering=0).write(b"x")
    except OSError as error: raise RuntimeError("cannot save") from error

class BrokenCache:
    def setup_cache(self): raise OSError("no data set")
    def track_never(self, cache): return 1

class Absent:
    def setup(self): raise NotImplementedError("no such device")
    def time_never(self): pass

@skip_for_params([(2,)])
def track_some(n): return n
track_some.params = [1, 2]

def time_skipped_late(): raise SkipNotImplemented("too late")
def time_raises(): print("so far"); raise ValueError("bad <value>")
def time_crashes(): os.kill(os.getpid(), signal.SIGSEGV)
def time_exits(): print("last words", flush=True); raise SystemExit(3)
def time_hangs(): time.sleep(600)
time_hangs.timeout = 2
def track_text(): return "fast"
def track_nan(): return float("nan")
def track_noisy(): print("x" * 200_000); return -1.5
def peakmem_small(): pass
def timeraw_import(): return "pass"
timeraw_import.repeat, timeraw_import.rounds = 1, 1

def time_sleeps(): time.sleep(0.01)
def time_computes(): sum(range(100_000))

def time_pool():
    with ProcessPoolExecutor(1) as pool: pool.submit(time.sleep, 0.1).result()
time_pool.repeat, time_pool.rounds = 1, 1

def track_pid_alone(n): return os.getpid()
def track_pid_shared(n): return os.getpid()
track_pid_alone.params = track_pid_shared.params = [1, 2]
track_pid_shared.shares_process = True
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    suite = sides.asv_suite(
        tmp_path_factory.mktemp("a suite"),
        suite=SUITE,
        broken="import no_such_package\ndef time_never(): pass",
        crashing="import os\nos.abort()",
    )

    def side(expected):
        return sides.side(suite, expected)

    with side({}) as first:
        listing = first.discover()
    benchmarks = listing.benchmarks

    def run(pattern, **expected):
        with side(expected) as each:
            results = [measure(each, target) for target in select(benchmarks, Selection((pattern,)), "quick")]
        return results[0] if len(results) == 1 else results

    def sample(name):
        (target,) = select(benchmarks, Selection((name,)), "quick")
        with side({}) as each, each.opened(target):
            return [each.call("sample", number=2) for _ in range(5)]

    run.sample, run.listing = sample, listing
    return run


def test_timings_follow_the_benchmarks_own_schedule(run):
    result = run("Counted")
    assert (result.state, result.number, len(result.samples)) == (State.MEASURED, 3, 8)


@pytest.mark.parametrize(
    ("pattern", "value"),
    [
        ("plus_one", 42),
        ("track_noisy", -1.5),
        (r"track_some\(1", 1),
        ("Many", 1000),
        ("same_loop", 7),
        ("track_samples", 2),
        ("child_exits", 5),
    ],
)
def test_values(run, pattern, value):
    assert run(pattern).value == value


@pytest.mark.parametrize(
    ("pattern", "state", "reason"),
    [
        ("Absent", State.SKIPPED, "no such device"),
        (r"track_some\(2", State.SKIPPED, "skip_params"),
        ("skipped_late", State.SKIPPED, "too late"),
        ("track_nan", State.SKIPPED, "NaN"),
        ("BrokenCache", State.FAILED, "setup_cache: OSError: no data set"),
        ("time_raises", State.FAILED, "ValueError: bad <value>"),
        ("time_crashes", State.FAILED, "Segmentation fault"),
        ("time_exits", State.FAILED, "status 3"),
        ("time_exits", State.FAILED, "last words"),
        ("time_hangs", State.FAILED, "timed out after 2 s"),
        ("track_huge$", State.FAILED, "no number within"),
        ("track_huge_sample", State.FAILED, "no number within"),
        ("track_child_returns", State.FAILED, "forked returned"),
        ("time_child_returns", State.FAILED, "forked returned"),
        ("track_text", State.FAILED, "'fast'"),
    ],
)
def test_trouble_is_recorded_with_its_cause(run, pattern, state, reason):
    result = run(pattern)
    assert result.state is state
    assert reason in result.reason


def test_classes_that_inherit_one_setup_cache_each_get_their_own(run):
    assert [result.value for result in run("track_rows")] == [10, 1000]


def test_a_coroutine_is_awaited(run):
    assert run("time_fetch").value >= 0.01


def test_a_module_that_does_not_import_costs_only_itself(run):
    assert run.listing.broken.keys() == {"benchmarks.broken", "benchmarks.crashing"}
    assert "no_such_package" in run.listing.broken["benchmarks.broken"]


def test_a_failure_keeps_the_users_frames_and_output_and_no_local_path(run):
    text = FailureText.parse(run("time_raises").reason)
    assert re.findall(r'File "(.*?)"', text.traceback) == ["benchmarks/suite.py"]
    assert text.traceback.endswith("ValueError: bad <value>")
    assert text.output == "so far"


def test_a_full_disk_is_no_result(run):
    with pytest.raises(MachineFault, match="No space left"):
        run("disk_full")


def test_work_in_other_processes_counts_as_wall_time(run):
    assert run("time_pool").value >= 0.1
    assert run("timeraw").state is State.MEASURED


def test_only_work_that_never_waits_has_a_time_on_a_free_core(run):
    assert all(timed >= 0.01 and free is None for timed, free in run.sample("time_sleeps"))
    assert any(free and free <= timed for timed, free in run.sample("time_computes"))
    assert run.sample("Counted")[0][0] > 0


def test_only_cases_that_say_so_share_a_process(run):
    assert len({result.value for result in run("pid_alone")}) == 2
    assert len({result.value for result in run("pid_shared")}) == 1


def test_a_crash_doesnt_reach_the_next_case(run):
    assert [result.state for result in run("time_crashes|pid_shared")] == [State.FAILED] + [State.MEASURED] * 2


def test_peak_memory_leaves_out_the_trackers_own(run):
    ballast = b"x" * 400_000_000
    assert run("peakmem_small").value < len(ballast) / 2


def test_code_from_another_place_or_commit_fails_the_case(run, tmp_path):
    elsewhere = SimpleNamespace(root=tmp_path, files={})
    assert "not from the commit's installation" in run("plus_one", json=elsewhere).reason
    stale = SimpleNamespace(root=Path(textwrap.__file__).parent, files={"textwrap.py": "0" * 64})
    assert "is not the commit's file" in run("plus_one", textwrap=stale).reason
