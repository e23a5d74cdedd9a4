"""`mlperf-track issues`."""

from typing import TYPE_CHECKING

import click

from mlperf_track.cli import options as shared
from mlperf_track.cli.messages import show_warnings
from mlperf_track.model.benchmarks import Selection

if TYPE_CHECKING:
    from mlperf_track.project import Project


@click.command("issues")
@shared.project_options
@shared.selection_options
@shared.threshold_option
def command(project: "Project", selection: Selection, threshold: float | None) -> None:
    """Print an issue for each commit with a confirmed regression, as JSON.

    It posts nothing. The workflow from `init --github --issues` opens and closes them on GitHub.

    \b
    Example:
      mlperf-track issues > issues.json
    """
    from mlperf_track.analysis.changes import analyse
    from mlperf_track.report.issues import issues_json
    from mlperf_track.report.text import json_text

    analysis = analyse(project, None, selection, threshold)
    show_warnings(analysis.warnings)
    click.echo(json_text(issues_json(analysis, project.config.show_commit_url)))
