"""`mlperf-track bisect`."""

from typing import TYPE_CHECKING

import click

from mlperf_track.cli import gate
from mlperf_track.cli import options as shared
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.comparisons import Verdict

if TYPE_CHECKING:
    from mlperf_track.measure.session import Options
    from mlperf_track.project import Project


@click.command("bisect")
@click.argument("commit_range", metavar="GOOD..BAD")
@shared.measured_project_options
@shared.selection_options
@shared.measuring_options
@shared.threshold_option
@shared.measure_all_option
@shared.retry_option
@shared.scheduler_option
@click.option("--first-parent", is_flag=True, help="Name a merge itself, and don't descend into its branch.")
@shared.format_option
@gate.gate_options
def command(
    project: "Project",
    commit_range: str,
    selection: Selection,
    options: "Options",
    first_parent: bool,
    output_format: str,
    fail_on: set[Verdict],
) -> None:
    """Find the commits that changed the speed, in either direction.

    It first checks that the ends differ, and confirms each commit against its parent.
    After an interruption, the same command goes on where it stopped.

    \b
    Example:
      mlperf-track bisect v1.0..main -b decod
    """
    from mlperf_track.report.bisection import render_bisection
    from mlperf_track.search.bisect import bisect

    found = bisect(project, commit_range, selection, options, descend=not first_parent)
    click.echo(render_bisection(found, output_format, project.config.show_commit_url))
    slower = any(culprit.evidence.verdict is Verdict.SLOWER for culprit in found.culprits)
    gate.exit_on(fail_on, slower=slower, failed=bool(found.failures), inconclusive=bool(found.unresolved))
