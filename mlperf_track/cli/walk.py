"""`mlperf-track walk`."""

from typing import TYPE_CHECKING

import click

from mlperf_track.cli import options as shared
from mlperf_track.cli.messages import show_warnings
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.settings import DEFAULT_SAMPLES

if TYPE_CHECKING:
    from mlperf_track.measure.session import Options
    from mlperf_track.project import Project


@click.command("walk")
@click.argument("commit_range", metavar="[RANGE]", required=False)
@shared.measured_project_options
@shared.selection_options
@shared.measuring_options
@click.option(
    "--samples",
    type=click.IntRange(min=0),
    default=DEFAULT_SAMPLES,
    show_default=True,
    help="How many more commits to measure before bisecting. The two ends always are.",
)
@shared.threshold_option
@shared.measure_all_option
@shared.retry_option
@shared.scheduler_option
@click.option("--no-explain", is_flag=True, help="Don't profile the confirmed changes.")
@shared.format_option
@shared.refuted_option
@shared.fail_option
def command(
    project: "Project",
    commit_range: str | None,
    selection: Selection,
    options: "Options",
    samples: int,
    no_explain: bool,
    output_format: str,
    include_refuted: bool,
    fail_on_regression: bool,
) -> None:
    """The main job: sample a history, bisect, confirm and publish.

    Without a range it walks the whole branch, from the newest end. Tags come first, and each later
    walk measures more commits, in the longest gaps.

    \b
    Example:
      mlperf-track walk v1.0..main --budget 30m
    """
    from mlperf_track.model.series import Unfinished
    from mlperf_track.report.walks import render_walk
    from mlperf_track.walk import walk

    result = walk(project, commit_range, selection, options, samples, explain=not no_explain)
    show_warnings(result.analysis.warnings)
    commit_url = project.config.show_commit_url
    click.echo(render_walk(result, output_format, include_refuted=include_refuted, commit_url=commit_url))
    if result.analysis.unfinished is Unfinished.INTERRUPTED:
        raise KeyboardInterrupt
    if fail_on_regression and any(change.is_open_regression for change in result.analysis.changes):
        shared.exit_for_regression()
