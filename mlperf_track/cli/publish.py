"""`mlperf-track publish`"""

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlperf_track.cli.options import project_options, selection_options, threshold_option
from mlperf_track.model.benchmarks import Selection

if TYPE_CHECKING:
    from mlperf_track.project import Project


@click.command("publish")
@click.argument("commit_range", metavar="[RANGE]", required=False)
@click.option(
    "-o",
    "--html-dir",
    "folder",
    type=click.Path(path_type=Path),
    help="Where to write.  [default: the config's html_dir]",
)
@selection_options
@threshold_option
@project_options
def command(
    project: "Project", commit_range: str | None, folder: Path | None, selection: Selection, threshold: float | None
) -> None:
    """Write the static site, and print the path of its front page.

    The old site stays until the new one is whole. Other files in the folder are left alone.

    \b
    Example:
      mlperf-track publish -o public
    """
    from mlperf_track.analysis.changes import analyse
    from mlperf_track.report.site.publish import publish_site

    # A long history makes millions of objects that all live to the end. Searching them for cycles is wasted.
    gc.disable()
    try:
        analysis = analyse(project, commit_range, selection, threshold)
        click.echo(publish_site(project, analysis, folder or project.config.html_dir))
    finally:
        gc.freeze()
        gc.enable()
