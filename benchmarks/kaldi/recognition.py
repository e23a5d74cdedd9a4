"""Batch speech recognition with Kaldi's nnet3 and lattices."""

import statistics
import timeit
from typing import Any

from ..harness import Size, Workload, tracks
from ._framework import Kaldi
from ._models import checked_recognizer, model_name, utterance_count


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
