"""The `benchmark` fixture, with the interface of pytest-benchmark's and pytest-codspeed's."""

from __future__ import annotations

import contextlib
import importlib
import statistics
from typing import Any, Callable

from .pytest_calls import Calls, PedanticCalls


class BenchmarkFixture:
    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, item: Any, measure: Callable[[Calls], None], patches: contextlib.ExitStack) -> None:
        callspec, mark = getattr(item, "callspec", None), item.get_closest_marker("benchmark")
        self.name, self.fullname = item.name, item.nodeid
        self.param: str | None = callspec.id if callspec else None
        self.params: dict[str, Any] | None = callspec.params if callspec else None
        self.group = mark.kwargs.get("group") if mark else None
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None
        self._measure = measure
        self._patches = patches

    def __call__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self._result_of(Calls(function, args, kwargs))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Any = (),
        kwargs: dict[str, Any] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        if iterations < 1 or rounds < 1 or warmup_rounds < 0:
            raise ValueError("`iterations` and `rounds` must be positive, and `warmup_rounds` not negative")
        if iterations > 1 and setup:
            raise ValueError("a `setup` function allows only one of `iterations`")
        calls = PedanticCalls(target, args, kwargs, setup, teardown, iterations)
        calls.allows_one_call = rounds == iterations == 1 and not (warmup_rounds or setup or teardown)
        return self._result_of(calls)

    def weave(self, target: Any, **options: Any) -> None:
        """Benchmark the call of `target` that the test goes on to make."""
        aspectlib = importlib.import_module("aspectlib")

        def aspect(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        self._patches.callback(aspectlib.weave(target, aspect, **options).rollback)

    patch = weave

    def _result_of(self, calls: Calls) -> Any:
        self._measure(calls)
        result = calls.result()
        self.stats = Stats(self, calls.seconds)
        return result


class Stats:
    """Of this process's samples. Tests read `stats.stats.mean`, `stats["mean"]` and `stats.get("mean")`."""

    def __init__(self, fixture: BenchmarkFixture, seconds: list[float]) -> None:
        self._fixture = fixture
        self.stats = self
        self.data, self.sorted_data = seconds, sorted(seconds)
        self.rounds, self.iterations = len(seconds), 1
        self.min, self.max, self.total = min(seconds), max(seconds), sum(seconds)
        self.mean = self.total / self.rounds
        self.ops = 1 / self.mean if self.mean else 0
        self.stddev = statistics.stdev(seconds) if self.rounds > 1 else 0
        quartiles = statistics.quantiles(seconds, method="inclusive") if self.rounds > 1 else seconds * 3
        self.q1, self.median, self.q3 = quartiles
        self.iqr = self.q3 - self.q1

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fixture, name)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)
