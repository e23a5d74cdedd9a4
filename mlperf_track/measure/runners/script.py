"""`--script FILE`: each top-level statement is a case, timed once per fresh process."""

import logging
import os
import weakref
from collections.abc import Collection, Generator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlperf_track.measure.process import CaseFailed, CaseSkipped
from mlperf_track.measure.runners.base import CasePlan, Isolation
from mlperf_track.measure.runners.in_passes import Hold, Pass, PassInSteps, PassRunner, Reading, peak_reading
from mlperf_track.measure.runners.script_files import helper_files, private_place, script_layout
from mlperf_track.measure.runners.script_statements import Script, Statement, read_script
from mlperf_track.measure.runners.working_tree import WorkingTree, normal
from mlperf_track.measure.worker.devices import names_device
from mlperf_track.model.benchmarks import Benchmark, Case, Listing
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.model.units import SECONDS

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side
    from mlperf_track.measure.suite import Target

log = logging.getLogger(__name__)

# Seconds below which one call says more of the CPU's caches than of the code
SHORTEST, SHORTEST_CHOSEN, SHORTEST_IMPORT = 1e-3, 1e-4, 1e-2


class ScriptRunner(PassRunner):
    worker_module = "script"
    default_timeout = 600.0  # for each statement. A first import compiles a whole framework

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._file = normal(config.folder / str(config.settings.script))
        self._tree = WorkingTree(config)
        self._arguments: weakref.WeakKeyDictionary[Side, dict[str, Any]] = weakref.WeakKeyDictionary()
        self._commits_copies: set[tuple[bytes, ...]] = set()

    @cached_property
    def script(self) -> Script:
        return read_script(self._file)

    def paths(self) -> list[Path]:
        return [self._file, *(file for files in self.helpers.values() for file in files)]

    def benchmarks(self) -> list[Benchmark]:
        """They depend on no commit. An entry has the statement's `line` and `code`, and says if it `is_import`."""
        timings = [self._entry(each) for each in self.script.statements if each.is_case]
        return [Benchmark(entry) for timing in timings for entry in (timing, *self.peak_entries(timing))]

    def discover(self, side: "Side") -> Listing:
        return Listing(self.benchmarks())

    def suite_arguments(self, side: "Side") -> dict[str, Any]:
        if side not in self._arguments:
            self._note_other_copies(side)
            layout = script_layout(side, self._tree, self._file, self.script.source, self.helpers)
            file = str(private_place(side, self._file))
            layout.texts[file] = self.script.source
            layout.copies.pop(file, None)
            statements = self.script.statements
            self._arguments[side] = {
                "source": self.script.source,
                "statements": list(map(_step, statements)),
                "names_device": names_device([*(each.text for each in statements), *self.config.settings.env.values()]),
                "memory": self.config.settings.memory,
                "file": file,
                "root": str(private_place(side, self._tree.root)),
                "start_in": str(private_place(side, self._tree.start_in)),
                "tree": layout.as_json(),
            }
        return self._arguments[side]

    def plan(self, side: "Side", benchmark: Benchmark, case: Case) -> CasePlan:
        return CasePlan({"start": self._position(benchmark)}, Isolation.CLEAN, folder=side.scratch.temporary)

    def is_called_once(self, benchmark: Benchmark) -> bool:
        return not benchmark.entry.get("repeats")

    def pass_in_steps(self, side: "Side", targets: Sequence["Target"], hold: Hold | None = None) -> PassInSteps:
        """It ends at the last statement that is wanted."""
        positions = {target.case: self._position(target.benchmark) for target in targets}
        wanted = set(positions.values())
        hold = hold and Hold(hold.core, max(hold.first_step, min(wanted)))
        side.open(targets[0], CasePlan({"start": 0}, Isolation.CLEAN, folder=side.scratch.temporary))
        outcomes, stop = yield from _run_statements(side, wanted, hold)
        reached = [target for target in targets if positions[target.case] < len(outcomes)]
        unreached = {case: at for case, at in positions.items() if at >= len(outcomes)}
        errors = {case: self._blamed(stop, len(outcomes), at) for case, at in unreached.items() if stop}
        if not side.has_open_case:  # the process has gone without proving whose code ran
            side.end_process()
            above = self.make_pass(side, reached) if reached and not hold else Pass({})
            return Pass({**above.results, **errors}, above.single_threaded_from, is_disturbed=bool(hold))
        results = self.verified(side, {each.case: _reading(each, outcomes[positions[each.case]]) for each in reached})
        others = [at for at, outcome in enumerate(outcomes) if outcome["time"]["free"] is None]
        single_threaded_from = max(others, default=-1) + 1
        # A last `print` is no reason to keep two heavy processes alive at once.
        is_worth_sharing = any(
            outcomes[at]["time"]["value"] >= each.benchmark.shortest
            for each in reached
            if (at := positions[each.case]) >= single_threaded_from and each.benchmark.is_timing
        )
        return Pass(
            {**results, **errors},
            single_threaded_from if is_worth_sharing else None,
            peak_bytes=max((outcome["peak_bytes"] for outcome in outcomes), default=0),
            is_disturbed=hold is not None and any(at >= hold.first_step for at in wanted.intersection(others)),
        )

    def _blamed(self, error: Exception, failed: int, position: int) -> Exception:
        if position == failed or isinstance(error, CaseSkipped):
            return error
        return CaseFailed(f"line {self.script.statements[failed].line} failed: {error}")

    @cached_property
    def helpers(self) -> dict[str, list[Path]]:
        return helper_files(self._file, self.script.source, self._tree)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {statement.version: position for position, statement in enumerate(self.script.statements)}

    def _position(self, benchmark: Benchmark) -> int:
        if benchmark.version not in self._positions:
            raise TrackError(f"{self._file} has changed since its statements were listed: try again")
        return self._positions[benchmark.version]

    def _entry(self, statement: Statement) -> dict[str, Any]:
        path = Path(os.path.relpath(self._file, self.config.folder)).as_posix()
        return {
            "name": f"{path}::{statement.title}",
            "type": "time",
            "unit": SECONDS,
            "version": statement.version,
            "params": [],
            "param_names": [],
            "code": statement.text,
            "line": statement.line,
            "is_import": statement.is_import,
            "repeats": bool(statement.mark and statement.mark.repeats),
            "shortest": _shortest(statement),
        }

    def _note_other_copies(self, side: "Side") -> None:
        checkout, root = side.installation.checkout, self._tree.root
        if checkout is None or not self._tree.is_measured or not self._file.is_relative_to(root):
            return
        copy, known = checkout / self._file.relative_to(root), len(self._commits_copies)
        if copy.is_file():
            self._commits_copies.add(tuple(copy.read_bytes().splitlines()))
        if (known, len(self._commits_copies)) == (1, 2):
            log.warning(
                "The commits' own copies of %s differ, but the working tree's is run for all. "
                "To measure each commit's own, use --command 'python %s'",
                self._file.name,
                os.path.relpath(self._file, self._tree.start_in),
            )


