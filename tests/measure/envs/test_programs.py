import os
import select
import signal
import subprocess
import sys

import pytest

RUN = """\
import sys
from pathlib import Path
from mlperf_track.measure.envs.programs import run_program
run_program(["sh", "-c", "(echo started; sleep 60) > pipe & wait"], Path(sys.argv[1]))
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_builds_children_end_with_us(tmp_path, how):
    os.mkfifo(tmp_path / "pipe")
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", interruptible + RUN, tmp_path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as tracker, (tmp_path / "pipe").open("rb", 0) as pipe:
        assert pipe.readline() == b"started\n"
        tracker.send_signal(how)
        assert select.select([pipe], [], [], 20)[0], "the grandchild still holds the pipe"
        assert pipe.read() == b""
