"""One installed commit, and the workers that run its cases."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from mlperf_track.measure.checkout_state import CheckoutState
from mlperf_track.measure.environments import Installation
from mlperf_track.measure.inputs import SharedInputs
from mlperf_track.measure.process import CaseFailed, CaseSkipped, WorkerProcess
from mlperf_track.measure.runners.base import CasePlan, Isolation
from mlperf_track.measure.scratch import Scratch
from mlperf_track.measure.suite import SuiteOptions, Target
from mlperf_track.model.benchmarks import Listing
from mlperf_track.model.sizes import SIZE_VARIABLE

log = logging.getLogger(__name__)

DISCOVERY_SECONDS = 600  # a suite may import whole frameworks, with no bytecode compiled yet

_python_versions: dict[Path, str] = {}  # asking starts a worker


class Side:
    """Keeps a worker between cases that may share it or be forked from it."""

    def __init__(self, installation: Installation, suite: SuiteOptions) -> None:
        self.installation = installation
        self.suite = suite
        self.scratch = Scratch()
        self.env = {**self.scratch.variables(installation.env, installation.expected), SIZE_VARIABLE: suite.size}
        self.imported_from: dict[str, str] = {}
        self.reported_facts: dict[str, str] = {}
        self.preloaded: list[str] = []  # the modules that the kept worker has imported, in order
        self._worker: WorkerProcess | None = None
        self._kept_for: tuple[Isolation, str] | None = None  # the cases that the worker can go on to
        self._timeout = suite.default_timeout
        self._opening: tuple[CasePlan, Path] | None = None
        self._preloading = False
        self._is_timing = False
        self._is_open = False
        self._unforkable: set[str] = set()
        self.inputs = SharedInputs(self)
        self._must_clean = False  # after each worker
        self._checkout_state: CheckoutState | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.end_process()
        finally:
            self.scratch.remove()

    @property
    def has_open_case(self) -> bool:
        return self._is_open

    def end_process(self) -> None:
        worker, self._worker = self._worker, None
        self._kept_for, self._opening, self._preloading, self._is_open = None, None, False, False
        self.preloaded = []
        if worker is not None and self._must_clean:
            worker.stop_with_descendants()
            if self._checkout_state:
                self._checkout_state.restore()
        elif worker is not None:
            worker.stop()

    def discover(self) -> Listing:
        return self.suite.runner.discover(self)

    def python_version(self) -> str:
        """Empty for an installation in which no worker starts: its cases hold the cause."""
        program = self.installation.python.resolve()
        if program not in _python_versions:
            with contextlib.suppress(CaseFailed):
                _python_versions[program] = str(self._ask_new_worker("python", DISCOVERY_SECONDS))
        return _python_versions.get(program, "")

    def ask_runner(
        self, function: str, timeout: float = DISCOVERY_SECONDS, folder: Path | None = None, **arguments: Any
    ) -> Any:
        """Call a function of the runner's half in a worker, which ends afterwards."""
        where = str(folder or self.scratch.new_folder())
        runner = self.suite.runner.worker_module
        return self._ask_new_worker(
            "ask_runner", timeout, runner=runner, function=function, folder=where, arguments=arguments
        )

    def open(self, target: Target, plan: CasePlan | None = None) -> None:
        """Start setting a case up. That goes on until `ready` or the first `call`, so two sides can load at once."""
        plan = plan or self.suite.runner.plan(self, target.benchmark, target.case)
        self._timeout = self.suite.timeout(target.benchmark)
        self._is_timing = target.benchmark.is_timing
        self._prepare_clean_start(plan)
        shared = self.inputs.of(target)
        folder = shared.folder if shared else plan.folder or self.scratch.new_folder()
        isolation = plan.isolation
        if isolation is Isolation.FORKED and plan.imports in self._unforkable:
            isolation = Isolation.FRESH
        purpose = (isolation, "" if isolation is Isolation.SHARED else plan.imports)
        forks = isolation in (Isolation.FORKED, Isolation.ALWAYS_FORKED)
        if self._kept_for != purpose:
            self.end_process()
            self._worker = self._spawn(fresh_peak=not target.benchmark.is_timing)
        self._preloading = forks and plan.module not in self.preloaded
        self._kept_for = None if isolation in (Isolation.FRESH, Isolation.CLEAN) else purpose
        self._opening = plan, folder
        if self._preloading:
            self._send_case("preload", plan, folder)
        else:
            self._send_case("open", plan, folder, fork=forks, is_timing=self._is_timing)

    def ready(self) -> None:
        if self._opening is None:
            return
        (plan, folder), self._opening = self._opening, None
        if self._preloading:
            self._preloading = False
            purpose, self._kept_for = self._kept_for, None  # a worker whose imports failed is of no use
            obstacle = self.receive()
            forks = not obstacle or plan.isolation is Isolation.ALWAYS_FORKED
            if forks:
                self._kept_for = purpose
                self.preloaded.append(plan.module)
            else:  # this case runs where its imports were done, and later ones get a new process each
                log.debug("Not forking the cases of %s: %s", plan.module or plan.imports, obstacle)
                if not plan.module:  # else the next module may be harmless
                    self._unforkable.add(plan.imports)
            self._send_case("open", plan, folder, fork=forks, is_timing=self._is_timing)
        self.receive()
        self._is_open = True

    def call(self, method: str, **arguments: Any) -> Any:
        """Ask the worker that holds the open case. Each request gets the benchmark's timeout."""
        self.send(method, **arguments)
        return self.receive()

    def send(self, method: str, **arguments: Any) -> None:
        """As `call`, but the answer is left for `receive`."""
        self.ready()
        assert self._worker is not None, "no case is open"
        self._worker.send(method, **arguments)

    def receive(self) -> Any:
        assert self._worker is not None
        try:
            return self._worker.receive(self._timeout)
        except CaseFailed:
            if self._kept_for == (Isolation.SHARED, ""):
                self._kept_for = None  # whatever state the failure left must not reach the next case
            if not self._worker.idle:
                self.end_process()
            raise

    def finish(self) -> None:
        """Prove whose code ran, and tear the case down."""
        self.imported_from |= self.call("verify", expected=self.expected_modules())
        self.reported_facts |= self.call("reported_facts")
        self._close()

    def abandon(self) -> None:
        """Tear down a case whose result is no longer wanted."""
        try:
            self.ready()
            if self._is_open:
                self._close()
        except CaseFailed:
            self.end_process()
        except CaseSkipped:
            pass
        if self._kept_for is None:
            self.end_process()

    @contextlib.contextmanager
    def opened(self, target: Target) -> Iterator[None]:
        try:
            self.open(target)
            self.ready()
            yield
            self.finish()
        except (CaseFailed, CaseSkipped):
            self.abandon()
            raise

    def expected_modules(self) -> dict[str, dict[str, Any]]:
        """For the worker's `provenance.verify`."""
        own = self.suite.runner.own_modules()
        return {
            name: {"root": str(module.root), "files": dict(module.files)}
            for name, module in self.installation.expected.items()
            if name not in own
        }

    def _prepare_clean_start(self, plan: CasePlan) -> None:
        if plan.isolation is Isolation.CLEAN:
            self.end_process()
            self.scratch.forget_writes()
            if self._checkout_state is None and self.installation.checkout:
                self._checkout_state = CheckoutState(self.installation.checkout)
            self._must_clean = True

    def _close(self) -> None:
        self._is_open = False
        self.call("close")
        if self._kept_for is None:
            self.end_process()

    def _send_case(self, method: str, plan: CasePlan, folder: Path, **more: Any) -> None:
        assert self._worker is not None
        runner = self.suite.runner
        suite = runner.suite_arguments(self)
        self._worker.forget_output()
        self._worker.send(
            method, runner=runner.worker_module, suite=suite, case=plan.arguments, folder=str(folder), **more
        )

    def _ask_new_worker(self, method: str, timeout: float, **arguments: Any) -> Any:
        worker = self._spawn()
        try:
            worker.send(method, **arguments)
            return worker.receive(timeout)
        finally:
            worker.stop()

    def _spawn(self, *, fresh_peak: bool = False) -> WorkerProcess:
        return WorkerProcess(self.installation.python, self.env, self.scratch.root, fresh_peak=fresh_peak)
