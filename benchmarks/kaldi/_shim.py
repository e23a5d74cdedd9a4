"""Python's side of shim.cc."""

from __future__ import annotations

import ctypes
import functools
from array import array
from collections.abc import Sequence
from typing import Any

from ._compiler import compiled
from ._installation import Installation, KaldiError

OUT_OF_RANGE = 2


class Shim:
    """Kaldi in this process. It computes on the CPU until `select` turns the GPU on."""

    def __init__(self, kaldi: Installation) -> None:
        try:
            self._library = ctypes.CDLL(str(compiled(kaldi, "shim.cc", "-shared", "-fPIC")))
        except OSError as error:
            raise KaldiError(f"Cannot load the Kaldi in {kaldi.root}: {error}") from None
        self._library.last_error.restype = ctypes.c_char_p
        self._device = "cpu"

    def select(self, device: str) -> None:
        if device == self._device:
            return
        if device == "cpu":
            raise KaldiError("Kaldi cannot turn its GPU off again: run this case in a new process")
        self._call("select_gpu")
        self._device = device

    def peak_device_bytes(self) -> int:
        peak = ctypes.c_int64()
        self._call("peak_device_bytes", ctypes.byref(peak))
        return peak.value

    def resize_matrices(self, rows: array[int], columns: array[int], picks: array[int]) -> int:
        """Size each picked matrix if it is empty, and else empty it. Return the number of floats allocated."""
        floats = ctypes.c_int64()
        shapes = (_address(rows), _address(columns), min(len(rows), len(columns)))
        self._call("resize_matrices", *shapes, _address(picks), len(picks), ctypes.byref(floats))
        return floats.value

    def build_and_index(self, values: Sequence[float], indices: Sequence[int], rounds: int = 1) -> list[float]:
        """Build a CuVector and read it at `indices`, `rounds` times. Return the mean of each index's readings."""
        vector, places, sums = array("f", values), array("i", indices), array("d", [0] * len(indices))
        self._call(
            "build_and_index", _address(vector), len(vector), _address(places), len(places), rounds, _address(sums)
        )
        return [total / rounds for total in sums]

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, name)(*arguments):
            message = self._library.last_error().decode(errors="replace")
            raise IndexError(message) if status == OUT_OF_RANGE else KaldiError(message)


@functools.cache
def load_shim(kaldi: Installation) -> Shim:
    return Shim(kaldi)


def _address(values: array[Any]) -> ctypes.c_void_p:
    return ctypes.c_void_p(values.buffer_info()[0])
