"""Stream a dataset through transformers' text-classification pipeline, unbatched and in batches."""

from typing import Any

from .fixtures.hub import TRANSFORMERS_VARIABLES, model_folder
from .harness import Size, Torch, Workload, tracks

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TOKENIZER_FILES = ("config.json", "tokenizer_config.json", "vocab.txt")
SHORT_TEXT = "This is a test"  # 6 tokens
LONG_TEXT = SHORT_TEXT * 100  # 501 tokens
LONG_EVERY = 64
UNBATCHED = 1


def dataset(data: str, items: int) -> list[str]:
    if data == "uniform":
        return [SHORT_TEXT] * items
    skewed = [SHORT_TEXT if index % LONG_EVERY else LONG_TEXT for index in range(items)]
    return sorted(skewed, key=len) if data == "sorted" else skewed


def _is_case(data: str, batch_size: int, items: int) -> bool:
    """The shorter datasets are for the small batches, and the shortest has no room for skew."""
    return items == 1000 or (batch_size <= 8 and (items > LONG_EVERY or data == "uniform"))


class _Dataset(Workload):
    framework = Torch
    requires = ("transformers",)
    variables = TRANSFORMERS_VARIABLES
    axes = {
        "data": ["skewed", "uniform", "sorted"],
        "batch_size": [UNBATCHED, 8, 64, 256, 512, 1024],
        "items": [8, 128, 1000],
    }


class _Pipeline(_Dataset):
    timeout = 3600.0  # a padded pass over 1,000 items takes one core up to a quarter of an hour

    def prepare(self, device: str, data: str, batch_size: int, items: int) -> None:
        from transformers import pipeline

        folder = model_folder(MODEL, *TOKENIZER_FILES, "model.safetensors")
        self.classifier = pipeline("text-classification", model=folder, device=device)
        self.texts = dataset(data, items)

    def warm_up(self, device: str, data: str, batch_size: int, items: int) -> None:
        self.classify(self.texts[:2], batch_size)

    def classify(self, texts: list[str], batch_size: int) -> Any:
        from torch.utils.data import Subset

        # The pipeline streams a torch Dataset, where it would take a list whole.
        return list(self.classifier(Subset(texts, range(len(texts))), batch_size=batch_size))


class Classify(_Pipeline):
    """An operation is one item, so ops/s is items/s."""

    rounds = 1
    repeat = (1, 20, 3.0)

    @staticmethod
    def smallest_size(device: str, data: str, batch_size: int, items: int) -> Size | None:
        if not _is_case(data, batch_size, items):
            return None
        return "quick" if items == 8 else "standard" if items == 128 else "full"

    @staticmethod
    def ops(device: str, data: str, batch_size: int, items: int) -> int:
        return items

    def time_classify(self, device: str, data: str, batch_size: int, items: int) -> Any:
        return self.classify(self.texts, batch_size)


class Memory(_Pipeline):
    shares_process = False

    @staticmethod
    def smallest_size(device: str, data: str, batch_size: int, items: int) -> Size | None:
        if not _is_case(data, batch_size, items):
            return None
        if (batch_size, items) == (8, 8):
            return "quick"
        return "standard" if (data, items) == ("skewed", 128) else "full"

    @tracks("bytes", higher_is_better=False)
    def track_peak_memory(self, device: str, data: str, batch_size: int, items: int) -> int:
        return self.peak_memory_of(lambda: self.classify(self.texts, batch_size))


class Padding(_Dataset):
    """The share of the tokens fed to the model that are padding. It is the same on every device."""

    @staticmethod
    def smallest_size(device: str, data: str, batch_size: int, items: int) -> Size | None:
        if device != "cpu" or not _is_case(data, batch_size, items):
            return None
        return "standard" if items == 128 and data != "uniform" and batch_size != UNBATCHED else "full"

    def prepare(self, device: str, data: str, batch_size: int, items: int) -> None:
        from transformers import AutoTokenizer

        self.tokenizer = AutoTokenizer.from_pretrained(model_folder(MODEL, *TOKENIZER_FILES))

    @tracks("share", higher_is_better=False)
    def track_padded_share(self, device: str, data: str, batch_size: int, items: int) -> float:
        lengths = [len(ids) for ids in self.tokenizer(dataset(data, items))["input_ids"]]
        batches = [lengths[start : start + batch_size] for start in range(0, items, batch_size)]
        return 1 - sum(lengths) / sum(len(batch) * max(batch) for batch in batches)
