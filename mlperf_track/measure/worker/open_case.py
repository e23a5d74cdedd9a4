"""What the tracker can ask of a case that is set up, whatever its runner."""

from __future__ import annotations

import contextlib
import os
import platform
import time
from typing import Any

from . import garbage, provenance
from .affinity import on_core
from .case import PreparedCase

FACT_PREFIX = "MLPERF_TRACK_FACT_"


class OpenCase(contextlib.ExitStack):
    def __init__(self, case: PreparedCase) -> None:
        super().__init__()
        self._case = case

    def run(self, with_mean: bool = False) -> Any:
        result = self._case.run()
        if with_mean and isinstance(result, dict) and result.pop("may_sample_more", False):
            result["mean_over_median"] = self._case.mean_over_median(result["number"])
        return result

    def first_call(self) -> dict[str, Any]:
        """Its own time, its wall time with any setup, and how the benchmark asks to be sampled."""
        start = time.perf_counter()
        timed, free = self._case.sample(1)
        return {
            "seconds": timed,
            "call_seconds": time.perf_counter() - start,
            "free_seconds": free,
            "one_core": free is not None,
            "is_only_call": self._case.allows_one_call,
            "fixed_number": self._case.fixed_number,
            "warmup_time": self._case.warmup_time,
        }

    def hold(self, core: int | None) -> None:
        self.enter_context(on_core(core))

    def end_warm_up(self, core: int | None) -> None:
        self.hold(core)
        if not self._case.sets_up_each_call:
            garbage.collect_if_near()

    def sample(self, number: int) -> tuple[float, float | None]:
        return self._case.sample(number)

    def verify(self, expected: dict[str, dict[str, Any]]) -> dict[str, str]:
        return provenance.verify(expected)

    def reported_facts(self) -> dict[str, str]:
        """What only the case knows of its system, such as the version of a program that it runs."""
        names = (name for name in os.environ if name.startswith(FACT_PREFIX))
        return {name[len(FACT_PREFIX) :].lower(): os.environ[name] for name in names}

    # What only tracing and `explain` need is imported late, so that it adds nothing to a measured process's memory.

    def trace(self, repeat: bool) -> dict[str, Any]:
        from .tracing import requests

        return requests.of_case(self._case, repeat)

    def profile(self, number: int, cpu_time: bool, builtins: bool = False) -> list[dict[str, Any]]:
        from . import profiling

        return profiling.profile_functions(self._case.fresh_call, self._case.clock, number, cpu_time, builtins)

    def operators(self) -> dict[str, tuple[float, int]]:
        from . import profiling

        return profiling.profile_operators(self._case.fresh_call, self._case.clock)

    def stacks(self, sampler: str, interval: float, seconds: float, cpu_time: bool) -> list[dict[str, Any]]:
        from .stacks import sample_stacks

        return sample_stacks(self._case.fresh_call, self._case.clock, sampler, interval, seconds, cpu_time)

    def imports(self) -> dict[str, tuple[float, str]]:
        from .imports import time_imports

        return time_imports(self._case.fresh_call())

    def allocations(self, modules: list[str]) -> list[dict[str, Any]]:
        from .allocations import trace_allocations

        return trace_allocations(self._case.fresh_call(), modules)

    def runtime(self) -> dict[str, Any]:
        from . import profiling

        return {
            "cpu_time_overhead": profiling.call_overhead(cpu_time=True),
            "roots": profiling.import_roots(),
            "system": {"python": python_version(), **profiling.thread_counts()},
        }

    def output(self, folder: str) -> Any:
        from . import outputs

        return outputs.capture(self._case.output(), folder)


def python_version() -> str:
    return f"{platform.python_implementation()} {platform.python_version()}"
