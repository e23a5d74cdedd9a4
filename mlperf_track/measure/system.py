"""The state of the machine around a measurement."""

import functools
import shutil
import statistics
import subprocess
import timeit

from mlperf_track.measure.side import Side
from mlperf_track.model.benchmarks import Testbed

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MLPERF_TRACK_THREADS",
    "CUDA_VISIBLE_DEVICES",
)
# Stored calibrations are compared with each other, so the work that they time must never change.
CALIBRATION_WORK = "sum(i * i % 7 for i in range(50_000))"
CALIBRATION_SAMPLES = 9
NVIDIA_SMI_SECONDS = 20


def calibrate() -> float:
    """Seconds for fixed work in the tracker's own process, which no tracked commit can affect."""
    return statistics.median(timeit.repeat(CALIBRATION_WORK, number=1, repeat=CALIBRATION_SAMPLES))


def describe(side: Side, testbed: Testbed) -> dict[str, str]:
    env = side.installation.env
    return {
        **side.reported_facts,
        "python": side.python_version(),
        **{key: testbed.machine[key] for key in ("cpu", "num_cpu", "os") if key in testbed.machine},
        **{name: env[name] for name in THREAD_VARIABLES if name in env},
        **gpus(),
    }


@functools.cache
def gpus() -> dict[str, str]:
    """The names and the driver of the NVIDIA devices; empty where there are none."""
    if shutil.which("nvidia-smi") is None:
        return {}
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, check=True, timeout=NVIDIA_SMI_SECONDS).stdout
    except subprocess.SubprocessError:
        return {}
    rows = [line.rsplit(", ", 1) for line in answer.splitlines() if ", " in line]
    return {"gpu": ", ".join(name for name, _ in rows), "driver": rows[0][1]} if rows else {}
