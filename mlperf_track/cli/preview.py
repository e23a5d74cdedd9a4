"""`mlperf-track preview`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlperf_track.cli.options import project_options

if TYPE_CHECKING:
    from mlperf_track.project import Project


@click.command("preview")
@click.option(
    "-o", "--html-dir", "folder", type=click.Path(path_type=Path), help="The site.  [default: the config's html_dir]"
)
@click.option(
    "-p", "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks a free one."
)
@click.option("--browser", is_flag=True, help="Open the site in a browser.")
@project_options
def command(project: "Project", folder: Path | None, port: int, browser: bool) -> None:
    """Serve the published site to this machine only, until Ctrl-C.

    \b
    Example:
      mlperf-track preview --browser
    """
    from contextlib import suppress

    from mlperf_track.report.site.server import site_server

    with site_server(folder or project.config.html_dir, port) as server, suppress(KeyboardInterrupt):
        click.echo(server.url)
        if browser:
            click.launch(server.url)
        server.serve_forever()
