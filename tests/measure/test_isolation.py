"""Cases stay apart from each other, and sides from each other, though they pay for imports once."""

import logging
import os
import textwrap

import pytest

from mlperf_track.measure.sampling import measure
from mlperf_track.model.benchmarks import State
from tests import sides
from tests.processes import is_running, wait_until

COUNTED = """
import os, subprocess
with open(os.environ["LOG"], "a") as log: log.write("import\\n")
state = []
{}
class Cases:
    params = [1, 2, 3]
    number, repeat, rounds, warmup_time = 1, 1, 1, 0
    def time_it(self, n):
        state.append(n)
        assert set(state) == {{n}}
        if n == 1:
            with open(os.environ["LOG"] + ".pid", "w") as file: file.write(str(subprocess.Popen(["sleep", "60"]).pid))
"""


@pytest.mark.parametrize(
    ("at_import", "asv", "imports", "obstacle"),
    [
        ("", {}, 1, ""),
        ("import numpy; numpy.ones((200, 200)) @ numpy.ones((200, 200))", {}, 1, ""),
        ("", {"launch_method": "spawn"}, 3, ""),
        (
            "import threading, time; threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
            {},
            3,
            "thread",
        ),
        ("import _thread, time; _thread.start_new_thread(time.sleep, (60,))", {}, 3, "native threads"),
        ("open('data', 'w').close()", {}, 3, "working folder"),
    ],
)
def test_imports_are_paid_once_where_a_fork_is_safe(tmp_path, caplog, monkeypatch, at_import, asv, imports, obstacle):
    monkeypatch.setattr(logging.getLogger("mlperf_track"), "propagate", True)
    caplog.set_level(logging.DEBUG, "mlperf_track")
    suite, log = sides.asv_suite(tmp_path, asv, suite=COUNTED.format(at_import)), tmp_path / "log"
    targets = sides.targets(suite, LOG=os.devnull)
    with sides.side(suite, LOG=str(log), OMP_NUM_THREADS="2") as side:
        assert [measure(side, target).state for target in targets] == [State.MEASURED] * 3
        wait_until(lambda: not is_running(int((tmp_path / "log.pid").read_text())), 10)
    assert log.read_text().count("import") == imports
    assert obstacle in caplog.text
    assert ("Not forking" in caplog.text) == bool(obstacle)


def test_a_fork_server_imports_the_whole_suite_as_under_asv(tmp_path):
    modules = {"big": "ballast = b'x' * 200_000_000", "small": "def peakmem_nothing(): pass"}
    peaks = {}
    for method in ("spawn", "forkserver"):
        suite = sides.asv_suite(tmp_path / method, {"launch_method": method}, **modules)
        with sides.side(suite) as side:
            peaks[method] = measure(side, *sides.targets(suite)).value
    assert peaks["spawn"] < 100e6 < 200e6 < peaks["forkserver"]


@pytest.mark.parametrize(
    "place",
    [
        "tempfile.gettempdir()",
        "os.environ['TRITON_CACHE_DIR']",
        "os.path.expanduser('~/.cache/toy')",
        "os.path.expanduser('~/.toy')",
        "os.environ.get('XDG_CACHE_HOME') + '/kernels'",
    ],
)
def test_sides_share_no_cache_but_see_the_users_files(tmp_path, place):
    source = f"""
        import os, pathlib, tempfile
        def track_kernel():
            assert (pathlib.Path.home() / "data" / "set").exists()
            kernel = pathlib.Path({place}, "toy-kernel")
            if not kernel.exists():
                kernel.parent.mkdir(exist_ok=True)
                kernel.write_text("1" if os.environ["SIDE"] == "base" else "2")
            return int(kernel.read_text())
    """
    suite = sides.asv_suite(tmp_path, suite=textwrap.dedent(source))
    home = sides.write(tmp_path / "home", {"data/set": ""})
    (target,) = sides.targets(suite)
    with sides.pair(suite, HOME=str(home), XDG_CACHE_HOME="") as pair:
        assert [measure(side, target).value for side in pair] == [1, 2]