def _run_statements(
    side: "Side", wanted: Collection[int], hold: Hold | None
) -> Generator[None, None, tuple[list[dict[str, Any]], Exception | None]]:
    """The worker's answer for each, and what ended them early."""
    outcomes = []
    try:
        yield
        side.ready()
        for position in range(max(wanted) + 1):
            if hold and position == hold.first_step:
                side.call("hold", core=hold.core)
            yield
            side.send("run")
            if position not in wanted or (hold and position >= hold.first_step):
                yield  # else the other side waits, as a timing with threads needs the whole machine
            outcomes.append(side.receive())
        yield
    except (CaseFailed, CaseSkipped) as error:
        return outcomes, error
    return outcomes, None


def _reading(target: "Target", outcome: dict[str, Any]) -> Reading | Exception:
    where = target.benchmark.entry.get("peak")
    return peak_reading(outcome["peaks"], where) if where else Reading(**outcome["time"])


def _step(statement: Statement) -> dict[str, Any]:
    mark = statement.mark
    return {
        "nodes": statement.nodes,
        "is_import": statement.is_import,
        "repeats": bool(mark and mark.repeats),
        "most_calls": mark and mark.most_calls,
    }


def _shortest(statement: Statement) -> float:
    if statement.mark:
        return 0.0 if statement.mark.repeats else SHORTEST_CHOSEN
    return SHORTEST_IMPORT if statement.is_import else SHORTEST
