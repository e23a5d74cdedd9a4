"""Sides whose workers are traced. What they run is never taken for a measurement."""

import logging
from dataclasses import replace
from typing import Any

import msgspec

from mlperf_track.measure.environments import Installation
from mlperf_track.measure.process import CaseFailed, CaseSkipped, WorkerProcess
from mlperf_track.measure.runners.base import CasePlan, Isolation
from mlperf_track.measure.side import DISCOVERY_SECONDS, Side
from mlperf_track.measure.suite import SuiteOptions, Target
from mlperf_track.reach.contents import CHECKOUT, Contents
from mlperf_track.reach.traces import Imports, ImportState, Trace

log = logging.getLogger(__name__)


class _TracedSide(Side):
    def __init__(self, installation: Installation, suite: SuiteOptions, contents: Contents) -> None:
        super().__init__(installation, suite)
        roots = {CHECKOUT: installation.checkout, "": installation.site_packages}
        self._places: dict[str, Any] = {
            "roots": {prefix: str(root.resolve()) for prefix, root in roots.items() if root},
            "files": list(contents.files),
        }

    def _ask(self, worker: WorkerProcess, function: str, **arguments: Any) -> Any:
        worker.send("ask_tracer", function=function, arguments=arguments)
        return worker.receive(DISCOVERY_SECONDS)


class CaseTracer(_TracedSide):
    def __init__(self, installation: Installation, suite: SuiteOptions, contents: Contents, ahead: Imports) -> None:
        """`ahead` is what cases that share a process are known to import. Their parent does that once."""
        super().__init__(installation, suite, contents)
        self.ahead = ahead
        self._imports_ahead = True  # until that fails, or forbids a fork
        self._of_inputs: dict[str | None, Trace] = {}
        self._input_key: str | None = None

    def trace(self, target: Target) -> list[Trace]:
        """Of the case's process, and of the one that made its input. Empty if it fails or is skipped."""
        plan = self.suite.runner.plan(self, target.benchmark, target.case)
        shares = plan.isolation is Isolation.SHARED
        if shares:  # else a cache that an earlier case filled would hide the code that fills it
            plan = replace(plan, isolation=Isolation.FORKED, imports="the cases that share a process")
        self._input_key = plan.input_key
        try:
            if shares and self._imports_ahead and self.ahead.entries:
                self._import_ahead(plan)
            self.open(target, plan)
            trace = msgspec.convert(self.call("trace", repeat=target.benchmark.is_timing), Trace)
            self.finish()
        except (CaseFailed, CaseSkipped) as error:
            log.debug("%s gives no trace: %s", target.case.label, error)
            self.abandon()
            return []
        if shares:
            self.ahead = self.ahead.followed_by(trace.imports)
        return [trace, self._of_inputs[plan.input_key]] if plan.input_key else [trace]

    def _import_ahead(self, plan: CasePlan) -> None:
        if self._worker is None or self._kept_for != (plan.isolation, plan.imports):
            self.end_process()
            self._worker, self._kept_for = self._spawn(), (plan.isolation, plan.imports)
        try:
            obstacle = self._ask(self._worker, "import_ahead", **_as_arguments(self.ahead))
        except CaseFailed as error:
            obstacle = str(error)
        if obstacle:
            log.debug("Each traced case imports the library itself: %s", obstacle)
            self._imports_ahead = False
            self.end_process()

    def _ask_new_worker(self, method: str, timeout: float, **arguments: Any) -> Any:
        if arguments.get("function") != "make_input":
            return super()._ask_new_worker(method, timeout, **arguments)
        worker = self._spawn()
        try:
            worker.send(method, **arguments)
            worker.receive(timeout)
            self._of_inputs[self._input_key] = msgspec.convert(self._ask(worker, "so_far"), Trace)
        finally:
            worker.stop()
        return None

    def _spawn(self, *, fresh_peak: bool = False) -> WorkerProcess:
        mirror = self.suite.runner.mirror_of_checkout(self)
        worker = super()._spawn()
        try:
            self._ask(worker, "start", **self._places, mirror=mirror and str(mirror))
        except BaseException:
            worker.stop()
            raise
        return worker


class ImportTracer(_TracedSide):
    _imported: Imports | None = None  # by the present worker

    def state_after(self, imports: Imports) -> ImportState | None:
        """None if they fail. One process serves all that extend one another, if they come in that order."""
        try:
            if self._worker is None or self._imported is None or not imports.extends(self._imported):
                self.end_process()
                self.env["PYTHONHASHSEED"] = "0"  # what is built from a set then has the same order at each commit
                self._worker = self._spawn()
                private = [*self._places["roots"].values(), str(self.scratch.root)]
                private += filter(None, map(self.env.get, ("ASV_ENV_DIR", "ASV_COMMIT")))
                self._ask(self._worker, "start_for_imports", **self._places, private_paths=private)
            self._imported = imports
            state = self._ask(self._worker, "state_after", **_as_arguments(imports))
        except CaseFailed as error:
            log.debug("The library doesn't import: %s", error)
            self.end_process()
            return None
        return msgspec.convert(state, ImportState)


def _as_arguments(imports: Imports) -> dict[str, Any]:
    return {"modules": imports.entries, "variables": dict(imports.variables)}
