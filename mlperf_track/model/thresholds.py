"""The smallest change that counts, for each case."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mlperf_track.model.comparisons import DEFAULT_THRESHOLD
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config, parse_threshold

_ASV_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e-\d+)?")


@dataclass(frozen=True)
class Thresholds:
    default: float = DEFAULT_THRESHOLD
    own: Mapping[re.Pattern[str], float] = field(default_factory=dict)  # the setting `thresholds`
    asv: Mapping[re.Pattern[str], float] = field(default_factory=dict)  # `regressions_thresholds`

    @classmethod
    def of(cls, config: Config, explicit: float | None = None) -> "Thresholds":
        """An explicit threshold, as from the command line, holds for every case."""
        own = by_pattern(config.settings.thresholds, "thresholds")
        asv = by_pattern(config.asv.get("regressions_thresholds") or {}, "regressions_thresholds")
        configured = cls(
            config.settings.threshold,
            {pattern: _own_value(pattern, value) for pattern, value in own.items()},
            {pattern: _asv_value(value) for pattern, value in asv.items()},
        )
        return configured if explicit is None else cls(explicit)

    def with_cases(self, by_label: Mapping[str, float]) -> "Thresholds":
        exact = {re.compile(rf"\A{re.escape(label)}\Z"): threshold for label, threshold in by_label.items()}
        return replace(self, own=exact | {pattern: each for pattern, each in self.own.items() if pattern not in exact})

    def for_case(self, label: str) -> float:
        """The first of our keys that is the label or matches it; else, as in asv, the largest of asv's that match."""
        for pattern, threshold in self.own.items():
            if pattern.pattern == label or pattern.search(label):
                return threshold
        return max((threshold for pattern, threshold in self.asv.items() if pattern.match(label)), default=self.default)


def by_pattern(entries: Mapping[str, Any], setting: str) -> dict[re.Pattern[str], Any]:
    compiled = {}
    for pattern, value in entries.items():
        try:
            compiled[re.compile(pattern)] = value
        except (re.error, OverflowError, RecursionError) as error:
            raise TrackError(f"{pattern!r} in {setting} is not a valid regular expression: {error}") from None
    return compiled


def _own_value(pattern: re.Pattern[str], value: str | float) -> float:
    try:
        return parse_threshold(value)
    except TrackError as error:
        raise TrackError(f"{pattern.pattern!r} in thresholds: {error}") from None


def _asv_value(value: object) -> float:
    if not _ASV_NUMBER.fullmatch(str(value)):
        raise TrackError(f"regressions_thresholds needs numbers such as 0.05, not {value!r}")
    return float(str(value))
