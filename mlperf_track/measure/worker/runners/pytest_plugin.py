"""Run one test under pytest, and hand what it benchmarks to the tracker."""

from __future__ import annotations

import contextlib
import functools
import inspect
import unittest
from typing import Any, Callable, Iterator

import pytest
from _pytest.skipping import evaluate_xfail_marks

from .. import devices, forking
from ..case import PreparedCase, Skipped
from .pytest_calls import Calls
from .pytest_fixture import BenchmarkFixture

NAMES = ("codspeed_benchmark", "benchmark")  # of the fixtures, and of the marks
_SKIPS = (pytest.skip.Exception, unittest.SkipTest)


def uses_benchmark(item: Any) -> bool:
    return _has_fixture(item) or any(map(item.get_closest_marker, NAMES))


def benchmark_options(item: Any) -> dict[str, Any]:
    marks = filter(None, map(item.get_closest_marker, NAMES))
    return next((dict(mark.kwargs) for mark in marks), {})


def _has_fixture(item: Any) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in NAMES)


def as_error(error: BaseException) -> Exception:
    """pytest's outcomes and `sys.exit` are no Exceptions, and would end the worker."""
    if isinstance(error, pytest.FixtureLookupError):
        return LookupError(f"pytest has no fixture {error.argname!r}. If a plugin provides it, add that with --with")
    if isinstance(error, Exception):
        return error
    return AssertionError(f"{type(error).__name__}: {error}").with_traceback(error.__traceback__)


class Plugin:
    def run(self, item: Any, serve: Callable[[PreparedCase], None], peak: str | None) -> None:
        """Raises Skipped, or what failed the test."""
        self._item, self._serve, self._peak = item, serve, peak
        self._was_served = False
        self._errors: list[Exception] = []
        self._raised_by_call: BaseException | None = None
        item.session.items, item.session.testscollected = [item], 1
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        forking.end_if_forked()
        if self._raised_by_call:  # the tracker has been told
            return
        if self._errors:
            raise self._errors[0]
        if not self._was_served:
            raise Skipped("the test didn't call its benchmark fixture")

    @pytest.fixture
    def benchmark(self, request: Any) -> Iterator[BenchmarkFixture]:
        with contextlib.ExitStack() as patches:
            yield BenchmarkFixture(request.node, self._measure, patches)

    @pytest.fixture
    def codspeed_benchmark(self, request: Any) -> Iterator[BenchmarkFixture]:
        with contextlib.ExitStack() as patches:
            yield BenchmarkFixture(request.node, self._measure, patches)

    @pytest.fixture
    def benchmark_weave(self, benchmark: BenchmarkFixture) -> Any:
        return benchmark.weave

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Iterator[None]:
        """With the mark alone, the whole test is timed, without its fixtures."""
        if not _has_fixture(item):
            is_plain = type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj)
            # pytest-codspeed times `runtest`, which adds pytest's hooks to each call. Others need what it does.
            name = "obj" if is_plain else "runtest"
            setattr(item, name, self._measuring(getattr(item, name)))
        yield

    def _measuring(self, test: Callable[..., Any]) -> Callable[..., None]:
        @functools.wraps(test)
        def measuring(**fixtures: Any) -> None:
            self._measure(Calls(test, kwargs=fixtures))

        return measuring

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
        outcome: Any = yield
        report = outcome.get_result()
        if report.skipped and hasattr(report, "wasxfail"):
            self._errors.append(_expected_failure(report.wasxfail))
        elif report.skipped:
            self._errors.append(Skipped(str(call.excinfo.value if call.excinfo else report.longrepr)))
        elif report.failed:
            self._errors.append(as_error(call.excinfo.value) if call.excinfo else AssertionError(report.longrepr))

    def _measure(self, calls: Calls) -> None:
        if self._was_served:
            raise RuntimeError("a test can use the benchmark fixture only once")
        self._was_served = True
        item = self._item
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        calls.names_device = devices.names_device(filter(_may_name_device, values))
        calls.configure({**_command_line_options(item.config), **benchmark_options(item)}, self._peak, self._outcomes)
        self._serve(calls)
        if self._raised_by_call:
            raise self._raised_by_call

    @contextlib.contextmanager
    def _outcomes(self) -> Iterator[None]:
        """The tracker makes the calls, so it hears of their errors before pytest does."""
        try:
            yield
        except (Exception, SystemExit, pytest.fail.Exception, *_SKIPS) as error:
            self._raised_by_call = error
            if isinstance(error, _SKIPS):
                raise Skipped(str(error)) from None
            if isinstance(error, pytest.xfail.Exception):
                raise _expected_failure(str(error)) from None
            expected: Any = evaluate_xfail_marks(self._item)
            if expected and (not isinstance(expected.raises, (type, tuple)) or isinstance(error, expected.raises)):
                raise _expected_failure(expected.reason) from None
            if isinstance(error, Exception):
                raise
            raise as_error(error) from None


def _expected_failure(reason: str) -> Skipped:
    return Skipped(f"xfail: {reason}" if reason else "xfail")


def _may_name_device(value: object) -> bool:
    """The text of another object, such as a model's, may be long and mention anything."""
    return isinstance(value, str) or "device" in type(value).__name__.lower()


def _command_line_options(config: Any) -> dict[str, Any]:
    names = ("disable_gc", "min_rounds", "timer")
    return {name: value for name in names if (value := config.getoption(f"benchmark_{name}", None))}
