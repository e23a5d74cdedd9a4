"""Answer the tracker's requests: a JSON line each, naming a method of `Service`."""

from __future__ import annotations

import contextlib
import json
import os
import platform
import time
import traceback
from typing import Any

from . import provenance, runner_adapter
from .affinity import on_core

WARMUP_SECONDS = 0.03  # shorter than asv's, since both sides of a pair keep warming at the same pace
SAMPLE_SECONDS = 0.003  # about one scheduler time slice, so that many samples escape preemption


class Service:
    def __init__(self) -> None:
        self._case: runner_adapter.LoadedCase | None = None
        self._until_close = contextlib.ExitStack()

    @property
    def case(self) -> runner_adapter.LoadedCase:
        assert self._case is not None, "no case is open"
        return self._case

    def python(self) -> str:
        return f"{platform.python_implementation()} {platform.python_version()}"

    def discover(self, suite: str) -> Any:
        return runner_adapter.discover(suite)

    def setup_cache(self, suite: str, name: str, folder: str) -> None:
        os.chdir(folder)
        runner_adapter.write_setup_cache(suite, name)

    def open(self, suite: str, name: str, params: list[str], folder: str) -> None:
        os.chdir(folder)
        self._case = runner_adapter.LoadedCase(suite, name, params)
        self._case.set_up()

    def run(self) -> Any:
        return self.case.run()

    def warm_up(self) -> dict[str, float]:
        """Returns how many calls make a sample, the wall time of one with its setup, and whether one core is enough."""
        asked = self.case.warmup_time
        deadline = time.perf_counter() + (WARMUP_SECONDS if asked < 0 else asked)
        number = self.case.fixed_number or 1
        while True:
            start = time.perf_counter()
            one_core = self.case.sample(number)[1] is not None
            end = time.perf_counter()
            if end - start < SAMPLE_SECONDS / 2 and not self.case.fixed_number:
                number *= 2
            elif end >= deadline:
                return {"number": number, "call_seconds": (end - start) / number, "one_core": one_core}

    def hold_core(self, core: int) -> None:
        self._until_close.enter_context(on_core(core))

    def sample(self, number: int) -> tuple[float, float | None]:
        return self.case.sample(number)

    # What only `explain` needs is imported late, so that it adds nothing to a measured process's memory.

    def profile(self, number: int, cpu_time: bool, builtins: bool = False) -> list[dict[str, Any]]:
        from . import profiling

        return profiling.profile_functions(self.case.fresh_call, self.case.clock, number, cpu_time, builtins)

    def operators(self) -> dict[str, tuple[float, int]]:
        from . import profiling

        return profiling.profile_operators(self.case.fresh_call, self.case.clock)

    def runtime(self) -> dict[str, Any]:
        from . import profiling

        return {
            "cpu_time_overhead": profiling.call_overhead(cpu_time=True),
            "roots": profiling.import_roots(),
            "system": {"python": self.python(), **profiling.thread_counts()},
        }

    def output(self, folder: str) -> Any:
        from . import outputs

        return outputs.capture(self.case.fresh_call()(), folder)

    def verify(self, expected: dict[str, dict[str, Any]]) -> dict[str, str]:
        return provenance.verify(expected)

    def close(self) -> None:
        self._until_close.close()
        case, self._case = self._case, None
        if case is not None:
            case.tear_down()


def serve(request_fd: int, reply_fd: int) -> None:
    service = Service()
    for descriptor in (request_fd, reply_fd):
        os.set_inheritable(descriptor, False)
    with os.fdopen(request_fd) as requests, os.fdopen(reply_fd, "w") as replies:
        for line in requests:
            replies.write(_answer(service, json.loads(line)) + "\n")
            replies.flush()


def _answer(service: Service, request: dict[str, Any]) -> str:
    try:
        return json.dumps({"result": getattr(service, request["method"])(**request["arguments"])}, default=float)
    except runner_adapter.SKIPS as skip:
        return json.dumps({"skipped": str(skip) or "the benchmark raised SkipNotImplemented"})
    except Exception as error:
        summary = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        return json.dumps({"error": f"{summary}\n{traceback.format_exc()}"})
