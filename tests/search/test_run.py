import os
import signal
import subprocess

import pytest

from tests import toy
from tests.processes import is_running, wait_until

FAST, SLOW = toy.sleeping(work=0.02), toy.sleeping(work=0.04)
QUICK = toy.SUITE + "time_work.rounds, time_work.warmup_time = 1, 0\n"


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = toy.project(tmp_path_factory.mktemp("run"), [FAST] * 4 + [SLOW] * 4, QUICK)
    project.track("run", "main")
    return project


def test_run_and_detect_name_the_commit_that_doubled_the_time(measured):
    (change,) = measured.json("detect")["changes"]
    assert (change["commit"], change["kind"], change["status"]) == (measured.hashes[4], "regression", "candidate")


def test_a_second_run_measures_nothing(measured):
    report = measured.json("run", "main")
    assert (report["new"], len(report["results"])) == (0, 8)
    assert "ops/s" in measured.track("run").stdout


def test_stock_asv_reads_the_results(measured, tmp_path):
    home = {"HOME": str(tmp_path)}
    measured.command("asv", "publish", env=home)
    assert "suite.time_work" in (measured.folder / "html" / "regressions.json").read_text()
    comparison = measured.command("asv", "compare", measured.hashes[3], measured.hashes[4], env=home)
    assert "| +" in comparison.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "nowhere..main"], "nowhere"),
        (["run", "main..main"], "holds no commit"),
        (["run", "-b", "("], "regular expression"),
        (["run", "-b", "absent"], "absent"),
        (["run", "--config", "absent.json"], "absent.json"),
        (["run", "--releases", "not a name"], "not a name"),
        (["walk", "--budget", "30"], "30m"),
        (["walk", "--threshold", "5"], "5%"),
        (["bisect", "main"], "GOOD..BAD"),
        (["bisect", "main..main~2"], "older one comes first"),
        (["compare", "main~1..main", "main"], "not both"),
    ],
)
def test_bad_input_gives_one_line_and_exit_2(measured, arguments, cause):
    done = measured.track(*arguments, code=2)
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    assert cause in line


def test_failures_are_stored_with_their_cause_and_the_run_goes_on(tmp_path):
    unbuildable = {"pyproject.toml": "[broken"}
    crashing = {"pyproject.toml": toy.PYPROJECT, "toy/__init__.py": "import os\nwork = os.abort\n"}
    project = toy.project(tmp_path, [FAST, unbuildable, crashing, FAST], QUICK)
    results = project.json("run", "main")["results"]
    assert [result["state"] for result in results] == ["measured", "failed", "failed", "measured"]
    assert "build failed" in results[1]["reason"]
    assert "Abort" in results[2]["reason"]
    assert project.json("run", "main")["new"] == 0
    assert project.json("run", "main", "--retry")["new"] == 2


def test_size_and_device_select_cases(tmp_path):
    suite = """
        def track_rows(device, rows): return rows
        track_rows.params, track_rows.param_names = [["cpu", "cuda"], [1, 1000]], ["device", "rows"]
        track_rows.smallest_size = ["quick", "full", "quick", None]
    """
    project = toy.project(tmp_path, [FAST], suite)
    assert [result["value"] for result in project.json("run", "--device", "cpu")["results"]] == [1]
    assert "--size full" in project.track("run", "-b", "1000", code=2).stderr
    report = project.json("run", "--size", "full")
    assert (report["new"], len(report["results"])) == (2, 3)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_results_and_leaves_no_process(tmp_path, ending):
    suite = """
        import os, pathlib, subprocess, time

        def track_a(): return 1

        def track_b():
            if "PID_FILE" in os.environ:
                child = subprocess.Popen(["sleep", "600"])
                pathlib.Path(os.environ["PID_FILE"]).write_text(f"{os.getpid()} {child.pid}")
                time.sleep(600)
            return 2
    """
    project, pids = toy.project(tmp_path, [FAST], suite), tmp_path / "pids"
    with subprocess.Popen(
        [toy.BIN / "mlperf-track", "run"],
        cwd=project.folder,
        env={**os.environ, "PID_FILE": str(pids)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as tracker:
        wait_until(lambda: pids.exists() and pids.read_text())
        tracker.send_signal(ending)
    wait_until(lambda: not any(map(is_running, pids.read_text().split())))
    report = project.json("run")
    assert (report["new"], [result["value"] for result in report["results"]]) == (1, [1, 2])
