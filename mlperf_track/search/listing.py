"""The cases of a project, with nothing measured or stored."""

from mlperf_track.measure.session import Options, open_sessions
from mlperf_track.measure.suite import Target, select
from mlperf_track.model.benchmarks import Selection
from mlperf_track.project import Project
from mlperf_track.search.coverage import commits_in


def list_cases(project: Project, ref: str | None, selection: Selection, size: str | None) -> list[Target]:
    """Of the first environment: the others differ in packages, and seldom in cases."""
    project.stores_results = False
    with open_sessions(project, Options(size)) as (session, *_):
        commit = project.repository.resolve(ref) if ref else commits_in(project.repository, None)[-1]
        targets = select(session.discovery.at_first_working([commit]), selection, session.local.suite.size)
    return sorted(targets, key=lambda target: target.benchmark.entry.get("line", 0))  # a script's statements in order
