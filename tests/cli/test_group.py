import subprocess
import sys

FAULTY = """
import mlperf_track.project
from mlperf_track.cli.group import main

mlperf_track.project.open_project = None
main(["detect", "--fail-on-regression"])
"""


def test_a_fault_of_ours_is_not_taken_for_a_regression(tmp_path):
    done = subprocess.run([sys.executable, "-c", FAULTY], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Traceback" in done.stderr
