"""Budgets, and progress lines with an estimate of the time left."""

import logging
import math
import time
from collections.abc import Mapping

from mlperf_track.model.benchmarks import Commit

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
    """Counts the cases that are finished, of so many at each commit."""

    def __init__(self, cases: Mapping[Commit, int]) -> None:
        self._left = dict(cases)
        self._total = sum(cases.values())
        self._first_done = 0.0
        self._ticker = Ticker()
        self.done = 0

    def advance(self, commit: Commit) -> None:
        self.done += 1
        self._left[commit] -= 1
        self._first_done = self._first_done or time.monotonic()
        if self._ticker.is_due() or not self._left[commit]:
            log.info("[%d/%d%s] measured %s", self.done, self._total, self._estimate(), commit.name)

    def _estimate(self) -> str:
        """The first case doesn't count: it pays for downloads and first imports."""
        if self.done in (1, self._total):
            return ""
        pace = (time.monotonic() - self._first_done) / (self.done - 1)
        commits = sum(map(bool, self._left.values()))
        duration = format_duration(pace * (self._total - self.done))
        return f", {commits} commit{'s' * (commits > 1)} and about {duration} left"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
