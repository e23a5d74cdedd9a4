"""Scripts and commands, in real workers and checkouts, with no environment to build."""

import contextlib
import importlib.util
import os
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from mlperf_track.measure import paired
from mlperf_track.measure.environments import Installation
from mlperf_track.measure.jobs import CompareJob
from mlperf_track.measure.process import CaseFailed, CaseSkipped, CaseTimedOut
from mlperf_track.measure.runners import runner_for
from mlperf_track.measure.runners.command_output import metric_value, read_output
from mlperf_track.measure.runners.working_tree import Layout
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import SuiteOptions, Target
from mlperf_track.measure.worker import private_tree
from mlperf_track.model.comparisons import Stop
from mlperf_track.model.settings import Metric
from mlperf_track.model.thresholds import Thresholds
from tests import sides, toy

MODEL = "import time\nNAME = {!r}\ndef work(): time.sleep({})\n"
# Work is queued at once, and only waiting for it takes time, spinning as a driver does.
DEVICE = """
import sys, time, types
{}
queued = []
def synchronize(*_):
    end = time.perf_counter() + sum(queued)
    queued.clear()
    while time.perf_counter() < end: pass
backend.is_initialized, backend.synchronize = lambda: True, synchronize
backend.device_count, backend.max_memory_allocated = lambda: 1, lambda _: 4096
"""
STAND_IN = "backend = sys.modules['torch'] = sys.modules['torch.cuda'] = types.ModuleType('stand_in')"


@pytest.fixture
def tree(tmp_path):
    """The working tree, whose own model is at no commit."""
    revisions = [
        {"model.py": MODEL.format(name, seconds), "sub/kept": "x"} for name, seconds in (("a", 0), ("b", 0.05))
    ]
    toy.library(tmp_path / "tree", revisions)
    return sides.write(tmp_path / "tree", {"model.py": MODEL.format("working tree", 0), "data/in.txt": "7"})


@contextlib.contextmanager
def side_at(tree, ref="main", **settings):
    checkout = tree.with_name(f"at-{ref}")
    toy.git(tree, "clone", "-q", tree, checkout)
    toy.git(checkout, "checkout", "-q", "--detach", ref)
    config = replace(sides.suite_in(tree, **settings).runner.config, repo=str(tree))
    env = {**os.environ, "PATH": f"{toy.BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(checkout)}
    installation = Installation(Path(sys.executable), env, {}, {}, checkout, from_checkout=True)
    with Side(installation, SuiteOptions(runner_for(config), "quick")) as side:
        yield side


def targets_of(side):
    return [Target(each.cases()[0], each, 1) for each in side.discover().benchmarks]


def one_pass(side):
    targets = targets_of(side)
    results = side.suite.runner.make_pass(side, targets).results
    return [results[target.case] for target in targets]


def script_pass(tree, text, **settings):
    with side_at(sides.write(tree, {"s.py": text}), script="s.py", **settings) as side:
        return one_pass(side)


def errors_in(results):
    return [str(each) for each in results if isinstance(each, Exception)]


def test_a_script_runs_as_under_python_with_the_commits_code_and_leaves_nothing(tree):
    text = """
        from __future__ import annotations
        import multiprocessing, os, pathlib, sys, tempfile
        sys.path.insert(0, os.path.dirname(__file__))
        import helper, model
        def double(x: Unknown): return 2 * x
        if __name__ == "__main__":
            assert (model.NAME, sys.argv, os.path.basename(os.getcwd())) == ("b", ["../s.py"], "sub")
            assert pathlib.Path(__file__).with_name("data").joinpath("in.txt").read_text() == "7"
            assert open("../../beside/in.txt").read() == "8"
            %time open("../data/in.txt", "a").write("0")
            for path in ("out", tempfile.gettempdir() + "/out", os.path.expanduser("~/out.tmp")): open(path, "x")
            %time assert multiprocessing.get_context("spawn").Pool(1).map(double, [helper.N]) == [4]
    """
    sides.write(tree, {"s.py": text, "helper.py": "N = 2", "../beside/in.txt": "8"})
    before = toy.git(tree, "status", "--short", "-uall")
    with side_at(tree, script="s.py", working_dir="sub") as side:
        assert errors_in([*one_pass(side), *one_pass(side)]) == []
    assert (toy.git(tree, "status", "--short", "-uall"), (tree / "data/in.txt").read_text()) == (before, "7")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("1 / int()", "ZeroDivisionError"),
        ("input()", "waits for input"),
        ("exit(3)", "sys.exit(3)"),
        ("__import__('os')._exit(4)", "status 4"),
    ],
)
def test_a_failure_costs_its_statement_and_those_below(tree, statement, cause):
    above, own, below = script_pass(tree, f"print(1)\n{statement}\nprint(2)")
    assert above.value > 0
    assert cause in str(own).splitlines()[0]
    assert str(below).startswith("line 2 failed")


