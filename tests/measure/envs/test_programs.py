import os
import select
import shutil
import signal
import subprocess
import sys

import pytest

RUN = """\
import sys
from pathlib import Path
from mlperf_track.measure.envs.programs import run_program
run_program(sys.argv[2:], Path(sys.argv[1]))
"""
JOB = "(echo started; sleep 60) > pipe"
NINJA = pytest.param(["ninja"], marks=pytest.mark.skipif(not shutil.which("ninja"), reason="needs ninja"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("build", [["sh", "-c", f"{JOB} & wait"], NINJA], ids=["shell", "ninja"])
def test_a_builds_children_end_with_us(tmp_path, how, build):
    (tmp_path / "build.ninja").write_text(f"rule job\n  command = {JOB}\nbuild out: job\n")
    os.mkfifo(tmp_path / "pipe")
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", interruptible + RUN, tmp_path, *build]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as tracker, (tmp_path / "pipe").open("rb", 0) as pipe:
        assert pipe.readline() == b"started\n"
        tracker.send_signal(how)
        assert select.select([pipe], [], [], 20)[0], "the grandchild still holds the pipe"
        assert pipe.read() == b""
