"""`mlperf-track show`."""

from typing import TYPE_CHECKING

import click

from mlperf_track.cli import options as shared
from mlperf_track.cli.messages import show_warnings
from mlperf_track.model.benchmarks import Selection

if TYPE_CHECKING:
    from mlperf_track.project import Project


@click.command("show")
@click.argument("commit")
@shared.project_options
@shared.selection_options
@shared.threshold_option
@shared.plain_format_option
def command(project: "Project", commit: str, selection: Selection, threshold: float | None, output_format: str) -> None:
    """Show what is stored for a commit: values, comparisons, and failures with their tracebacks.

    \b
    Example:
      mlperf-track show v1.2.0 -b decod
    """
    from mlperf_track.analysis.stored_commit import stored_for
    from mlperf_track.report.stored_commit import render_stored

    stored = stored_for(project, commit, selection, threshold)
    show_warnings(stored.warnings)
    click.echo(render_stored(stored, output_format))
