"""Input that several cases share, such as the result of asv's `setup_cache`."""

import hashlib
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mlperf_track.measure.process import CaseFailed, CaseSkipped
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Case

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side


@dataclass
class SharedInput:
    folder: Path
    error: Exception | None = None
    used_by: set[Case] = field(default_factory=set)

    @cached_property
    def digest(self) -> str:
        """Ask before a case has run in the folder."""
        digest = hashlib.sha256()
        for file in sorted(path for path in self.folder.rglob("*") if path.is_file()):
            with file.open("rb") as content:
                digest.update(bytes(file.relative_to(self.folder)) + hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()


class SharedInputs:
    """Those of one side."""

    def __init__(self, side: "Side") -> None:
        self._side = side
        self._by_key: dict[str, SharedInput] = {}

    def of(self, target: Target) -> SharedInput | None:
        """Made at the first call, in a process of its own. Raises what making it raised."""
        side, runner = self._side, self._side.suite.runner
        plan = runner.plan(side, target.benchmark, target.case)
        if plan.input_key is None:
            return None
        if plan.input_key not in self._by_key:
            made = self._by_key[plan.input_key] = SharedInput(side.scratch.new_folder())
            timeout = plan.input_timeout or side.suite.timeout(target.benchmark)
            suite = runner.suite_arguments(side)
            try:
                side.ask_runner("make_input", timeout, made.folder, suite=suite, case=plan.arguments)
            except (CaseFailed, CaseSkipped) as error:
                made.error = type(error)(f"setup_cache: {error}")
        shared = self._by_key[plan.input_key]
        if shared.error:
            raise shared.error
        return shared

    def discard(self, shared: SharedInput) -> None:
        self._by_key = {key: each for key, each in self._by_key.items() if each is not shared}
        shutil.rmtree(shared.folder, ignore_errors=True)