def test_a_clean_exit_is_timed_and_skips_the_rest(tree):
    _, own, below = script_pass(tree, "import sys\nsys.exit(0)\nprint(1)")
    assert own.value > 0
    assert isinstance(below, CaseSkipped)


def test_only_timeit_repeats(tree):
    text = "seen = list()\n%time seen.append(1)\n%timeit -n2 -r2 seen.append(2)\n%time assert seen.count(1) == 1"
    once, repeated, check = script_pass(tree, text)
    assert (once.calls, check.calls) == (1, 1)
    assert 1 <= repeated.calls <= 3
    assert repeated.first_call > 0


def test_a_round_is_one_pass_and_short_statements_fold_unless_one_side_is_long(tree):
    counter = tree.with_name("runs")
    sides.write(tree, {"s.py": f"import model\nopen({str(counter)!r}, 'a').write('x')\nn = len('')\nmodel.work()"})
    with side_at(tree, "main~1", script="s.py") as base, side_at(tree, script="s.py") as head:
        job = CompareJob("a", "b", tuple(targets_of(base)[2:]), Thresholds.of(base.suite.runner.config, None))
        short, work = sorted(paired.compare((base, head), job), key=lambda each: each.after)
    assert (short.stop, work.verdict) == (Stop.TOO_SHORT, "slower")
    assert len(counter.read_text()) == 2 * (work.calls + 1)


def test_a_small_noisy_statement_does_not_hold_a_large_change_back(tree):
    """Its time alternates from pair to pair, in opposite ways on the two sides."""
    text = f"""
        import model, pathlib, time
        runs = pathlib.Path({str(tree.parent)!r}, model.NAME); runs.open("a").write("x")
        %time time.sleep(0.02 * ((runs.stat().st_size + (model.NAME == "a")) % 2) + 0.002)
        %time time.sleep(0.2 * (model.NAME == "b") + 0.002)
    """
    with (
        side_at(sides.write(tree, {"s.py": text}), "main~1", script="s.py") as base,
        side_at(tree, script="s.py") as head,
    ):
        job = CompareJob("a", "b", tuple(targets_of(base)[-2:]), Thresholds.of(base.suite.runner.config, None))
        large, small = paired.compare((base, head), job)
    assert (large.verdict, small.stop, len(small.rounds)) == ("slower", Stop.OUTWEIGHED, 11)


@pytest.mark.parametrize("backend", [STAND_IN, "import torch; backend = torch.cuda"], ids=["stand-in", "torch"])
def test_a_device_is_waited_for_on_the_wall_clock_and_reports_its_peak(tree, backend):
    if backend != STAND_IN and not importlib.util.find_spec("torch"):
        pytest.skip("needs torch: run `make test`")
    sides.write(tree, {"device.py": DEVICE.format(backend), "s.py": "import device\ndevice.queued.append(0.05)"})
    with side_at(tree, script="s.py", memory=True) as side:
        targets = targets_of(side)[3:]
        made = side.suite.runner.make_pass(side, targets)
    timing, _, peak = (made.results[target.case] for target in targets)
    assert timing.value >= 0.05
    assert (timing.free, made.single_threaded_from, peak.value) == (None, None, 4096)
    with side_at(tree, "main~1", command="python device.py cuda", memory=True) as side:
        made = side.suite.runner.make_pass(side, targets_of(side))
    timing, _, peak = made.results.values()
    assert (timing.free, made.single_threaded_from, peak.value) == (None, None, 4096)


