"""`mlperf-track detect`."""

from typing import TYPE_CHECKING

import click

from mlperf_track.cli import options as shared
from mlperf_track.cli.messages import show_warnings
from mlperf_track.model.benchmarks import Selection

if TYPE_CHECKING:
    from mlperf_track.project import Project


@click.command("detect")
@click.argument("commit_range", metavar="[RANGE]", required=False)
@shared.project_options
@shared.selection_options
@shared.threshold_option
@shared.format_option
@shared.refuted_option
@shared.fail_option
def command(
    project: "Project",
    commit_range: str | None,
    selection: Selection,
    threshold: float | None,
    output_format: str,
    include_refuted: bool,
    fail_on_regression: bool,
) -> None:
    """List the changes in stored results, by commit, the most important first.

    Measures nothing. A change stays a candidate until `walk` or `bisect` confirms it.

    \b
    Example:
      mlperf-track detect v2.0..main -b decod --fail-on-regression
    """
    from mlperf_track.analysis.changes import analyse
    from mlperf_track.report.changes import render_changes
    from mlperf_track.report.changes_notes import too_short_warnings

    analysis = analyse(project, commit_range, selection, threshold)
    show_warnings([*analysis.warnings, *too_short_warnings(analysis)])
    commit_url = project.config.show_commit_url
    click.echo(render_changes(analysis, output_format, include_refuted=include_refuted, commit_url=commit_url))
    if fail_on_regression and any(change.is_open_regression for change in analysis.changes):
        shared.exit_for_regression()
