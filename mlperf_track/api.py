"""The public functions. Arguments mean what the options of the same name mean on the command line.

They import their parts when called, since every import of the package, `--help` included, passes through here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.bisections import Bisection
from mlperf_track.model.changes import Change, Status
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.settings import parse_duration, parse_threshold
from mlperf_track.model.suite_choice import SuiteChoice, paired_metrics

if TYPE_CHECKING:
    from mlperf_track.project import Project

Text = str | PathLike[str]
ConfigPath = Text | None


class SuiteKeywords(TypedDict, total=False):
    pytest: Text | Sequence[Text]
    pytest_args: str
    script: Text
    command: str
    metric: str | Sequence[str]
    unit: str | Sequence[str]
    higher_is_better: str | Sequence[str]
    memory: bool
    with_: str | Sequence[str]
    with_requirements: Text | Sequence[Text]
    python: str
    env: Mapping[str, str]
    timeout: float | str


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
    measure_all: bool = False,
    **suite: Unpack[SuiteKeywords],
) -> list[Comparison]:
    """Measure two commits in pairs. Without `head`, the uncommitted tree."""
    from mlperf_track.measure.session import Options
    from mlperf_track.report.reasons import reason_of
    from mlperf_track.search import compare as search

    options = Options(size, _share(threshold), measure_all=measure_all)
    project = _project(config, repo, releases, **suite)
    *_, results = search.compare(project, base, head, _selection(bench, device), options)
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
    measure_all: bool = False,
    **suite: Unpack[SuiteKeywords],
) -> Bisection:
    """Find and confirm the commits in GOOD..BAD that changed the speed."""
    from mlperf_track.measure.session import Options
    from mlperf_track.report.reasons import reason_of
    from mlperf_track.search import bisect as search

    options = Options(size, _share(threshold), measure_all=measure_all)
    project = _project(config, repo, releases, **suite)
    found = search.bisect(project, commit_range, _selection(bench, device), options)
    worded = (
        replace(each, evidence=replace(each.evidence, reason=reason_of(each.evidence))) for each in found.culprits
    )
    return replace(found, culprits=tuple(worded))


def _project(config: ConfigPath, repo: str | None, releases: str | None, **suite: Unpack[SuiteKeywords]) -> "Project":
    from mlperf_track.project import open_project

    return open_project(None if config is None else Path(config), repo, releases, _suite_choice(**suite))


def _selection(bench: str | Sequence[str], device: str | None) -> Selection:
    return Selection(_texts(bench), device)


def _suite_choice(**given: Unpack[SuiteKeywords]) -> SuiteChoice:
    if unknown := given.keys() - SuiteKeywords.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    script, timeout = given.get("script"), given.get("timeout")
    return SuiteChoice(
        pytest=_texts(given.get("pytest")),
        pytest_args=given.get("pytest_args") or "",
        script=fspath(script) if script else None,
        command=given.get("command"),
        metrics=paired_metrics(_texts(given.get("metric")), _texts(given.get("unit"))),
        memory=bool(given.get("memory")),
        higher_is_better=_texts(given.get("higher_is_better")),
        with_packages=_texts(given.get("with_")),
        with_requirements=_texts(given.get("with_requirements")),
        python=given.get("python"),
        env=given.get("env") or {},
        timeout=parse_duration(timeout, "timeout") if isinstance(timeout, str) else timeout,
    )


def _texts(one_or_more: Text | Sequence[Text] | None) -> tuple[str, ...]:
    items = [one_or_more] if isinstance(one_or_more, str | PathLike) else one_or_more or ()
    return tuple(fspath(item) for item in items)


def _share(threshold: float | str | None) -> float | None:
    return None if threshold is None else parse_threshold(threshold)
