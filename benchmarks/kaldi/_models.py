"""Which model recognition uses: the user's if one is configured, and else the one trained on tones."""

from __future__ import annotations

import os
from pathlib import Path

from ._installation import Installation, KaldiError
from ._recognizer import Recognizer, read_table
from ._training import TEST_UTTERANCES, trained_model

VARIABLE = "MLPERF_TRACK_KALDI_MODEL"


def _configured() -> Path | None:
    return Path(setting).expanduser() if (setting := os.environ.get(VARIABLE)) else None


def model_name() -> str:
    """The value of the `model` parameter, which keeps the results of different models apart."""
    folder = _configured()
    return "tones" if folder is None else f"own:{folder.name}"


def utterance_count() -> int:
    folder = _configured()
    try:
        return TEST_UTTERANCES if folder is None else len(read_table(folder / "wav.scp")) or 1
    except KaldiError:
        return 1  # Discovery must go on. The case itself fails, with the cause.


def checked_recognizer(kaldi: Installation, device: str) -> Recognizer:
    """Return a recognizer that has run once. The model of tones must get every word right."""
    if kaldi.has_cuda and not kaldi.has_gpu:
        raise NotImplementedError(
            "The batch decoder of a CUDA build needs a GPU even with --use-gpu=no: use a CPU build"
        )
    folder = _configured()
    if folder is not None and not folder.is_absolute():
        raise KaldiError(f"{VARIABLE} must be an absolute path, since asv runs in a temporary folder: it is {folder}")
    model = folder or trained_model(kaldi)
    recognizer = Recognizer(kaldi, model, device)
    heard = recognizer.recognize()
    spoken = read_table(model / "text") if folder is None else {}
    for key, words in spoken.items():
        if heard[key] != words:
            raise KaldiError(f"Kaldi heard {heard[key]!r} for {words!r} in {key} of {model}")
    return recognizer
