"""Fill TorchRL's replay buffers and draw from them."""

from itertools import islice
from typing import Any

from .fixtures.compiling import in_mode
from .fixtures.rl import TorchRLWorkload
from .fixtures.rl_buffers import SAMPLERS, STORAGES, empty_buffer, new_sampler, require_priority_trees, rows
from .harness import Size, api

BATCHES = 15  # the full batches in one pass over the smallest buffer
BUFFERS_POPULATED = 10
ROWS_POPULATED = 400
ROUNDS = 100


class _FilledBuffer(TorchRLWorkload):
    """An operation is one batch, delivered to the device."""

    @staticmethod
    def ops(device: str, storage: str, sampler: str) -> int:
        return BATCHES

    def require_support(self, device: str, storage: str, sampler: str) -> None:
        require_priority_trees(storage, sampler, device)

    def prepare(self, device: str, storage: str, sampler: str) -> None:
        count = 4_000 if storage == "list" else 10_000
        self.buffer = empty_buffer(storage, sampler, count, device)
        self.buffer.extend(rows(count, sampler, device))

    def reset(self, device: str, storage: str, sampler: str) -> None:
        if sampler == "without_replacement":  # it remembers what it has drawn
            self.buffer.set_sampler(new_sampler(sampler))


class Sample(_FilledBuffer):
    axes = {"storage": list(STORAGES), "sampler": [*SAMPLERS, "slice"]}

    @staticmethod
    def smallest_size(device: str, storage: str, sampler: str) -> Size | None:
        if (storage, sampler) == ("list", "slice"):
            return None
        if storage == "tensor":
            return "quick" if sampler in ("random", "prioritised") else "standard"
        return "standard" if sampler == "random" else "full"

    def time_sample(self, device: str, storage: str, sampler: str) -> Any:
        for _ in range(BATCHES):
            batch = self.buffer.sample().to(device)
        return batch.to_dict()


class Iterate(_FilledBuffer):
    axes = {"storage": list(STORAGES), "sampler": SAMPLERS}

    @staticmethod
    def smallest_size(device: str, storage: str, sampler: str) -> Size | None:
        return "standard" if sampler == "without_replacement" else "full"

    def time_iterate(self, device: str, storage: str, sampler: str) -> Any:
        for drawn in islice(self.buffer, BATCHES):
            batch = drawn.to(device)
        return batch.to_dict()


class Populate(TorchRLWorkload):
    """An operation is the first extend of a new buffer, which allocates its storage."""

    axes = {"storage": list(STORAGES), "sampler": SAMPLERS}

    @staticmethod
    def smallest_size(device: str, storage: str, sampler: str) -> Size | None:
        return "standard" if sampler == "random" else "full"

    @staticmethod
    def ops(device: str, storage: str, sampler: str) -> int:
        return BUFFERS_POPULATED

    def require_support(self, device: str, storage: str, sampler: str) -> None:
        require_priority_trees(storage, sampler, device)

    def prepare(self, device: str, storage: str, sampler: str) -> None:
        self.rows = rows(ROWS_POPULATED, sampler, device)

    def reset(self, device: str, storage: str, sampler: str) -> None:
        self.buffers = [empty_buffer(storage, sampler, ROWS_POPULATED, device) for _ in range(BUFFERS_POPULATED)]

    def time_populate(self, device: str, storage: str, sampler: str) -> Any:
        return [buffer.extend(self.rows) for buffer in self.buffers]


class ExtendAndSample(TorchRLWorkload):
    """An operation is 100 rounds, from empty, of extending by 10,000 rows and sampling 3."""

    axes = {"capacity": [10_000, 100_000, 1_000_000], "mode": ["eager", "compiled"]}

    @staticmethod
    def smallest_size(device: str, capacity: int, mode: str) -> Size | None:
        return "standard" if capacity == 100_000 else "full"

    def prepare(self, device: str, capacity: int, mode: str) -> None:
        import torch

        compilable = mode == "compiled"
        storage = api("torchrl.data.LazyTensorStorage")(capacity, device=device, compilable=compilable)
        self.buffer = api("torchrl.data.ReplayBuffer")(storage=storage, batch_size=3, compilable=compilable)
        self.rows = torch.randn(10_000, 1, device=device)
        self.buffer.extend(self.rows)  # allocates the storage, which the compiled rounds then never do
        self.one_round = self.cleanup.enter_context(in_mode(self.extend_and_sample, mode))

    def extend_and_sample(self) -> Any:
        self.buffer.extend(self.rows)
        return self.buffer.sample()

    def reset(self, device: str, capacity: int, mode: str) -> None:
        self.buffer.empty()

    def time_extend_and_sample(self, device: str, capacity: int, mode: str) -> Any:
        return [self.one_round() for _ in range(ROUNDS)]
