"""How each framework finds, seeds, waits for and frees a device."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from . import memory
from .requirements import refuse_mixed_cuda, require
from .state import seeded_numpy

# A thread pool that shares its cores with anything else can run ten times slower.
THREADS = 1


@cache
def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


class Framework:
    """One device, as a framework drives it. This base suits a library whose calls block until done."""

    devices: tuple[str, ...] = ("cpu", "cuda")

    def __init__(self, device: str) -> None:
        """Skip if the machine lacks the device. Imports nothing, since most machines lack most devices."""
        if device == "cuda" and not _has_nvidia_driver():
            raise NotImplementedError("no cuda device: the NVIDIA driver is not installed")
        if device == "mps" and (sys.platform, platform.machine()) != ("darwin", "arm64"):
            raise NotImplementedError("no mps device: this is not a Mac with Apple silicon")
        self.device = device

    @contextmanager
    def activated(self, seed: int) -> Iterator[None]:
        """Select the device, seed and pin threads, then undo it all. Runs around every timed call."""
        yield

    def synchronise(self) -> None:
        """Wait for the device's queued work."""

    def release(self) -> None:
        """Hand cached device memory back."""

    def reset_peak_memory(self) -> None:
        memory.reset_host_peak()

    def peak_memory(self) -> int:
        """Bytes since the reset: the process's resident set on the CPU, allocated tensors on a GPU."""
        return memory.host_peak()


class Torch(Framework):
    devices = ("cpu", "cuda", "mps")

    def __init__(self, device: str) -> None:
        super().__init__(device)
        require("torch")
        if device == "cuda":
            refuse_mixed_cuda()
        import torch

        self._backend = getattr(torch, device)
        if not self._backend.is_available():
            needs_580 = device == "cuda" and str(torch.version.cuda).startswith("13.")
            hint = " (its CUDA 13 needs driver 580 or newer)" if needs_580 else ""
            raise NotImplementedError(f"no {device} device: torch {torch.__version__} finds none{hint}")

    @contextmanager
    def activated(self, seed: int) -> Iterator[None]:
        import torch

        with ExitStack() as undo:
            undo.enter_context(seeded_numpy(seed))
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            # torch.manual_seed would also reseed the devices that this case doesn't restore.
            torch.default_generator.manual_seed(seed)
            if self.device != "cpu":
                undo.callback(self._backend.set_rng_state, self._backend.get_rng_state())
                self._backend.manual_seed(seed)
            undo.callback(self._set_threads, torch.get_num_threads())
            self._set_threads(THREADS)
            yield

    @staticmethod
    def _set_threads(count: int) -> None:
        import torch

        if torch.get_num_threads() != count:  # setting it rebuilds the pool
            torch.set_num_threads(count)

    def synchronise(self) -> None:
        self._backend.synchronize()

    def release(self) -> None:
        if self.device != "cpu":
            self._backend.empty_cache()

    def reset_peak_memory(self) -> None:
        if self.device == "cuda":
            self._backend.reset_peak_memory_stats()
        else:
            super().reset_peak_memory()

    def peak_memory(self) -> int:
        if self.device == "cuda":
            return int(self._backend.max_memory_allocated())
        if self.device == "mps":
            # MPS keeps no peak, but its allocator holds on to freed blocks until the cache is emptied.
            return int(self._backend.driver_allocated_memory())
        return super().peak_memory()


@cache
def _configured_tensorflow() -> Any:
    """TensorFlow fixes these settings at its first operation, so they last as long as the process."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    tf.config.threading.set_inter_op_parallelism_threads(THREADS)
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    return tf


class TensorFlow(Framework):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        require("tensorflow")
        if device == "cuda":
            refuse_mixed_cuda()
        self._tf = _configured_tensorflow()
        if device == "cuda" and not self._tf.config.list_physical_devices("GPU"):
            raise NotImplementedError("no cuda device: TensorFlow finds none (pin tensorflow[and-cuda] alone)")
        self.name = self.device_name(device)

    @staticmethod
    def device_name(device: str) -> str:
        return "GPU:0" if device == "cuda" else "CPU:0"

    @contextmanager
    def activated(self, seed: int) -> Iterator[None]:
        """Seeds NumPy alone: tf.random.set_seed empties the kernel cache, so the next call would be cold."""
        config = self._tf.config
        with ExitStack() as undo:
            undo.enter_context(seeded_numpy(seed))
            undo.enter_context(self._tf.device(self.name))
            if self.device == "cuda":
                # Soft placement would move an operation without a GPU kernel to the CPU, silently.
                undo.callback(config.set_soft_device_placement, config.get_soft_device_placement())
                config.set_soft_device_placement(False)
            yield

    def synchronise(self) -> None:
        if self.device == "cuda":
            self._tf.test.experimental.sync_devices()

    def reset_peak_memory(self) -> None:
        if self.device == "cuda":
            self._tf.config.experimental.reset_memory_stats(self.name)
        else:
            super().reset_peak_memory()

    def peak_memory(self) -> int:
        if self.device == "cuda":
            return int(self._tf.config.experimental.get_memory_info(self.name)["peak"])
        return super().peak_memory()
