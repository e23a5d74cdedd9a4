"""Kaldi: CuMatrix, CuVector, CuDevice and nnet3 batch recognition."""

import random
import statistics
import sys
import timeit
from array import array
from typing import Any

from ..harness import SEED, Size, Workload, tracks
from ._compiler import compiled, revision_of
from ._framework import CudaKaldi, Kaldi
from ._models import checked_recognizer, model_name, utterance_count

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
    axes = {"multiple": [1, 2, 4, 8, 16, 32]}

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

    @staticmethod
    def smallest_size(device: str, multiple: int) -> Size:
        return "quick" if multiple in (1, 8) else "standard"

    @staticmethod
    def ops(device: str, multiple: int) -> int:
        return RESIZES

    def time_resize(self, device: str, multiple: int) -> int:
        return self.resize()


class CuMatrixMemory(_Matrices):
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

    @staticmethod
    def smallest_size(device: str, mode: str) -> Size:
        return "quick" if mode == "plain" else "standard"

    def prepare(self, device: str, mode: str) -> None:
        self.program = str(compiled(self.backend.installation, "lifecycle.cc"))

    def warm_up(self, device: str, mode: str) -> None:
        print(self.backend.installation.run(self.program, device, mode).stderr, end="", file=sys.stderr)

    def time_lifecycle(self, device: str, mode: str) -> int:
        return int(self.backend.installation.run(self.program, device, mode).stdout)


class _Speech(Workload):
    framework = Kaldi
    backend: Kaldi
    axes = {"model": [model_name()]}
    timeout = 1800.0  # a user's model may need minutes a call

    def prepare(self, device: str, model: str) -> None:
        self.recognizer = checked_recognizer(self.backend.installation, device)

    def warm_up(self, *_: Any) -> None:
        """The check has done it."""


class Recognition(_Speech):
    """From audio, through MFCCs, i-vectors and lattices, to words. An operation is one utterance."""

    @staticmethod
    def ops(device: str, model: str) -> int:
        return utterance_count()

    def time_recognize(self, device: str, model: str) -> dict[str, str]:
        return self.recognizer.recognize()

    @tracks("seconds per audio second", higher_is_better=False)
    def track_real_time_factor(self, device: str, model: str) -> float:
        seconds = statistics.median(timeit.repeat(self.recognizer.recognize, number=1, repeat=3))
        return seconds / self.recognizer.audio_seconds()


class RecognitionMemory(_Speech):
    @staticmethod
    def smallest_size(device: str, model: str) -> Size | None:
        return "standard" if device == "cuda" else None  # Kaldi counts its memory only on a GPU

    @tracks("bytes", higher_is_better=False)
    def track_peak_memory(self, device: str, model: str) -> int:
        return self.recognizer.peak_device_bytes()
