"""asv's benchmark classes. All our use of asv_runner's private parts is here, held to them by a contract test."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import itertools
import pickle
import pkgutil
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from asv_runner import discovery
from asv_runner._aux import update_sys_path
from asv_runner.benchmarks.mark import SkipNotImplemented

from .. import devices, failures, forking
from ..case import Call, Clock, PreparedCase, Skipped

CACHE_FILE = Path("cache.pickle")  # in the working directory, as under asv
_JSON_TYPES = (str, int, float, list, dict, bool)


def discover(suite: dict[str, Any]) -> dict[str, Any]:
    entries, broken = {}, {}
    for module in suite.get("only") or module_names(suite):
        try:
            entries.update({each.name: _entry(each, module) for each in _benchmarks_of(suite, module)})
        except (Exception, SystemExit) as error:
            reply = failures.reply_for(error)
            if "error" not in reply:
                raise
            broken[module] = reply["error"]
    return {"benchmarks": list(entries.values()), "broken": broken}


def module_names(suite: dict[str, Any]) -> list[str]:
    """In asv's order, without importing any."""

    def walk(folder: Path, package: str) -> Iterator[str]:
        yield package
        for _, name, is_package in pkgutil.iter_modules([str(folder)]):
            yield from walk(folder / name, f"{package}.{name}") if is_package else [f"{package}.{name}"]

    folder = Path(suite["folder"])
    return list(walk(folder, folder.name))


def preload(suite: dict[str, Any], case: dict[str, Any]) -> None:
    if suite["preload_all"]:  # as asv's own fork server does
        discover(suite)
    else:
        _find(suite, case)


def make_input(suite: dict[str, Any], case: dict[str, Any]) -> None:
    with _as_skipped():
        benchmark = _find(suite, case)
        _await_coroutines(benchmark)
        CACHE_FILE.write_bytes(pickle.dumps(benchmark.do_setup_cache()))


def run_case(suite: dict[str, Any], case: dict[str, Any], serve: Callable[[PreparedCase], None]) -> None:
    with _as_skipped():
        prepared = AsvCase(_find(suite, case), case["params"])
    try:
        with _as_skipped():
            prepared.set_up()
    except Skipped:
        with contextlib.suppress(Exception):  # asv tears a skipped case down too, whatever setup left undone
            prepared.tear_down()
        raise
    serve(prepared)
    prepared.tear_down()


class AsvCase(PreparedCase):
    def __init__(self, benchmark: Any, params: list[str]) -> None:
        self._benchmark = benchmark
        # By value, not by position: a suite's parameters can depend on the library's version.
        combinations = list(itertools.product(*benchmark.params))
        if tuple(params) not in combinations:
            raise Skipped("the benchmark has no such parameters at this commit")
        benchmark.set_param_idx(combinations.index(tuple(params)))
        if tuple(benchmark._current_params) in benchmark._skip_tuples:
            raise Skipped("listed in skip_params")
        if benchmark.setup_cache_key is not None:
            benchmark.set_cache(pickle.loads(CACHE_FILE.read_bytes()))
        _await_coroutines(benchmark)
        self._skip_reason = ""
        benchmark._setups = [self._noting_skips(setup) for setup in benchmark._setups]
        benchmark.redo_setup = _after_process_check(benchmark.redo_setup)
        self.names_device = devices.names_device(params)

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
        benchmark = self._benchmark
        if benchmark.do_setup():
            raise Skipped(self._skip_reason or "setup raised NotImplementedError")
        self.names_device |= devices.names_device(getattr(each, "device", "") for each in benchmark._attr_sources)
        self.sets_up_each_call = bool(benchmark._setups)
        self.fixed_number = int(getattr(benchmark, "number", 0))
        self.warmup_time = float(getattr(benchmark, "warmup_time", -1))

    def tear_down(self) -> None:
        self._benchmark.do_teardown()

    def run(self) -> Any:
        """Exactly as under asv, so that both tools add to one series."""
        benchmark = self._benchmark
        if self._has_default_timer and self.uses_device:
            benchmark._attr_sources.append(_SynchronisedTimer)  # each setup looks the timer up again
            benchmark.timer = self.clock
        with _as_skipped():
            result = benchmark.do_run()
        if hasattr(benchmark, "timer") and not benchmark.repeat:  # else it has said how many calls it can take
            result["may_sample_more"] = True
        return result

    def fresh_call(self) -> Call:
        self._benchmark.redo_setup()
        arguments = self._benchmark._build_params()
        return functools.partial(self._benchmark.func, *arguments) if arguments else self._benchmark.func

    @property
    def _has_default_timer(self) -> bool:
        return getattr(self._benchmark, "timer", None) is time.perf_counter

    @property
    def clock(self) -> Clock:
        return super().clock if self._has_default_timer else self._benchmark.timer

    def sample(self, number: int) -> tuple[float, float | None]:
        benchmark = self._benchmark
        with _as_skipped():
            if hasattr(benchmark, "timer"):
                return super().sample(number)
            raw_timer = benchmark._get_timer(*benchmark._build_params())  # it runs the code in another process
            return float(raw_timer.timeit(number)) / number, None


