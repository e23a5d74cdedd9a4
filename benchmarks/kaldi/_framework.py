"""Kaldi's devices, as the harness drives them."""

from functools import cached_property

from ..harness import Framework
from . import _installation  # as a module, so that how Kaldi is found stays out of the benchmarks' versions
from ._shim import Shim, load_shim


class Kaldi(Framework):
    """Nothing is left to synchronise: a call into the shim waits for the GPU, and a program ends."""

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.installation = _installation.find(device)

    @cached_property
    def shim(self) -> Shim:
        return load_shim(self.installation, self.device)

    def peak_memory(self) -> int:
        return self.shim.peak_device_bytes() if self.device == "cuda" else super().peak_memory()


class CudaKaldi(Kaldi):
    """A Kaldi that was built with CUDA, even if its GPU is off."""

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.installation = _installation.find(device, needs_cuda=True)