def test_a_peak_belongs_to_its_statement(tree):
    _, large, no_device, _, small, _ = script_pass(tree, "len(b'x' * 10**8)\nlen('')", memory=True)
    assert large.value - small.value > 0.9e8 or sys.platform != "linux"
    assert isinstance(no_device, CaseSkipped)


def test_a_command_has_the_commits_code_and_the_trees_data_and_keeps_no_write(tree):
    bench = "import importlib.util, model\nassert model.NAME == 'b' and not importlib.util.find_spec('extra')"
    sides.write(tree, {"bench.py": bench, "extra.py": ""})
    command = (
        f"python {tree}/bench.py && test ! -e ckpt && echo n=$(cat ../data/in.txt)$(cat kept | wc -c) > /dev/stderr"
        " && echo 0 | tee -a ckpt kept ../data/in.txt ../data/new"
    )
    with side_at(tree, command=command, working_dir="sub", metrics=(Metric(r"n=(\d+)", "n"),)) as side:
        results = [*one_pass(side), *one_pass(side)]
        assert toy.git(side.installation.checkout, "status", "--short") == ""
    assert errors_in(results) == []
    assert [each.value for each in results] == [71, 71]
    assert [(file.name, file.read_text()) for file in (tree / "data").iterdir()] == [("in.txt", "7")]


def test_without_overlays_small_files_are_copied_and_a_write_to_a_large_one_fails(tree, tmp_path, monkeypatch):
    monkeypatch.setattr(private_tree.overlay, "view_of", lambda *_: None)
    monkeypatch.setattr(private_tree, "LARGEST_COPY", 2)
    sides.write(tree, {"data/large": "123"})
    layout = Layout(str(tmp_path), [])
    layout.add_data(tree, tmp_path / "private", ["."])
    with pytest.raises(RuntimeError, match="large changed"), private_tree.PrivateTree(layout.as_json()):
        sides.write(tmp_path / "private", {"data/in.txt": "new", "data/large": "written"})
    assert (tree / "data/in.txt").read_text() == "7"
    assert not (tmp_path / "private/model.py").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt daemons")
@pytest.mark.parametrize(("ending", "error"), [("exit 2", CaseFailed), ("sleep 60", CaseTimedOut)])
def test_a_failed_command_gives_its_output_and_leaves_no_daemon(tree, ending, error):
    with side_at(tree, command=f"(setsid sleep 60 & echo $!); {ending}", timeout=3) as side:
        (failure,) = one_pass(side)
    assert type(failure) is error
    with contextlib.suppress(psutil.NoSuchProcess):
        daemon = psutil.Process(int(str(failure).split()[-1]))
        _, alive = psutil.wait_procs([daemon], timeout=1)
        assert not alive or daemon.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("r: 1\nr: 12,345.6.", 12345.6),
        ("r: 1\rr: \x1b[1;32m2e3\x1b[0m\r", 2000),
        ("r: 1,5", None),
        ("r: nan", None),
        ("", None),
    ],
)
def test_a_metric_is_the_last_match_or_a_failure(tmp_path, output, value):
    (tmp_path / "out").write_bytes(output.encode())
    text = read_output(tmp_path / "out")
    if value is None:
        with pytest.raises(CaseFailed, match="metric"):
            metric_value(r"r: (\S+)", text)
    else:
        assert metric_value(r"r: (\S+)", text) == value
