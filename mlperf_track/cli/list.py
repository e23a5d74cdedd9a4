"""`mlperf-track list`."""

from typing import TYPE_CHECKING

import click

from mlperf_track.cli import options as shared
from mlperf_track.model.benchmarks import Selection

if TYPE_CHECKING:
    from mlperf_track.project import Project


@click.command("list")
@click.argument("commit", required=False)
@shared.measured_project_options
@shared.selection_options
@shared.size_option
@shared.plain_format_option
def command(project: "Project", commit: str | None, selection: Selection, size: str | None, output_format: str) -> None:
    """List the cases, without measuring.

    They are listed as at COMMIT, by default the tip, which is installed for that. -b takes each name as it is.

    \b
    Example:
      mlperf-track list --pytest benchmarks/
    """
    from mlperf_track.report.text import json_text, one_line
    from mlperf_track.search.listing import list_cases

    targets = list_cases(project, commit, selection, size)
    if output_format == "json":
        results = [{"benchmark": target.case.label, "unit": target.benchmark.unit} for target in targets]
        click.echo(json_text({"results": results}))
    else:
        click.echo("\n".join(one_line(target.case.label) for target in targets))
