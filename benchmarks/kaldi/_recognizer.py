"""Batch recognition with Kaldi's programs: audio, MFCCs, i-vectors, lattices, words."""

from __future__ import annotations

import functools
import re
import tempfile
from pathlib import Path

from ._installation import Installation, KaldiError

DECODER_OPTIONS = (
    "--beam=13",
    "--max-active=7000",
    "--acoustic-scale=1.0",
    "--frame-subsampling-factor=3",
    "--frames-per-chunk=150",
    "--num-threads=4",
    "--allow-partial=true",
)
IVECTOR_PERIOD = 10
REQUIRED_FILES = ("final.mdl", "HCLG.fst", "words.txt", "conf/mfcc.conf", "wav.scp")
IVECTOR_CONFIG = "conf/ivector_extractor.conf"


def read_table(path: Path) -> dict[str, str]:
    """Read a Kaldi text table: on each line a key, then its value."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise KaldiError(f"Cannot read {path} as UTF-8 text: {error}") from None
    table: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        # Kaldi splits at ASCII space only, so a word may hold any other kind.
        key, *value = re.split(r"[ \t]+", line.strip(" \t"), maxsplit=1)
        if key in table:
            raise KaldiError(f"{path}, line {number}: {key} is listed twice")
        if key:
            table[key] = "".join(value)
    return table


class Recognizer:
    def __init__(self, kaldi: Installation, model: Path, device: str) -> None:
        if missing := [name for name in REQUIRED_FILES if not (model / name).is_file()]:
            raise KaldiError(f"The model folder {model} lacks {', '.join(missing)}")
        self._run = functools.partial(kaldi.run, cwd=model)
        self._model = model
        self._use_gpu = "yes" if device == "cuda" else "no"
        self._words = {number: word for word, number in read_table(model / "words.txt").items()}
        self._audio = read_table(model / "wav.scp")
        if not self._audio:
            raise KaldiError(f"{model / 'wav.scp'} lists no audio")

    def recognize(self) -> dict[str, str]:
        """Return each utterance's transcript."""
        with tempfile.TemporaryDirectory() as scratch:
            self._write_lattices(Path(scratch))
            self._run("lattice-best-path", f"ark:{scratch}/lattices", f"ark,t:{scratch}/best")
            best = read_table(Path(scratch, "best"))
        # Kaldi only warns of an utterance that it drops, and less work would pass for speed.
        if dropped := [key for key in self._audio if key not in best]:
            raise KaldiError(f"Kaldi dropped {len(dropped)} utterances of {self._model}/wav.scp, first {dropped[0]}")
        try:
            return {key: " ".join(self._words[number] for number in best[key].split()) for key in self._audio}
        except KeyError as error:
            raise KaldiError(f"{self._model}/words.txt lacks word {error.args[0]}, which HCLG.fst has") from None

    def audio_seconds(self) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            audio = self._audio_table(Path(scratch))
            self._run("wav-to-duration", "--read-entire-file", audio, f"ark,t:{scratch}/seconds")
            return sum(map(float, read_table(Path(scratch, "seconds")).values()))

    def peak_device_bytes(self) -> int:
        """Decode with the device profile on, and read the allocator's peak from it."""
        with tempfile.TemporaryDirectory() as scratch:
            log = self._write_lattices(Path(scratch), "--verbose=1")
        peaks = re.findall(r"maximum allocated: (\d+)", log)
        if not peaks:
            raise KaldiError("The decoder's device profile gives no peak memory")
        return max(map(int, peaks))

    def _audio_table(self, scratch: Path) -> str:
        (scratch / "wav.scp").write_text("".join(f"{key} {file}\n" for key, file in self._audio.items()), "utf-8")
        return f"scp:{scratch}/wav.scp"

    def _write_lattices(self, scratch: Path, *options: str) -> str:
        features = f"ark:{scratch}/features"
        self._run("compute-mfcc-feats", "--config=conf/mfcc.conf", self._audio_table(scratch), features)
        if (self._model / IVECTOR_CONFIG).exists():
            options += self._write_ivectors(scratch, features)
        files = ("final.mdl", "HCLG.fst", features, f"ark:{scratch}/lattices")
        return self._run(
            "nnet3-latgen-faster-batch", *DECODER_OPTIONS, f"--use-gpu={self._use_gpu}", *options, *files
        ).stderr

    def _write_ivectors(self, scratch: Path, features: str) -> tuple[str, str]:
        """Adapt to each utterance alone, and return the options with which the decoder reads the result."""
        (scratch / "spk2utt").write_text("".join(f"{key} {key}\n" for key in self._audio), "utf-8")
        ivectors = f"ark:{scratch}/ivectors"
        options = (f"--config={IVECTOR_CONFIG}", f"--ivector-period={IVECTOR_PERIOD}", "--num-threads=1")
        self._run("ivector-extract-online2", *options, f"ark:{scratch}/spk2utt", features, ivectors)
        return f"--online-ivectors={ivectors}", f"--online-ivector-period={IVECTOR_PERIOD}"
