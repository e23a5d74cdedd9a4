"""Accelerators, as the frameworks that a case has imported report them. Nothing here imports or starts one."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
from pathlib import Path
from typing import Any, Iterable, Iterator

_DEVICE_NAME = re.compile(r"(?i)(?<![a-z])(cuda|gpu|mps|xpu|tpu|rocm|hpu|npu)(?![a-z])")
_DRIVER_FILES = ("/dev/nvidia-uvm", "/dev/kfd", "/dev/dxg", "/dev/accel0")  # open while a driver is started
_PRESENT_DRIVERS = tuple(filter(os.path.exists, _DRIVER_FILES))


def names_device(values: Iterable[object]) -> bool:
    return any(_DEVICE_NAME.search(str(value)) for value in values)


def is_present() -> bool:
    return bool(_PRESENT_DRIVERS)


def is_in_use() -> bool:
    return any(torch_backends()) or _has_driver_open()


def synchronise() -> None:
    """Wait for the work that is queued on every device in use."""
    for backend in torch_backends():
        backend.synchronize()
    if _PRESENT_DRIVERS and "cupy" in sys.modules:
        sys.modules["cupy"].cuda.runtime.deviceSynchronize()
    if _PRESENT_DRIVERS and "jax" in sys.modules:
        jax = sys.modules["jax"]
        jax.block_until_ready(jax.live_arrays())


def synchronised_time() -> float:
    synchronise()
    return time.perf_counter()


def torch_backends() -> Iterator[Any]:
    for name in ("torch.cuda", "torch.xpu"):
        backend: Any = sys.modules.get(name)
        if hasattr(backend, "is_initialized") and backend.is_initialized():
            yield backend
    mps: Any = sys.modules.get("torch.mps")
    if sys.platform == "darwin" and mps and sys.modules["torch"].backends.mps.is_available():
        if mps.current_allocated_memory():  # it has no `is_initialized`
            yield mps


def _has_driver_open() -> bool:
    """This covers the frameworks that aren't asked by name."""
    for descriptor in Path("/proc/self/fd").glob("*") if _PRESENT_DRIVERS else ():
        with contextlib.suppress(OSError):
            if os.readlink(descriptor) in _PRESENT_DRIVERS:
                return True
    return False
