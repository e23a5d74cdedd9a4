"""What the user asks, and the command lines that ask it again."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlperf_track.history.command import without_credentials
from mlperf_track.measure.session import Options
from mlperf_track.model.suite_choice import SuiteChoice


@dataclass(frozen=True)
class Request:
    script: str
    subject: Sequence[str]  # the words that name the two ends
    suite: SuiteChoice  # with no runner
    options: Options
    package: str | None = None  # None between lock files
    source_repo: str | None = None
    bisect: bool = True
    prereleases: bool = False

    @property
    def command(self) -> str:
        return self.command_for(self.subject, self.source_repo) + " --no-bisect" * (not self.bisect)

    def command_for(self, subject: Sequence[str], source_repo: str | None) -> str:
        threshold = self.options.threshold
        words = [
            *("mlperf-track", "blame", self.script, *subject),
            *self.suite.as_options(Path.cwd()),
            *["--pre"] * self.prereleases,
            *(["--threshold", f"{100 * threshold:g}%"] if threshold else []),
            *(["--source-repo", source_repo] if source_repo else []),
        ]
        return without_credentials(shlex.join(words))

    def repo_of(self, package: str) -> str | None:
        """`--source-repo` speaks of the package that was named, and not of its dependencies."""
        return self.source_repo if self.package in (None, package) else None
