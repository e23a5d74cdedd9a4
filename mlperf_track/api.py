"""The public functions. Arguments mean what the options of the same name mean on the command line.

They import their parts when called, since every import of the package, `--help` included, passes through here.
"""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.findings import Bisection, Change, Comparison, Status
from mlperf_track.model.settings import parse_threshold

if TYPE_CHECKING:
    from mlperf_track.project import Project

ConfigPath = str | PathLike[str] | None


def detect(
    commit_range: str | None = None,
    *,
    config: ConfigPath = None,
    repo: str | None = None,
    releases: str | None = None,
    bench: str | Sequence[str] = (),
    device: str | None = None,
    threshold: float | str | None = None,
) -> list[Change]:
    """The changes in stored results, without the refuted ones. Measures nothing."""
    from mlperf_track.analysis.changes import analyse

    analysis = analyse(_project(config, repo, releases), commit_range, _selection(bench, device), _share(threshold))
    return [change for change in analysis.changes if change.status is not Status.REFUTED]


def compare(
    base: str,
    head: str | None = None,
    *,
    config: ConfigPath = None,
    repo: str | None = None,
    releases: str | None = None,
    bench: str | Sequence[str] = (),
    device: str | None = None,
    size: str | None = None,
    threshold: float | str | None = None,
) -> list[Comparison]:
    """Measure two commits in pairs. Without `head`, the uncommitted tree."""
    from mlperf_track.measure.session import Options
    from mlperf_track.report.reasons import reason_of
    from mlperf_track.search import compare as search

    options = Options(size, _share(threshold))
    *_, results = search.compare(_project(config, repo, releases), base, head, _selection(bench, device), options)
    return [replace(result, reason=reason_of(result)) for result in results]


def bisect(
    commit_range: str,
    *,
    config: ConfigPath = None,
    repo: str | None = None,
    releases: str | None = None,
    bench: str | Sequence[str] = (),
    device: str | None = None,
    size: str | None = None,
    threshold: float | str | None = None,
) -> Bisection:
    """Find and confirm the commits in GOOD..BAD that changed the speed."""
    from mlperf_track.measure.session import Options
    from mlperf_track.report.reasons import reason_of
    from mlperf_track.search import bisect as search

    options = Options(size, _share(threshold))
    found = search.bisect(_project(config, repo, releases), commit_range, _selection(bench, device), options)
    worded = (
        replace(each, evidence=replace(each.evidence, reason=reason_of(each.evidence))) for each in found.culprits
    )
    return replace(found, culprits=tuple(worded))


def _project(config: ConfigPath, repo: str | None, releases: str | None) -> "Project":
    from mlperf_track.project import open_project

    return open_project(None if config is None else Path(config), repo=repo, releases=releases)


def _selection(bench: str | Sequence[str], device: str | None) -> Selection:
    return Selection((bench,) if isinstance(bench, str) else tuple(bench), device)


def _share(threshold: float | str | None) -> float | None:
    return None if threshold is None else parse_threshold(threshold)
