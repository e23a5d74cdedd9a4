"""The base of every benchmark class."""

import atexit
import gc
import inspect
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar, TypeVar

from .frameworks import Framework
from .memory import settle_allocator
from .requirements import require
from .sizes import Size, require_selected
from .state import environment, first_gpu_only, seeded_python
from .versions import BENCHMARK_PREFIXES, version_of

SEED = 0
_Method = TypeVar("_Method", bound=Callable[..., float])


def tracks(unit: str, *, higher_is_better: bool) -> Callable[[_Method], _Method]:
    """Give a track_ method its unit and direction."""

    def describe(method: _Method) -> _Method:
        vars(method).update(unit=unit, higher_is_better=higher_is_better)
        return method

    return describe


class Workload:
    """Runs a subclass's time_ and track_ methods on each device, seeded, pinned and warm.

    asv calls teardown and setup before every timed call, so a case is prepared once and kept until
    another one is set up. Every hook takes the case's parameters, the device first.
    """

    framework: ClassVar[type[Framework]] = Framework
    #: The parameters after `device`, each with its values.
    axes: ClassVar[Mapping[str, Sequence[Any]]] = {}
    #: Top-level packages, beyond the framework, without which every case skips.
    requires: ClassVar[tuple[str, ...]] = ()
    #: Environment variables that hold from before the framework is imported until teardown.
    variables: ClassVar[Mapping[str, str]] = {}
    #: Whether other cases may run in the same process, before or after.
    shares_process: ClassVar[bool] = True
    #: Joins the version hash: for inputs that aren't Python code in this suite.
    revision: ClassVar[str] = ""

    rounds = 2
    repeat = (3, 20, 1.0)  # samples a round: at least, at most, and the seconds after which to stop
    warmup_time = 0.0  # warm_up has done it
    min_run_count = 1
    timeout = 300.0  # covers a first import, which compiles bytecode, and a model's download

    params: ClassVar[list[list[Any]]]
    param_names: ClassVar[list[str]]
    backend: Framework
    #: What `prepare` opens goes here, to be closed when the case is released.
    cleanup: ExitStack

    _prepared: ClassVar[tuple["Workload", tuple[Any, ...]] | None] = None
    _undo_setup: ClassVar[ExitStack] = ExitStack()

    @staticmethod
    def smallest_size(*params: Any, **_: Any) -> Size | None:
        """The smallest size that includes this case, or None if the combination is no case."""
        return "quick"

    @staticmethod
    def ops(*params: Any, **_: Any) -> int:
        """Operations in one timed call."""
        return 1

    def require_support(self, *params: Any, **_: Any) -> None:
        """Skip a case that the installed packages can't run. Unlike `prepare`, this is no part of the version."""

    def prepare(self, *params: Any, **_: Any) -> None:
        """Build the case's fixtures, as attributes of self."""

    def reset(self, *params: Any, **_: Any) -> None:
        """Undo what a call changed. Runs, untimed, before each call: keep it cheap."""

    def warm_up(self, *params: Any, **_: Any) -> None:
        """Pay the first call's costs. By default, calls each time_ method once."""
        for name in vars(type(self)):
            if name.startswith("time_"):
                self.reset(*params)
                getattr(self, name)(*params)

    def peak_memory_of(self, work: Callable[[], object]) -> int:
        """Peak bytes on the device while `work` runs. Right only where `shares_process` is False."""
        self.backend.reset_peak_memory()
        work()
        self.backend.synchronise()
        return self.backend.peak_memory()

    def __init_subclass__(cls) -> None:
        cls.param_names = ["device", *cls.axes]
        cls.params = [list(cls.framework.devices), *map(list, cls.axes.values())]
        cases = list(itertools.product(*cls.params))
        for name, method in vars(cls).items():
            if name.startswith(BENCHMARK_PREFIXES):
                # Of a benchmark's own attributes, asv copies only the function's to benchmarks.json.
                method.smallest_size = [cls.smallest_size(*case) for case in cases]
                method.shares_process = cls.shares_process
                method.version = version_of(cls.__module__, cls.__name__, name, cls.revision)
                method.pretty_source = _source_to_show(cls, method)
            if name.startswith("time_"):
                ops = [cls.ops(*case) for case in cases]
                method.ops = ops[0] if len(set(ops)) == 1 else ops

    def timer(self) -> float:
        """asv's clock. It waits for the device, so a timing includes queued work."""
        self.backend.synchronise()
        return time.perf_counter()

    def setup(self, *params: Any) -> None:
        self.teardown()
        require_selected(self.smallest_size(*params))
        require(*self.requires)
        with ExitStack() as undo:
            undo.enter_context(environment(**self.variables))
            if params[0] == "cuda":
                undo.enter_context(environment(**first_gpu_only()))
            if Workload._prepared != (self, params):
                self._prepare_case(params)
            undo.enter_context(seeded_python(SEED))
            undo.enter_context(self.backend.activated(SEED))
            self.reset(*params)
            Workload._undo_setup = undo.pop_all()

    vars(setup)["pretty_source"] = "def setup(self, *params): ...  # seeds, and calls `prepare` once for each case"

    def teardown(self, *params: Any) -> None:
        Workload._undo_setup.close()

    def _prepare_case(self, params: tuple[Any, ...]) -> None:
        Workload.release()
        settle_allocator()
        self.backend = self.framework(params[0])
        self.cleanup = ExitStack()
        Workload._prepared = (self, params)
        try:
            with seeded_python(SEED), self.backend.activated(SEED):
                self.require_support(*params)
                self.prepare(*params)
                self.warm_up(*params)
        except BaseException:
            Workload.release()
            raise
        # The last handler registered runs first. Ours must beat multiprocessing's, which waits for workers to end.
        atexit.unregister(Workload.release)
        atexit.register(Workload.release)

    @staticmethod
    def release() -> None:
        """Close the prepared case and free its memory."""
        Workload._undo_setup.close()
        if Workload._prepared is None:
            return
        workload, Workload._prepared = Workload._prepared[0], None
        backend = workload.backend
        try:
            workload.cleanup.close()
        finally:
            vars(workload).clear()
            gc.collect()
            backend.release()


def _source_to_show(cls: type[Workload], method: Callable[..., Any]) -> str:
    """For the site. asv would show the method and `setup`, which says nothing of the workload."""
    hooks = [getattr(cls, name) for name in ("prepare", "reset") if getattr(cls, name) is not getattr(Workload, name)]
    return "\n".join(map(inspect.getsource, (*hooks, method))).rstrip()
