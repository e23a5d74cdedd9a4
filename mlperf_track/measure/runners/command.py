"""`--command CMD`: its time, or numbers that it prints, in a checkout of each commit."""

import hashlib
import shlex
import signal
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.process import CaseFailed, with_remedy
from mlperf_track.measure.runners.base import CasePlan, Isolation
from mlperf_track.measure.runners.command_files import command_layout, in_checkout, is_program, named_paths
from mlperf_track.measure.runners.command_output import metric_value, read_output, with_end
from mlperf_track.measure.runners.in_passes import Hold, Pass, PassInSteps, PassRunner, Reading, peak_reading
from mlperf_track.measure.runners.script_statements import title_of
from mlperf_track.measure.runners.working_tree import WorkingTree
from mlperf_track.measure.worker.devices import names_device
from mlperf_track.model.benchmarks import Benchmark, Case, Listing
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.model.units import SECONDS

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side
    from mlperf_track.measure.suite import Target


class CommandRunner(PassRunner):
    worker_module = "command"
    default_timeout = 24 * 3600.0

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._command = str(config.settings.command)
        self._tree = WorkingTree(config)
        self._subfolder = self._tree.start_in.relative_to(self._tree.root) if self._tree.is_measured else Path()

    def paths(self) -> list[Path]:
        return [path for path in self._named if path.is_file()]

    def digest(self) -> str:
        return digest(super().digest(), self._version)

    def discover(self, side: "Side") -> Listing:
        metrics = list(dict.fromkeys(self.config.settings.metrics))
        units = Counter(metric.unit for metric in metrics)
        entries = [
            {
                **self._entry(each.unit if each.unit and units[each.unit] == 1 else each.pattern, each.pattern),
                "type": "track",
                "unit": each.unit,
                "metric": each.pattern,
            }
            for each in metrics
        ]
        timing = self._entry()
        return Listing([Benchmark(entry) for entry in (*(entries or [timing]), *self.peak_entries(timing))])

    def suite_arguments(self, side: "Side") -> dict[str, Any]:
        checkout = side.installation.checkout
        if checkout is None:
            raise TrackError('a command runs in a checkout, which an "existing" environment lacks')
        return {
            "command": in_checkout(self._command, self._tree, checkout),
            "start_in": str(checkout / self._subfolder),
            "memory": self.config.settings.memory,
            "names_device": names_device([self._command, *self.config.settings.env.values()]),
            "output": str(_output_file(side)),
            "tree": command_layout(side, self._tree, self._named, checkout).as_json(),
        }

    def plan(self, side: "Side", benchmark: Benchmark, case: Case) -> CasePlan:
        return CasePlan({}, Isolation.CLEAN, folder=side.scratch.temporary)

    def why_not_profiled(self, benchmark: Benchmark) -> str:
        return "a command is measured from outside. For the functions of a Python program, use --script"

    def pass_in_steps(self, side: "Side", targets: Sequence["Target"], hold: Hold | None = None) -> PassInSteps:
        cases = [target.case for target in targets]
        try:
            side.open(targets[0])
            yield
            side.call("hold", core=hold and hold.core)
            yield
            side.send("run")
            yield
            outcome = side.receive()
            yield
        except CaseFailed as error:
            side.end_process()
            return Pass(dict.fromkeys(cases, type(error)(with_end(str(error), read_output(_output_file(side))))))
        output = read_output(_output_file(side))
        if outcome["status"]:
            side.end_process()
            return Pass(dict.fromkeys(cases, CaseFailed(with_end(_failure(outcome["status"], output), output))))
        results = self.verified(side, {each.case: _reading(each.benchmark, outcome, output) for each in targets})
        # A number that the command prints may come from its own clock.
        can_share = outcome["free"] is not None and not any("metric" in each.benchmark.entry for each in targets)
        return Pass(results, 0 if can_share else None, outcome["peak_bytes"], is_disturbed=bool(hold) and not can_share)

    @cached_property
    def _named(self) -> list[Path]:
        return named_paths(self._command, self._tree)

    @cached_property
    def _text(self) -> str:
        folder = self._subfolder.as_posix()
        return self._command if folder == "." else f"cd {shlex.quote(folder)} && {self._command}"

    @cached_property
    def _version(self) -> str:
        """A program that no commit holds is part of the benchmark."""
        own = [path for path in self._named if is_program(path) and path not in self._tree.tracked]
        return digest(self._text, [hashlib.sha256(path.read_bytes()).hexdigest() for path in own])

    def _entry(self, what: str = "", pattern: str = "") -> dict[str, Any]:
        return {
            "name": _unique_title(self._text) + (f" [{_unique_title(what, 60)}]" if what else ""),
            "type": "time",
            "unit": SECONDS,
            "version": digest(self._version, pattern),
            "params": [],
            "param_names": [],
            "code": self._text,
        }


def _unique_title(text: str, longest: int = 140) -> str:
    """Long commands often differ only at their end."""
    title = title_of(text, longest)
    return title if len(text.encode()) <= longest else f"{title} {digest(text)[:6]}"


def _output_file(side: "Side") -> Path:
    return side.scratch.temporary / "mlperf-track.out"


def _reading(benchmark: Benchmark, outcome: dict[str, Any], output: str) -> Reading | Exception:
    if where := benchmark.entry.get("peak"):
        return peak_reading(outcome["peaks"], where)
    if benchmark.is_timing:
        return Reading(outcome["seconds"], outcome["free"])
    try:
        return Reading(metric_value(benchmark.entry["metric"], output))
    except CaseFailed as error:
        return error


def _failure(status: int, output: str) -> str:
    how = f"exited with status {status}" if status > 0 else f"died of signal {-status} ({signal.strsignal(-status)})"
    last_line = output.rstrip().rpartition("\n")[2].strip()[:200]
    return f"the command {how}: {with_remedy(last_line)}" if last_line else f"the command {how}"
