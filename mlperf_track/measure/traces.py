"""Traces of cases and of imports: from the cache, or else taken now."""

import contextlib
import functools
import logging
import os
import shutil
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec

from mlperf_track.measure.environments import Environment, Installation
from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.process import LAUNCHER
from mlperf_track.measure.progress import Budget, Ticker
from mlperf_track.measure.suite import SuiteOptions, Target
from mlperf_track.measure.tracing import CaseTracer, ImportTracer
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.errors import BuildError
from mlperf_track.reach.contents import Contents
from mlperf_track.reach.traces import Imports, ImportState, Trace
from mlperf_track.store.files import write_atomic

log = logging.getLogger(__name__)

MOST_COMMITS = 32  # in the cache
Install = Callable[[], AbstractContextManager[Installation]]


class Traces:
    def __init__(self, environment: Environment, suite: SuiteOptions) -> None:
        self._suite = suite
        self._root = environment.project.cache / "traces"
        # A variable may switch a case to other code. The shell's own differ at each run, and switch nothing.
        variables = {name: text for name, text in os.environ.items() if not _is_of_the_shell(name)}
        self._context = digest(
            _tracer_digest(), environment.testbed.env_name, suite.runner.digest(), suite.size, variables
        )
        self._ahead = Imports()

    def of_cases(
        self, contents: Contents, install: Install, targets: Sequence[Target], budget: Budget
    ) -> dict[Case, list[Trace]]:
        """A case is left out if it fails or is skipped, or the budget ends first."""
        folder = self._folder(contents)
        paths = {each.case: folder / digest(each.case.label, each.benchmark.version) for each in targets}
        found = {case: traces for case, path in paths.items() if (traces := _load(path, list[Trace]))}
        missing = [target for target in targets if target.case not in found]
        if not (missing and budget.left):
            return found
        ticker = Ticker()
        with (
            contextlib.suppress(BuildError),
            install() as installation,
            CaseTracer(installation, self._suite, contents, self._ahead) as side,
        ):
            for done, target in enumerate(missing):
                if ticker.is_due():
                    log.info("  traced %d of %d cases", done, len(missing))
                if budget.left and (traces := side.trace(target)):
                    found[target.case] = traces
                    _save(paths[target.case], traces)
            self._ahead = side.ahead
        return found

    def of_imports(
        self, contents: Contents, install: Install, wanted: Collection[Imports]
    ) -> dict[Imports, ImportState]:
        """Those that fail are left out."""
        folder = self._folder(contents)
        paths = {imports: folder / digest(imports.entries, imports.variables) for imports in wanted}
        found = {imports: state for imports, path in paths.items() if (state := _load(path, ImportState))}
        if missing := sorted(paths.keys() - found.keys(), key=lambda each: (each.variables, each.entries)):
            with (
                contextlib.suppress(BuildError),
                install() as installation,
                ImportTracer(installation, self._suite, contents) as side,
            ):
                for imports in missing:
                    if state := side.state_after(imports):
                        found[imports] = state
                        _save(paths[imports], state)
        return found

    def _folder(self, contents: Contents) -> Path:
        folder = self._root / digest(self._context, contents.rest, dict(contents.files))
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
        with contextlib.suppress(FileNotFoundError):  # another run is pruning too
            for old in sorted(self._root.iterdir(), key=lambda each: -each.stat().st_mtime_ns)[MOST_COMMITS:]:
                shutil.rmtree(old)
        return folder


def _is_of_the_shell(name: str) -> bool:
    return name in ("_", "PWD", "OLDPWD", "SHLVL") or name.startswith(
        ("SSH_", "TERM", "TMUX", "XDG_SESSION", "GITHUB_")
    )


@functools.cache
def _tracer_digest() -> str:
    return digest([path.read_text(encoding="utf-8") for path in sorted(LAUNCHER.parent.rglob("*.py"))])


def _load(path: Path, shape: Any) -> Any:
    try:
        return msgspec.msgpack.decode(zlib.decompress(path.read_bytes()), type=shape)
    except (OSError, ValueError, zlib.error):
        return None


def _save(path: Path, content: object) -> None:
    with contextlib.suppress(UnicodeError):  # a file name that is no text
        write_atomic(path, zlib.compress(msgspec.msgpack.encode(content), 1))
