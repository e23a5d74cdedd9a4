"""Budgets, and progress lines with an estimate of the time left."""

import logging
import math
import time

log = logging.getLogger(__name__)
QUIET_SECONDS = 10.0  # the longest that work goes on without a word, where it can give one


class Budget:
    def __init__(self, seconds: float = math.inf) -> None:
        self._deadline = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def share(self, fraction: float) -> "Budget":
        return Budget(self.left * fraction)


class Ticker:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def is_due(self) -> bool:
        if due := time.monotonic() - self._last >= QUIET_SECONDS:
            self._last = time.monotonic()
        return due


class Progress:
    """Counts finished cases."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._first_done = 0.0
        self._ticker = Ticker()

    def advance(self, what: str, *, announce: bool = False) -> None:
        self._done += 1
        self._first_done = self._first_done or time.monotonic()
        if self._ticker.is_due() or announce:
            log.info("[%d/%d%s] %s", self._done, self._total, self._estimate(), what)

    def _estimate(self) -> str:
        """The first case doesn't count: it pays for downloads and first imports."""
        if self._done in (1, self._total):
            return ""
        pace = (time.monotonic() - self._first_done) / (self._done - 1)
        return f", about {format_duration(pace * (self._total - self._done))} left"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