class _SynchronisedTimer:
    timer = staticmethod(devices.synchronised_time)


def _after_process_check(redo_setup: Call) -> Call:
    def checked() -> None:
        forking.check_process()
        redo_setup()

    return checked


@contextlib.contextmanager
def _as_skipped() -> Iterator[None]:
    try:
        yield
    except SkipNotImplemented as skip:
        raise Skipped(str(skip) or "the benchmark raised SkipNotImplemented") from None


def _benchmarks_of(suite: dict[str, Any], module: str) -> list[Any]:
    with _looking_only_in(suite["folder"], module):
        return list(discovery.disc_benchmarks(suite["folder"]))


def _find(suite: dict[str, Any], case: dict[str, Any]) -> Any:
    name = case["name"]
    if "-" not in name:  # asv_runner would take the rest for a parameter's index
        with _looking_only_in(suite["folder"], case["module"]), contextlib.suppress(ValueError):
            return discovery.get_benchmark_from_name(suite["folder"], name)
    for benchmark in _benchmarks_of(suite, case["module"]):
        if benchmark.name == name:
            return benchmark
    raise Skipped("the suite doesn't define the benchmark at this commit")


@contextlib.contextmanager
def _looking_only_in(folder: str, module: str) -> Iterator[None]:
    """asv_runner would walk the whole suite, and stop at the first module that doesn't import."""
    if str(Path(folder).parent) not in failures.source_roots:
        failures.source_roots.append(str(Path(folder).parent))
        update_sys_path(folder)
    imported = importlib.import_module(module)
    walk_all, discovery.disc_modules = discovery.disc_modules, lambda *_, **__: [imported]
    try:
        yield
    finally:
        discovery.disc_modules = walk_all


def _entry(benchmark: Any, module: str) -> dict[str, Any]:
    entry = {key: value for key, value in vars(benchmark).items() if isinstance(value, _JSON_TYPES) and key[0] != "_"}
    if benchmark.setup_cache_key is not None:
        # asv's key is the function's place, which classes that inherit it share though their attributes differ.
        owner = getattr(benchmark._setup_cache, "__self__", None)
        cls = owner if isinstance(owner, type) else type(owner)
        entry["input_key"] = f"{benchmark.setup_cache_key} {cls.__module__}.{cls.__qualname__}"
    return {**entry, "module": module}


def _await_coroutines(benchmark: Any) -> None:
    """asv_runner would time only the making of the coroutine."""
    benchmark.func = _awaited(benchmark.func)
    benchmark._setups = list(map(_awaited, benchmark._setups))
    benchmark._teardowns = list(map(_awaited, benchmark._teardowns))
    benchmark._setup_cache = _awaited(benchmark._setup_cache)


def _awaited(function: Any) -> Any:
    if not (inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inspect.unwrap(function))):
        return function

    @functools.wraps(function)
    def awaiting(*arguments: Any) -> Any:
        result = function(*arguments)
        return _event_loop().run_until_complete(result) if inspect.isawaitable(result) else result

    return awaiting


@functools.lru_cache(maxsize=None)
def _event_loop() -> Any:
    """One for setup and all calls, since what a setup opens belongs to its loop."""
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop
