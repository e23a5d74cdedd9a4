"""Kaldi's CuMatrix, CuVector and CuDevice."""

import random
import sys
from array import array

from ..harness import SEED, Size, Workload, tracks
from ._compiler import compiled, revision_of
from ._framework import CudaKaldi, Kaldi

MATRICES = 256
RESIZES = 100_000
PRIMES = (3, 5, 7, 11, 13)
VECTORS = 100_000


class _InProcess(Workload):
    framework = Kaldi
    backend: Kaldi
    revision = revision_of("shim.cc")
    variables = {"OPENBLAS_NUM_THREADS": "1"}
    shares_process = False  # Kaldi can't turn its GPU off again, and brings its own BLAS and libstdc++


class _Matrices(_InProcess):
    def prepare(self, device: str, multiple: int) -> None:
        rng = random.Random(SEED)
        self.rows = array("i", (rng.randint(1, 10) ** 2 * multiple for _ in range(MATRICES)))
        self.columns = array("i", (rng.randint(1, 10) ** 2 * multiple for _ in range(MATRICES)))
        self.picks = array("i", rng.choices(range(MATRICES), k=RESIZES))
        self.shim = self.backend.shim

    def resize(self) -> int:
        return self.shim.resize_matrices(self.rows, self.columns, self.picks)


class CuMatrix(_Matrices):
    """Size a random matrix if it is empty, and else empty it. An operation is one resize."""

    axes = {"multiple": [1, 2, 4, 8, 16, 32]}

    @staticmethod
    def smallest_size(device: str, multiple: int) -> Size:
        return "quick" if multiple in (1, 8) else "standard"

    @staticmethod
    def ops(device: str, multiple: int) -> int:
        return RESIZES

    def time_resize(self, device: str, multiple: int) -> int:
        return self.resize()


class CuMatrixMemory(_Matrices):
    axes = {"multiple": [32]}

    @staticmethod
    def smallest_size(device: str, multiple: int) -> Size:
        return "standard"

    @tracks("bytes", higher_is_better=False)
    def track_peak_memory(self, device: str, multiple: int) -> int:
        return self.peak_memory_of(self.resize)


class CuVector(_InProcess):
    """Build a vector of five primes and read each of them. An operation is one vector."""

    @staticmethod
    def ops(device: str) -> int:
        return VECTORS

    def time_build_and_index(self, device: str) -> list[float]:
        return self.backend.shim.build_and_index(PRIMES, range(len(PRIMES)), VECTORS)


class CuDevice(Workload):
    """A process that configures and selects the device, sums 400 matrices and prints the profile."""

    framework = CudaKaldi
    backend: CudaKaldi
    axes = {"mode": ["plain", "debug-stride", "multithreaded", "profiled"]}
    revision = revision_of("lifecycle.cc")
    rounds = 1  # every sample is a new process already

    @staticmethod
    def smallest_size(device: str, mode: str) -> Size:
        return "quick" if mode == "plain" else "standard"

    def prepare(self, device: str, mode: str) -> None:
        self.program = str(compiled(self.backend.installation, "lifecycle.cc"))

    def warm_up(self, device: str, mode: str) -> None:
        print(self.backend.installation.run(self.program, device, mode).stderr, end="", file=sys.stderr)

    def time_lifecycle(self, device: str, mode: str) -> int:
        return int(self.backend.installation.run(self.program, device, mode).stdout)
