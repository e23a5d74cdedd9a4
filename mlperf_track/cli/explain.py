"""`mlperf-track explain`."""

from typing import TYPE_CHECKING

import click

from mlperf_track.cli import options as shared
from mlperf_track.model.benchmarks import Selection

if TYPE_CHECKING:
    from mlperf_track.measure.session import Options
    from mlperf_track.project import Project


@click.command("explain")
@click.argument("commit")
@shared.measured_project_options
@shared.selection_options
@shared.measuring_options
@shared.threshold_option
@shared.retry_option
@click.option("--source-repo", metavar="PATH_OR_URL", help="The repository behind a release, to bisect on.")
@click.option("--no-bisect", is_flag=True, help="Don't bisect the repository behind a release.")
@shared.format_option
def command(
    project: "Project",
    commit: str,
    selection: Selection,
    options: "Options",
    source_repo: str | None,
    no_bisect: bool,
    output_format: str,
) -> None:
    """Say why a commit or release changed the speed: functions, packages and output.

    It is compared with its parent, or the previous release. Without --bench, the cases that changed are explained.

    \b
    Example:
      mlperf-track explain 5.0.0 --releases transformers -b decod
    """
    from mlperf_track.explain.commands import explain_commit
    from mlperf_track.model.errors import TrackError
    from mlperf_track.report.explanations import render_explanations

    if source_repo is not None:
        if no_bisect:
            raise TrackError("--source-repo names a repository to bisect, so it can't go with --no-bisect")
        try:
            project.of_repo(source_repo)  # a slip shows now, not after the profiling
        except TrackError:
            raise TrackError(f"--source-repo {source_repo!r} is neither a folder nor a URL") from None
    found = explain_commit(project, commit, selection, options, bisect=not no_bisect, source_repo=source_repo)
    click.echo(render_explanations(found.base.name, found.head.name, found.explanations, output_format))
