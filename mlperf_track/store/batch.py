"""Storing in batches, since each write replaces a whole file."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from typing import Generic, Self, TypeVar

from mlperf_track.model.errors import TrackError

INTERVAL_SECONDS = 2.0  # between writes, while results keep coming
# Longer than the interval, so that most writes fall between two cases, where they disturb no timing.
LONGEST_WAIT_SECONDS = 3.0

T = TypeVar("T")


class Batch(Generic[T]):
    """Passes items on to `save` within seconds, even if no other item follows. That bounds what a kill loses."""

    def __init__(self, save: Callable[[list[T]], None]) -> None:
        self._save = save
        self._pending: list[T] = []
        self._saved_at = -math.inf
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()

    def add(self, item: T) -> None:
        with self._lock:
            self._pending.append(item)
            if time.monotonic() - self._saved_at >= INTERVAL_SECONDS:
                self.flush()
            elif self._timer is None:
                self._timer = threading.Timer(LONGEST_WAIT_SECONDS, self._flush_in_background)
                self._timer.start()

    def flush(self) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
                self._timer = None
            if self._pending:
                self._save(self._pending)
                self._pending = []
                self._saved_at = time.monotonic()

    def _flush_in_background(self) -> None:
        # The items stay pending, so the next flush meets the error again, where it can be reported.
        with contextlib.suppress(TrackError, OSError):
            self.flush()
