"""`asv publish` writes our site. asv finds the class by itself once this module is imported."""

import inspect
from pathlib import Path
from typing import Any

import asv
from asv.console import log
from asv.publishing import OutputPublisher
from asv.util import UserError

from mlperf_track.model.errors import TrackError


class SitePublisher(OutputPublisher):  # type: ignore[misc]
    """It runs after asv's own publishers, whose front page and regressions it replaces."""

    name = "mlperf-track"
    button_label = "Changes"
    description = "What changed, by how much, and why"

    @classmethod
    def publish(cls, conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: dict[str, int]) -> None:
        # Every asv command loads this module, and only `publish` needs these.
        from mlperf_track.analysis.changes import analyse
        from mlperf_track.asv_plugin.regressions import write_regressions
        from mlperf_track.project import open_project
        from mlperf_track.report.site.publish import publish_site

        folder = Path(conf.html_dir).absolute()
        try:
            config = getattr(_asv_local("args"), "config", None)
            project = open_project(Path(config) if config else None)
            analysis = analyse(project, _asv_local("range_spec"))
            publish_site(project, analysis, folder)
        except TrackError as error:
            raise UserError(str(error)) from None
        for warning in analysis.warnings:
            log.warning(warning)
        write_regressions(analysis, folder, project.name, benchmarks, graphs, revisions)
        _remove_asv_pages(folder)


def _asv_local(name: str) -> Any:
    """A variable of the asv command that called us. It hands publishers neither its range nor its config's path."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__package__") in ("asv.commands", "asv.plugins") and name in frame.f_locals:
            return frame.f_locals[name]
        frame = frame.f_back
    return None


def _remove_asv_pages(folder: Path) -> None:
    """asv has just copied them into an empty folder. Nothing leads to them now, and some load from a CDN."""
    for page in (Path(asv.__file__).parent / "www").iterdir():
        if page.is_file() and page.name != "index.html":
            (folder / page.name).unlink(missing_ok=True)
