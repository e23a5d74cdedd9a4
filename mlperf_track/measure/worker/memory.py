"""The most memory that this process has held, on the host and on its devices."""

from __future__ import annotations

import resource
import sys

from . import devices
from .case import Skipped


def peak_host_bytes(who: int = resource.RUSAGE_SELF) -> int:
    """The peak resident set, as asv's `peakmem_` has it. Only a fresh process gives a case's own."""
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def peak_device_bytes() -> int:
    """What the frameworks' allocators handed out, summed over the devices. Raises Skipped if none was used."""
    devices.synchronise()
    peak = _of_torch() + _of_jax() + _of_tensorflow() + _of_cupy()
    if not peak:
        raise Skipped("PyTorch, JAX, TensorFlow and CuPy report no peak of device memory")
    return peak


def _of_torch() -> int:
    backends = [each for each in devices.torch_backends() if hasattr(each, "max_memory_allocated")]  # MPS keeps none
    return sum(each.max_memory_allocated(index) for each in backends for index in range(each.device_count()))


def _of_jax() -> int:
    if "jax" not in sys.modules or not devices.is_in_use():
        return 0
    return sum((each.memory_stats() or {}).get("peak_bytes_in_use", 0) for each in sys.modules["jax"].local_devices())


def _of_tensorflow() -> int:
    if "tensorflow" not in sys.modules or not devices.is_in_use():
        return 0
    config = sys.modules["tensorflow"].config
    return sum(config.experimental.get_memory_info(each.name)["peak"] for each in config.list_logical_devices("GPU"))


def _of_cupy() -> int:
    """Its pool keeps what it has taken, so its size is its peak."""
    if "cupy" not in sys.modules or not devices.is_in_use():
        return 0
    return int(sys.modules["cupy"].get_default_memory_pool().total_bytes())
