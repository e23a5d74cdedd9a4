"""Tests that use pytest-benchmark's or pytest-codspeed's fixture or marker."""

import ast
import os
import shlex
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from mlperf_track.measure.process import CaseFailed, with_remedy
from mlperf_track.measure.runners.base import CasePlan, Isolation, Runner
from mlperf_track.measure.runners.pytest_files import SuiteFiles
from mlperf_track.measure.runners.pytest_tree import Tree
from mlperf_track.measure.runners.pytest_versions import Versions
from mlperf_track.model.benchmarks import Benchmark, Case, Listing
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.model.units import SECONDS

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side


class PytestRunner(Runner):
    worker_module = "pytest_suite"
    default_timeout = 600.0  # pytest has none, and tests compile models before they time them

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._arguments: WeakKeyDictionary[Side, dict[str, Any]] = WeakKeyDictionary()
        try:
            self._options = shlex.split(config.settings.pytest_args)
        except ValueError as error:
            raise TrackError(f"cannot split the arguments for pytest, {config.settings.pytest_args}: {error}") from None

    def __reduce__(self) -> tuple[type["PytestRunner"], tuple[Config]]:
        return type(self), (self.config,)

    @cached_property
    def _suite(self) -> SuiteFiles:
        return SuiteFiles(self.config)

    def paths(self) -> list[Path]:
        return self._suite.paths()

    def requirements(self) -> list[str]:
        return ["pytest", *self._suite.plugins_imported()]

    def own_modules(self) -> set[str]:
        suite = self._suite
        return {path.stem for path in (*suite.folders, *suite.loose) if path.parent == suite.root}

    def is_called_once(self, benchmark: Benchmark) -> bool:
        """For `explain`, which must know before the test runs."""
        calls = (node for node in ast.walk(ast.parse(benchmark.entry["code"])) if isinstance(node, ast.Call))
        return any(map(_is_single_pedantic, calls))

    def suite_arguments(self, side: "Side") -> dict[str, Any]:
        if side not in self._arguments:
            self._arguments[side] = self._with_new_tree(side)
        return self._arguments[side]

    def mirror_of_checkout(self, side: "Side") -> Path | None:
        return Path(self.suite_arguments(side)["root"])

    def _with_new_tree(self, side: "Side") -> dict[str, Any]:
        scratch = side.scratch.root.resolve()
        tree = Tree(self.config, self._suite, side.installation, scratch / "tree")
        tree.build()
        tests = (text.partition("::")[2] for text in self.config.settings.pytest)
        return {
            "root": str(tree.place_of(self._suite.root)),
            "folder": str(tree.place_of(self.config.folder)),
            "chosen": [(str(tree.place_of(path)), test) for path, test in zip(self._suite.named, tests, strict=True)],
            "options": self._options,
            "scratch": str(scratch),
            "first_on_path": list(map(str, tree.first_on_path)),
            "replaces": str(tree.checkout) if tree.checkout else None,
        }

    def discover(self, side: "Side") -> Listing:
        suite = self.suite_arguments(side)
        try:
            found = [side.ask_runner("discover", suite=suite)]
        except CaseFailed:  # an import took the process with it
            found = [self._discover_alone(side, module) for module in side.ask_runner("module_names", suite=suite)]
        tests = [test for each in found for test in each["tests"]]
        broken = {module: with_remedy(reason) for each in found for module, reason in each["broken"].items()}
        if not tests and not broken:
            raise CaseFailed(self._why_none([note for each in found for note in each["notes"]]))
        versions = Versions(_copied_files(side.scratch.root.resolve() / "tree"))
        entries = [entry for test in tests for entry in self._entries(test, versions)]
        return Listing(list(map(Benchmark, entries)), broken)

    def _discover_alone(self, side: "Side", module: str) -> Any:
        try:
            return side.ask_runner("discover", suite={**self.suite_arguments(side), "only": [module]})
        except CaseFailed as error:
            return {"tests": [], "broken": {module: str(error)}, "notes": []}

    def _why_none(self, notes: list[str]) -> str:
        paths = " or ".join(self.config.settings.pytest)
        return "; ".join([f"pytest finds no test in {paths} with the benchmark fixture or marker", *notes[:3]])

    def _entries(self, test: dict[str, Any], versions: Versions) -> list[dict[str, Any]]:
        definitions = tuple(map(tuple, test["definitions"]))
        shared = {
            "node_id": test["node_id"],
            "module": test["module"],
            "version": versions.of(definitions, test["id_shows_values"]),
            "code": versions.source(definitions[0]),
            "params": [],
            "param_names": [],
            **({"group": test["group"]} if test["group"] else {}),
        }
        kinds = [("", {"type": "time", "unit": SECONDS})]
        if self.config.settings.memory:
            kinds.append((" [peak memory]", {"type": "peakmemory", "unit": "bytes", "peak": "host"}))
            if test["may_use_device"]:
                kinds.append((" [peak device memory]", {"type": "peakmemory", "unit": "bytes", "peak": "device"}))
        return [{"name": test["node_id"] + suffix, **shared, **kind, **_sweep(test, suffix)} for suffix, kind in kinds]

    def plan(self, side: "Side", benchmark: Benchmark, case: Case) -> CasePlan:
        entry = benchmark.entry
        arguments = {"node_id": entry["node_id"], "module": entry["module"], "peak": entry.get("peak")}
        isolation = Isolation.FORKED if benchmark.is_timing else Isolation.FRESH
        return CasePlan(arguments, isolation, module=entry["module"])


def _is_single_pedantic(call: ast.Call) -> bool:
    single = {"rounds": "1", "iterations": "1", "warmup_rounds": "0", "setup": "None", "teardown": "None"}
    given = {each.arg: ast.unparse(each.value) for each in call.keywords}
    is_pedantic = isinstance(call.func, ast.Attribute) and call.func.attr == "pedantic"
    return is_pedantic and all(given.get(name, value) == value for name, value in single.items())


def _sweep(test: dict[str, Any], suffix: str) -> dict[str, Any]:
    return {"sweep": {"name": test["function"] + suffix, "params": test["params"]}} if test["params"] else {}


def _copied_files(tree: Path) -> list[Path]:
    """The commit's files are links."""
    files = (Path(folder, name) for folder, _, names in os.walk(tree) for name in names)
    return [file for file in files if not file.is_symlink()]
