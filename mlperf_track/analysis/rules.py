"""Which changes a project wants to hear of: its threshold, and asv's two settings for single benchmarks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mlperf_track.model.errors import TrackError
from mlperf_track.model.findings import DEFAULT_THRESHOLD
from mlperf_track.model.settings import Config


@dataclass(frozen=True)
class Rules:
    threshold: float = DEFAULT_THRESHOLD
    thresholds: Mapping[re.Pattern[str], float] = field(default_factory=dict)
    first_commits: Mapping[re.Pattern[str], str | None] = field(default_factory=dict)  # None: report nothing

    @classmethod
    def of(cls, config: Config, threshold: float | None) -> "Rules":
        """A threshold from the command line holds for every benchmark."""
        thresholds = _by_pattern(config, "regressions_thresholds")
        first_commits = _by_pattern(config, "regressions_first_commits")
        for value in thresholds.values():
            if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-\d+)?", str(value)):
                raise TrackError(f"regressions_thresholds needs numbers such as 0.05, not {value!r}")
        for value in first_commits.values():
            if not isinstance(value, str | None):
                raise TrackError(f"regressions_first_commits needs a commit or null, not {value!r}")
        if threshold is not None:
            return cls(threshold, {}, first_commits)
        return cls(config.settings.threshold, {key: float(value) for key, value in thresholds.items()}, first_commits)

    def threshold_for(self, label: str) -> float:
        """As in asv, the largest of those that match."""
        return max(
            (value for pattern, value in self.thresholds.items() if pattern.match(label)), default=self.threshold
        )

    def first_commits_for(self, label: str) -> list[str | None]:
        return [ref for pattern, ref in self.first_commits.items() if pattern.match(label)]


def _by_pattern(config: Config, key: str) -> dict[re.Pattern[str], Any]:
    entries = config.asv.get(key) or {}
    try:
        return {re.compile(pattern): value for pattern, value in entries.items()}
    except re.error as error:
        raise TrackError(f"{error.pattern!r} in {key} is not a valid regular expression: {error}") from None
