"""Which changes a project wants to hear of: its thresholds, and asv's first commits for single benchmarks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.model.thresholds import Thresholds, by_pattern


@dataclass(frozen=True)
class Rules:
    thresholds: Thresholds = field(default_factory=Thresholds)
    first_commits: Mapping[re.Pattern[str], str | None] = field(default_factory=dict)  # None: report nothing

    @classmethod
    def of(cls, config: Config, threshold: float | None) -> "Rules":
        first_commits = by_pattern(config.asv.get("regressions_first_commits") or {}, "regressions_first_commits")
        for value in first_commits.values():
            if not isinstance(value, str | None):
                raise TrackError(f"regressions_first_commits needs a commit or null, not {value!r}")
        return cls(Thresholds.of(config, threshold), first_commits)

    def first_commits_for(self, label: str) -> list[str | None]:
        return [ref for pattern, ref in self.first_commits.items() if pattern.match(label)]
