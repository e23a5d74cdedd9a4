"""`mlperf-track import`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlperf_track.cli.messages import show_warnings
from mlperf_track.cli.options import project_options

if TYPE_CHECKING:
    from mlperf_track.project import Project


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--commit", "ref", metavar="REF", help="The commit that the files were measured at. Not for a data.js.")
@click.option("--format", "output_format", type=click.Choice(["table", "json"]), default="table", show_default=True)
@project_options
def command(project: "Project", files: tuple[Path, ...], ref: str | None, output_format: str) -> None:
    """Import pytest-benchmark, Google Benchmark or data.js results.

    A folder stands for all such files in it. Importing a file again changes nothing.

    \b
    Example:
      mlperf-track import dev/bench/data.js .benchmarks/
    """
    from mlperf_track.report.text import counted, json_text
    from mlperf_track.store.importers.importing import import_files

    report = import_files(project.store.folder, files, project.repository.resolve(ref) if ref else None)
    show_warnings(report.warnings)
    if output_format == "json":
        click.echo(json_text(vars(report)))
        return
    click.echo(f"Read {counted(report.values_read, 'value')} of {counted(report.runs, 'run')}.")
    click.echo(f"  {report.added:,} added to {project.store.folder}")
    if report.already_stored:
        click.echo(f"  {report.already_stored:,} already stored")
    for reason, count in report.left_out.items():
        click.echo(f"  {count:,} left out: {reason}")
