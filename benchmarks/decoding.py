"""Decode batches of token ids back to text with transformers' BertTokenizer."""

from itertools import islice
from typing import Any

from .fixtures.hub import TRANSFORMERS_VARIABLES, model_folder
from .fixtures.subtitles import subtitle_lines
from .harness import SEED, Torch, Workload

TOKENIZER = "google-bert/bert-large-uncased"
BATCH_SIZE = 40
TOKENS_PER_ROW = 64
DECODES_PER_ROW = 2
BATCHES_DECODED = 3
BATCHES = 50


class _EncodedSubtitles(Workload):
    framework = Torch
    requires = ("transformers",)
    variables = TRANSFORMERS_VARIABLES

    def prepare(self, device: str, *_: Any) -> None:
        from torch.utils.data import DataLoader
        from transformers import BertTokenizer

        folder = model_folder(TOKENIZER, "vocab.txt", "tokenizer_config.json", "tokenizer.json")
        self.tokenizer = BertTokenizer.from_pretrained(folder)
        lines = subtitle_lines(BATCHES * BATCH_SIZE, SEED)
        encoded = self.tokenizer(
            lines, padding="max_length", truncation=True, max_length=TOKENS_PER_ROW, return_tensors="pt"
        )
        self.loader = DataLoader(encoded["input_ids"], batch_size=BATCH_SIZE, shuffle=True)
        self.batches = [batch.to(device) for batch in islice(self.loader, BATCHES_DECODED)]


class Decode(_EncodedSubtitles):
    """Decode each row of a few batches twice. An operation is one decoded row."""

    axes = {"collect": ["np.append", "list", "batch_decode"]}

    @staticmethod
    def ops(device: str, collect: str) -> int:
        return BATCHES_DECODED * BATCH_SIZE * DECODES_PER_ROW

    def time_decode(self, device: str, collect: str) -> Any:
        decode = {"np.append": self.into_array, "list": self.into_list, "batch_decode": self.at_once}[collect]
        return [decode(batch) for batch in self.batches for _ in range(DECODES_PER_ROW)]

    def into_array(self, batch: Any) -> Any:
        import numpy as np

        texts = np.array([], dtype=str)
        for row in batch:
            texts = np.append(texts, self.tokenizer.decode(row, skip_special_tokens=True))
        return texts

    def into_list(self, batch: Any) -> Any:
        return [self.tokenizer.decode(row, skip_special_tokens=True) for row in batch]

    def at_once(self, batch: Any) -> Any:
        return self.tokenizer.batch_decode(batch, skip_special_tokens=True)


class Load(_EncodedSubtitles):
    """Draw one shuffled epoch and move it to the device. An operation is one batch."""

    @staticmethod
    def ops(device: str) -> int:
        return BATCHES

    def time_draw_batch(self, device: str) -> Any:
        return [batch.to(device) for batch in self.loader]
