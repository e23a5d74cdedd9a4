"""`mlperf-track run`."""

from typing import TYPE_CHECKING

import click

from mlperf_track.cli import options as shared
from mlperf_track.model.benchmarks import Selection

if TYPE_CHECKING:
    from mlperf_track.measure.session import Options
    from mlperf_track.project import Project


@click.command("run")
@click.argument("commit_range", metavar="[RANGE]", required=False)
@shared.measured_project_options
@shared.selection_options
@shared.measuring_options
@shared.retry_option
@shared.scheduler_option
@shared.format_option
def command(
    project: "Project", commit_range: str | None, selection: Selection, options: "Options", output_format: str
) -> None:
    """Measure every commit in RANGE, and store the results.

    A branch name means its whole first-parent history. Without a range, it measures the tip of the
    branch, or every release that --releases names. Only what is missing is measured.

    \b
    Example:
      mlperf-track run v1.0..main -b decod
    """
    from mlperf_track.report.runs import render_run
    from mlperf_track.search.coverage import run

    click.echo(render_run(*run(project, commit_range, selection, options), output_format))
