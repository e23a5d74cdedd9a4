"""Copied to `sitecustomize.py` on a command's path: each Python process leaves its peak of device memory as it ends."""

import atexit
import contextlib
import os
import sys

_FRAMEWORKS = ("torch", "jax", "tensorflow", "cupy")


def _leave_peak() -> None:
    if not any(name in sys.modules for name in _FRAMEWORKS):
        return
    with contextlib.suppress(Exception):  # such as where no device was used
        import runpy
        from pathlib import Path

        memory = runpy.run_path(os.environ["MLPERF_TRACK_LAUNCHER"])["load"]("memory")
        Path(__file__).with_name(f"{memory.peak_device_bytes()}.peak").touch()


atexit.register(_leave_peak)
