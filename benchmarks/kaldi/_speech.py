"""A seeded language of tones: each phone is a chord, each word three phones and a pause."""

from __future__ import annotations

import array
import itertools
import math
import random
import wave
from dataclasses import dataclass
from pathlib import Path

SAMPLE_RATE = 16_000
FRAME_SAMPLES = 160
UTTERANCE_FRAMES = 300
PAUSE = 1
PHONES = range(2, 22)
PHONE_FRAMES = (9, 15)  # at least three frames each after subsampling
WORD_COUNT = 500


@dataclass(frozen=True)
class Utterance:
    words: list[str]
    frame_phones: list[int]


def lexicon() -> dict[str, tuple[int, ...]]:
    spellings = random.Random(0).sample(list(itertools.permutations(PHONES, 3)), WORD_COUNT)
    return {f"word{number}": (*phones, PAUSE) for number, phones in enumerate(spellings, 1)}


def write_corpus(folder: Path, name: str, count: int) -> dict[str, Utterance]:
    """Write `count` utterances of 3 s to folder/name. The name is the seed, so corpora share no audio."""
    rng = random.Random(name)
    sounds = {phone: _sound(phone, rng) for phone in (PAUSE, *PHONES)}
    words = lexicon()
    corpus = {f"{name}{number:03}": _utterance(words, rng) for number in range(count)}
    (folder / name).mkdir()
    for key, utterance in corpus.items():
        with wave.open(str(folder / name / f"{key}.wav"), "wb") as audio:
            audio.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            for phone, frames in itertools.groupby(utterance.frame_phones):
                length = len(list(frames)) * FRAME_SAMPLES
                start = rng.randrange(SAMPLE_RATE - length)
                audio.writeframes(sounds[phone][start : start + length])
    return corpus


def _utterance(words: dict[str, tuple[int, ...]], rng: random.Random) -> Utterance:
    spoken: list[str] = []
    frames: list[int] = []
    while len(frames) + 4 * max(PHONE_FRAMES) <= UTTERANCE_FRAMES:
        spoken.append(rng.choice(list(words)))
        for phone in words[spoken[-1]]:
            frames += [phone] * rng.randint(*PHONE_FRAMES)
    return Utterance(spoken, frames + [PAUSE] * (UTTERANCE_FRAMES - len(frames)))


def _sound(phone: int, rng: random.Random) -> array.array[int]:
    """One second of the phone, in noise."""
    row, column = divmod(phone - PHONES[0], 4)
    hertz = () if phone == PAUSE else (300 + 220 * row, 1800 + 700 * column)
    steps = [math.tau * tone / SAMPLE_RATE for tone in hertz]
    samples = (rng.gauss(0, 500) + sum(4000 * math.sin(step * t) for step in steps) for t in range(SAMPLE_RATE))
    return array.array("h", map(round, samples))
