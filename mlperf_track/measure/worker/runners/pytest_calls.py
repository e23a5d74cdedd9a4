"""The call that a test benchmarks, as a case that the tracker can sample."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import math
import statistics
import time
from typing import Any, Callable, ContextManager

from .. import memory
from ..case import SAMPLE_SECONDS, Call, Clock, PreparedCase
from ..garbage import no_collection

# For an unpaired run
WARMUP_SECONDS, RUN_SECONDS, LONGEST_RUN_SECONDS = 0.1, 0.3, 10.0
MIN_ROUNDS, SHORTEST_TIMING = 5, 5e-6  # pytest-benchmark's defaults


class Calls(PreparedCase):
    """`benchmark(function, *args, **kwargs)`"""

    def __init__(self, function: Callable[..., Any], args: Any = (), kwargs: dict[str, Any] | None = None) -> None:
        self._function, self._args, self._kwargs = function, args, kwargs or {}
        self.seconds: list[float] = []  # per call, for each sample

    def configure(
        self, options: dict[str, Any], peak: str | None, outcomes: Callable[[], ContextManager[None]]
    ) -> None:
        """`options` are those of pytest-benchmark's mark. `outcomes` translates what a call raises."""
        self._timer = _timer(options.get("timer"))
        self._min_rounds = int(options.get("min_rounds") or MIN_ROUNDS)
        self._collection = no_collection if options.get("disable_gc") else contextlib.nullcontext
        self._peak, self._outcomes = peak, outcomes

    @property
    def clock(self) -> Clock:
        return super().clock if self._timer in (None, time.perf_counter) else self._timer

    def fresh_call(self) -> Call:
        return functools.partial(self._function, *self._args, **self._kwargs)

    def sample(self, number: int) -> tuple[float, float | None]:
        with self._outcomes(), self._collection():
            timed, free = super().sample(number)
        self.seconds.append(timed)
        return timed, free

    def result(self) -> Any:
        """Of one more call, as under pytest-benchmark."""
        call = self.fresh_call()
        start = self.clock()
        result = call()
        self.seconds = self.seconds or [self.clock() - start]
        return result

    def run(self) -> Any:
        first = self.sample(1)
        if self._peak:
            return memory.peak_device_bytes() if self._peak == "device" else memory.peak_host_bytes()
        number, samples = (1, [(first[0], first[1] or first[0])]) if self.allows_one_call else self._samples()
        typical = [seconds for seconds, _ in samples]
        result: dict[str, Any] = {"samples": typical, "number": number}
        if median := statistics.median(typical):
            result["mean_over_median"] = statistics.fmean(mean for _, mean in samples) / median
        return result

    def _samples(self) -> tuple[int, list[tuple[float, float]]]:
        """The calls in a sample, and each sample's typical and mean call."""
        number = self._warm_up()
        is_divisible = number > 1 and not (self.fixed_number or self.sets_up_each_call)
        samples: list[tuple[float, float]] = []
        start = time.perf_counter()
        while time.perf_counter() - start < (RUN_SECONDS if len(samples) >= self._min_rounds else LONGEST_RUN_SECONDS):
            timed, free = self.sample(number)
            mean = free or timed
            samples.append((self._median_call(number, mean) if is_divisible else timed, mean))
        return number, samples

    def _median_call(self, number: int, call_seconds: float) -> float:
        """Timed in stretches as short as pytest-benchmark's, so that the two medians mean the same."""
        calls = range(min(number, math.ceil(SHORTEST_TIMING / max(call_seconds, 1e-9))))
        call, clock, seconds = self.fresh_call(), self.clock, []
        with self._outcomes(), self._collection():
            for _ in range(number // len(calls)):
                start = clock()
                for _ in calls:
                    call()
                seconds.append(clock() - start)
        return statistics.median(seconds) / len(calls)

    def _warm_up(self) -> int:
        """Returns the calls that make a sample."""
        number = self.fixed_number or 1
        deadline = time.perf_counter() + WARMUP_SECONDS
        while (start := time.perf_counter()) < deadline:
            self.sample(number)
            if not self.fixed_number and time.perf_counter() - start < SAMPLE_SECONDS:
                number *= 2
                deadline = max(deadline, time.perf_counter() + SAMPLE_SECONDS)
        return number


class PedanticCalls(Calls):
    """`benchmark.pedantic`. Each `fresh_call` begins one of its rounds; how many there are is the tracker's choice."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Any,
        kwargs: dict[str, Any] | None,
        setup: Callable[..., Any] | None,
        teardown: Callable[..., Any] | None,
        iterations: int,
    ) -> None:
        super().__init__(function, args, kwargs)
        self._setup, self._teardown = setup, teardown
        self._due_teardown: Call | None = None
        self._results: list[Any] = []  # the last call's
        self.sets_up_each_call = bool(setup or teardown) and iterations == 1
        self.fixed_number = iterations if teardown and iterations > 1 else 0

    def fresh_call(self) -> Call:
        self._end_round()
        args, kwargs = self._arguments()
        self._due_teardown = self._teardown and functools.partial(self._teardown, *args, **kwargs)
        call = functools.partial(self._function, *args, **kwargs)
        if not (self.sets_up_each_call or self.allows_one_call):
            return call

        def keeping_result() -> Any:  # pytest-benchmark doesn't time its release either
            result = call()
            self._results = [result]
            return result

        return keeping_result

    def result(self) -> Any:
        result = self._results[0] if self._results and self.seconds else super().result()
        self._end_round()
        return result

    def _arguments(self) -> tuple[Any, dict[str, Any]]:
        made = self._call_setup(self._setup) if self._setup else None
        if made and (self._args or self._kwargs):
            raise TypeError("`args` and `kwargs` can't be given where `setup` returns the arguments")
        return made or (self._args, self._kwargs)

    def _call_setup(self, setup: Callable[..., Any]) -> Any:
        """pytest-benchmark passes it nothing, and pytest-codspeed the arguments."""
        return setup(*self._args, **self._kwargs) if self._setup_needs_arguments else setup()

    @functools.cached_property
    def _setup_needs_arguments(self) -> bool:
        try:
            inspect.signature(self._setup).bind()  # type: ignore[arg-type]
        except TypeError:
            return True
        except ValueError:  # a builtin may have no signature
            pass
        return False

    def _end_round(self) -> None:
        teardown, self._due_teardown, self._results = self._due_teardown, None, []
        if teardown:
            teardown()


def _timer(chosen: Any) -> Any:
    """The command line gives a dotted name."""
    if not isinstance(chosen, str):
        return chosen
    module, _, name = chosen.rpartition(".")
    return getattr(importlib.import_module(module), name)
