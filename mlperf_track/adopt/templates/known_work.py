"""Work of a known size, for `doctor --self-check`. It has no clock of its own: the tracker's is what is checked."""

import os
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from typing import Any

STEPS = 11 if os.environ.get("ASV_COMMIT") == "more" else 10


class KnownWork:
    params = (["cpu", "cuda", "mps"],)
    param_names = ("device",)
    number = 1  # one call a sample, so that no later call waits for an earlier one's work

    def setup(self, device: str) -> None:
        if device == "cpu" or hasattr(self, "matrix"):
            return
        try:
            import torch  # type: ignore[import-not-found,unused-ignore]
        except ModuleNotFoundError:
            raise NotImplementedError("this Python has no torch to drive the device") from None
        self.backend: Any = getattr(torch, device)
        if not self.backend.is_available():
            raise RuntimeError(f"the machine has a {device} device, but torch {torch.__version__} can't use it")
        self.matrix: Any = torch.ones(3072, 3072, device=device)
        self.time_work(device)
        self.backend.synchronize()

    def time_work(self, device: str) -> None:
        for _ in range(STEPS):
            if device == "cpu":
                sum(number % 7 for number in range(10_000))
            else:
                self.matrix.mm(self.matrix)

    def time_waiting(self, device: str) -> None:
        """Work that this thread doesn't do itself. A device's is only queued."""
        if device == "cpu":
            with ThreadPoolExecutor(1) as pool:
                pool.submit(time.sleep, 0.01)
        else:
            self.time_work(device)

    def track_waited_seconds(self, device: str) -> float:
        """The least that `time_waiting` can take."""

        def finish() -> None:
            self.time_waiting(device)
            if device != "cpu":
                self.backend.synchronize()

        return min(timeit.repeat(finish, number=1, repeat=10))
