"""Tell a call's own time from the time that other programs took from it."""

from __future__ import annotations

import resource
import time
from typing import Callable, NamedTuple

TOLERANCE = 0.02  # the clocks aren't read at the same instant
TOLERANCE_SECONDS = 20e-6


class _Clocks(NamedTuple):
    wall: float
    thread: float
    process: float
    waits: int  # times that the process gave up the CPU of its own accord

    @classmethod
    def now(cls) -> _Clocks:
        waits = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
        return cls(time.perf_counter(), time.thread_time(), time.process_time(), waits)


class Stopwatch:
    """Wraps a benchmark's timer, which is read at the start and the end of each timed stretch.

    A stretch that ran on one thread and never waited would have taken its CPU time on a free core.
    For any other, such as one that sleeps or uses a pool, only the benchmark's timer counts.
    """

    def __init__(self, timer: Callable[[], float]) -> None:
        self._timer = timer
        self._start: tuple[_Clocks, float] | None = None
        self.undisturbed: float | None = 0.0  # the total, or None once a stretch didn't qualify

    def __call__(self) -> float:
        if self._start is None:
            self._start = (_Clocks.now(), self._timer())
            return self._start[1]
        reading, after = self._timer(), _Clocks.now()
        (before, first_reading), self._start = self._start, None
        timed, thread = reading - first_reading, after.thread - before.thread
        alone = is_at_most(after.process - before.process, thread) and after.waits == before.waits
        if self.undisturbed is not None and alone and is_at_most(timed, after.wall - before.wall):
            self.undisturbed += min(timed, thread)
        else:
            self.undisturbed = None
        return reading


def is_at_most(seconds: float, limit: float) -> bool:
    return seconds <= limit * (1 + TOLERANCE) + TOLERANCE_SECONDS
