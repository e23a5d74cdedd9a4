"""Python's side of shim.cc."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Sequence
from typing import Any

from ._compiler import compiled
from ._installation import Installation, KaldiError

OUT_OF_RANGE = 2


class Shim:
    """Kaldi in this process, computing on one device."""

    def __init__(self, kaldi: Installation, device: str) -> None:
        try:
            self._library = ctypes.CDLL(str(compiled(kaldi, "shim.cc", "-shared", "-fPIC")))
        except OSError as error:
            raise KaldiError(f"Cannot load the Kaldi in {kaldi.root}: {error}") from None
        self._library.last_error.restype = ctypes.c_char_p
        if device == "cuda":
            self._call("select_gpu")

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


_loaded: dict[tuple[Installation, str], Shim] = {}


def load_shim(kaldi: Installation, device: str) -> Shim:
    # A second shim would bind to the first one's libraries, and compute on the first one's device.
    if not _loaded:
        _loaded[kaldi, device] = Shim(kaldi, device)
    if (kaldi, device) not in _loaded:
        raise KaldiError("A process can use only one Kaldi, on one device: run this case in a new process")
    return _loaded[kaldi, device]


def _address(values: array[Any]) -> ctypes.c_void_p:
    return ctypes.c_void_p(values.buffer_info()[0])
