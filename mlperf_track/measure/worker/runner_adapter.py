"""All our use of asv_runner's private parts. `tests/measure/test_runner_contract.py` holds it to them."""

from __future__ import annotations

import functools
import io
import itertools
import json
import pickle
from pathlib import Path
from typing import Any, Callable

from asv_runner import discovery
from asv_runner.benchmarks.mark import SkipNotImplemented

from .stopwatch import Stopwatch

CACHE_FILE = Path("cache.pickle")  # in the working directory, as under asv


class Skipped(Exception):
    """The case doesn't apply here."""


SKIPS = (Skipped, SkipNotImplemented)


def discover(suite: str) -> Any:
    listing = io.StringIO()
    discovery.list_benchmarks(suite, listing)
    return json.loads(listing.getvalue())


def write_setup_cache(suite: str, name: str) -> None:
    CACHE_FILE.write_bytes(pickle.dumps(discovery.get_benchmark_from_name(suite, name).do_setup_cache()))


class LoadedCase:
    def __init__(self, suite: str, name: str, params: list[str]) -> None:
        self._benchmark = benchmark = discovery.get_benchmark_from_name(suite, name)
        # By value, not by position: a suite's parameters can depend on the library's version.
        combinations = list(itertools.product(*benchmark.params))
        if tuple(params) not in combinations:
            raise Skipped("the benchmark has no such parameters at this commit")
        benchmark.set_param_idx(combinations.index(tuple(params)))
        if tuple(benchmark._current_params) in benchmark._skip_tuples:
            raise Skipped("listed in skip_params")
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(pickle.loads(CACHE_FILE.read_bytes()))
        self._skip_reason = ""
        benchmark._setups = [self._noting_skips(setup) for setup in benchmark._setups]

    def _noting_skips(self, setup: Callable[..., Any]) -> Callable[..., None]:
        """asv_runner only prints why a setup skipped."""

        def noting(*arguments: Any) -> None:
            try:
                setup(*arguments)
            except NotImplementedError as error:
                self._skip_reason = str(error)
                raise

        return noting

    def set_up(self) -> None:
        if self._benchmark.do_setup():
            raise Skipped(self._skip_reason or "setup raised NotImplementedError")

    def tear_down(self) -> None:
        self._benchmark.do_teardown()

    def run(self) -> Any:
        """One round, exactly as under asv: `{"samples", "number"}` for a timing, else the value."""
        return self._benchmark.do_run()

    def fresh_call(self) -> Callable[[], Any]:
        """The benchmark's function with its arguments, after the setup that asv repeats before each call."""
        self._benchmark.redo_setup()
        return functools.partial(self._benchmark.func, *self._benchmark._build_params())

    @property
    def clock(self) -> Callable[[], float]:
        """The benchmark's timer, which may wait for a device."""
        timer: Callable[[], float] = self._benchmark.timer
        return timer

    @property
    def fixed_number(self) -> int:
        """The calls per sample that the benchmark asks for, or 0."""
        return int(self._benchmark.number)

    @property
    def warmup_time(self) -> float:
        """The seconds of warm-up that the benchmark asks for, or a negative number."""
        return float(self._benchmark.warmup_time)

    def sample(self, number: int) -> tuple[float, float | None]:
        """As `time`, and beside it the time on a free core, where `Stopwatch` can tell."""
        timer = getattr(self._benchmark, "timer", None)
        if timer is None:  # a raw timing, which runs in another process
            return self.time(number), None
        self._benchmark.timer = stopwatch = Stopwatch(timer)
        try:
            return self.time(number), stopwatch.undisturbed / number if stopwatch.undisturbed else None
        finally:
            self._benchmark.timer = timer

    def time(self, number: int) -> float:
        """Seconds per call over `number` calls, by the benchmark's own clock and with its setups untimed."""
        benchmark = self._benchmark
        isolated = benchmark._setups and benchmark._setup_isolates_timed_calls and number > 1
        make_timer = benchmark._get_interleaved_timer if isolated else benchmark._get_timer
        return float(make_timer(*benchmark._build_params()).timeit(number)) / number
