"""What a runner hands to the worker: a case that is set up, and ready to be called."""

from __future__ import annotations

import itertools
import statistics
import time
from typing import Any, Callable, Protocol

from . import devices, forking
from .garbage import no_collection
from .stopwatch import Stopwatch

Call = Callable[[], Any]
Clock = Callable[[], float]

SAMPLE_SECONDS = 0.003  # about one scheduler time slice, so that many samples escape preemption
# For the mean beside a stored median: sample this long, or until there are this many calls, up to the longest time.
MEAN_SECONDS, MEAN_CALLS, LONGEST_MEAN_SECONDS = 0.12, 30, 0.6


class Skipped(Exception):
    """The case doesn't apply to this commit or machine."""


class RunnerModule(Protocol):
    """`suite` and `case` are what the tracker's half of the runner sends."""

    def discover(self, suite: dict[str, Any]) -> dict[str, Any]:
        """`benchmarks`, as entries of asv's benchmarks.json, and `broken`: module → why it doesn't import."""

    def preload(self, suite: dict[str, Any], case: dict[str, Any]) -> None:
        """Do the imports that this case shares with others, before a process is forked for each."""

    def run_case(self, suite: dict[str, Any], case: dict[str, Any], serve: Callable[[PreparedCase], None]) -> None:
        """Set the case up, call `serve` once, and tear it down. Raises Skipped, or the benchmark's own error."""


class PreparedCase:
    names_device = False  # it says that it runs on a device other than the CPU
    sets_up_each_call = False  # `fresh_call` does work that every call needs anew
    allows_one_call = False  # in each process
    fixed_number = 0  # the calls per sample that the benchmark asks for, if any
    warmup_time = -1.0  # the seconds of warm-up that it asks for, if not negative

    def fresh_call(self) -> Call:
        """The function to time, with its arguments, after any setup that precedes each call."""
        raise NotImplementedError

    def output(self) -> Any:
        """The result of one call."""
        return self.fresh_call()()

    def run(self) -> Any:
        """One round of an unpaired run: `{"samples", "number"}` for a timing, else the value."""
        raise NotImplementedError

    @property
    def uses_device(self) -> bool:
        return self.names_device or devices.is_in_use()

    @property
    def clock(self) -> Clock:
        return devices.synchronised_time if self.uses_device else time.perf_counter

    def sample(self, number: int) -> tuple[float, float | None]:
        """Seconds per call over `number` calls, and the same on a free core where that can be known."""
        stopwatch = Stopwatch(self.clock)
        if self.sets_up_each_call:
            # A collection would charge the call for its setup's garbage.
            with no_collection():
                seconds = sum(self._time(1, stopwatch) for _ in range(number))
        else:
            seconds = self._time(number, stopwatch)
        # A driver waits by spinning, so CPU time would drop whatever part of the wait was preempted.
        is_known = stopwatch.undisturbed and not self.uses_device
        return seconds / number, (stopwatch.undisturbed or 0) / number if is_known else None

    def mean_over_median(self, number: int) -> float:
        """What rare slow calls add to the typical sample. As a ratio, it doesn't depend on the machine's pace.

        `number` must be that of the stored samples: the longer they are, the more slow calls their median holds.
        """
        start = time.perf_counter()
        samples: list[tuple[float, float | None]] = []
        while not samples or not _is_enough(time.perf_counter() - start, len(samples) * number):
            samples.append(self.sample(number))
        seconds = [free or timed for timed, free in samples]
        median = statistics.median(seconds)
        return statistics.fmean(seconds) / median if median > 0 else 1.0

    def _time(self, number: int, clock: Clock) -> float:
        forking.check_process()
        call = self.fresh_call()
        calls = itertools.repeat(None, number)
        start = clock()
        for _ in calls:
            call()
        return clock() - start


def _is_enough(seconds: float, calls: int) -> bool:
    return seconds >= (MEAN_SECONDS if calls >= MEAN_CALLS else LONGEST_MEAN_SECONDS)
