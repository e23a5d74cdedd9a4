"""`mlperf-track clean`."""

from pathlib import Path

import click

from mlperf_track.cli import options as shared


@click.command("clean")
@shared.config_option
@shared.plain_format_option
def command(config: Path | None, output_format: str) -> None:
    """Remove environments, builds and caches. Results and dependency resolutions stay.

    \b
    Example:
      mlperf-track clean
    """
    from mlperf_track.measure.cleaning import clean
    from mlperf_track.model.units import BYTES, format_value
    from mlperf_track.project import open_project
    from mlperf_track.report.text import json_text

    removed = clean(open_project(config))
    if output_format == "json":
        click.echo(json_text({"freed": removed.freed, "linked": removed.linked}))
    elif not (removed.freed or removed.linked):
        click.echo("Nothing to remove: freed 0 B.")
    else:
        click.echo(f"Freed {format_value(removed.freed, BYTES)} of environments, builds and caches.")
        if removed.linked:
            click.echo(
                f"{format_value(removed.linked, BYTES)} more were links into uv's cache: `uv cache clean` frees it."
            )
