"""`mlperf-track run`."""

from typing import TYPE_CHECKING

import click

from mlperf_track.cli import options as shared
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.errors import TrackError

if TYPE_CHECKING:
    from mlperf_track.measure.session import Options
    from mlperf_track.project import Project


@click.command("run")
@click.argument("commit_range", metavar="[RANGE]", required=False)
@shared.measured_project_options
@shared.selection_options
@shared.measuring_options
@shared.retry_option
@click.option("--once", is_flag=True, help="Try each case once, and store nothing.")
@click.option("--again", is_flag=True, help="Measure again, and replace the stored values. The old rows are kept.")
@shared.scheduler_option
@shared.format_option
def command(
    project: "Project",
    commit_range: str | None,
    selection: Selection,
    options: "Options",
    once: bool,
    again: bool,
    output_format: str,
) -> None:
    """Measure every commit in RANGE, and store the results.

    A branch name means its whole first-parent history. Without a range, it measures the tip of the
    branch, or every release that --releases names. Only what is missing is measured.

    \b
    Example:
      mlperf-track run v1.0..main -b decod
    """
    from mlperf_track.report.runs import render_run
    from mlperf_track.search.coverage import run, run_once

    if once and again:
        raise TrackError("--once stores nothing, and --again replaces what is stored: pass only one")
    if once:
        results, new = run_once(project, commit_range, selection, options), 0
    else:
        results, new = run(project, commit_range, selection, options, again=again)
    click.echo(render_run(results, new, output_format, once=once))
