"""A project's configuration: asv's keys, and ours under "mlperf_track"."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlperf_track.model.comparisons import DEFAULT_THRESHOLD
from mlperf_track.model.errors import TrackError

DEFAULT_SAMPLES = 20  # commits that one walk adds, before it bisects


@dataclass(frozen=True)
class Metric:
    """A number that a command prints."""

    pattern: str  # its first group, in the last match
    unit: str


@dataclass(frozen=True)
class Settings:
    threshold: float = DEFAULT_THRESHOLD
    thresholds: Mapping[str, str | float] = field(default_factory=dict)  # as written; `Thresholds` reads them
    higher_is_better: Mapping[str, bool] = field(default_factory=dict)  # by regex on the case's label
    renames: Mapping[str, str] = field(default_factory=dict)  # old name or label → new, to join their series
    pins: str | None = None  # a requirements file, relative to the config, that pins the stack
    source_repos: Mapping[str, str] = field(default_factory=dict)  # package → the repository of its releases
    source_links: Mapping[str, str] = field(default_factory=dict)  # package → the URL of a release's file
    share_process: bool = False  # every benchmark may share a worker, as if it had `shares_process`
    # The runner: at most one of `pytest`, `script` and `command`, else asv classes. Paths start at the config's folder.
    pytest: tuple[str, ...] = ()
    pytest_args: str = ""
    script: str | None = None
    command: str | None = None
    working_dir: str = "."  # where the script or command starts
    metrics: tuple[Metric, ...] = ()
    memory: bool = False  # their peak memory too
    # What the measured environment needs besides the library
    with_packages: tuple[str, ...] = ()  # "with" in the config; `.[extra]` names the library's own extras
    with_requirements: tuple[str, ...] = ()
    python: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None  # seconds, for cases that set none themselves

    @property
    def runner(self) -> str:
        return next((name for name in ("pytest", "script", "command") if getattr(self, name)), "asv")

    def higher_is_better_for(self, label: str) -> bool | None:
        """By the first key that is the label or matches it."""
        entries = self.higher_is_better.items()
        return next((higher for key, higher in entries if key == label or re.search(key, label)), None)


@dataclass(frozen=True)
class IndexView:
    """Which of an index's files count. No config file sets it."""

    prereleases: bool = False
    also: frozenset[str] = frozenset()  # versions of the tracked package that count though yanked or prereleases
    needs_wheel: bool = False  # a release of it that would have to be compiled is left out
    as_of: int = 0  # Unix seconds: packages resolve as they did on that day. 0 for today
    as_of_each_release: bool = False


@dataclass(frozen=True)
class Config:
    path: Path | None  # None where there is no config file
    folder: Path  # relative paths in the file start here; the paths below are absolute
    project: str
    repo: str | None  # an absolute path or a URL
    branches: tuple[str, ...]  # empty: the repository's default branch
    benchmark_dir: Path
    results_dir: Path
    html_dir: Path
    env_dir: Path
    show_commit_url: str = ""
    settings: Settings = field(default_factory=Settings)
    asv: Mapping[str, Any] = field(default_factory=dict)  # the file as written
    triage_dir: Path | None = None  # where that isn't `folder`
    own_folder: Path | None = None  # without a config file: it holds all that we write, and ignores itself
    index_view: IndexView = IndexView()

    @property
    def can_measure(self) -> bool:
        return self.path is not None or self.settings.runner != "asv"


def parse_duration(value: str, option: str) -> float:
    part = r"(\d+(?:\.\d+)?) *([smh])(?:ec|in)? *"
    if not re.fullmatch(f"(?:{part})+", value):
        raise TrackError(f"{option} needs a time with its unit, such as 90s, 30m or 1h30m, not {value!r}")
    return sum(float(number) * {"s": 1, "m": 60, "h": 3600}[unit] for number, unit in re.findall(part, value))


def parse_threshold(value: str | float) -> float:
    text = str(value).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 < share < math.inf:
        raise TrackError(f"the threshold must be positive, such as 5% or 0.05, not {text!r}")
    if share >= 1 and not text.endswith("%"):
        raise TrackError(f"the threshold {text} is ambiguous: write {text}% or {share * 100:g}%")
    return share
