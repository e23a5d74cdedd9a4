"""`mlperf-track doctor`."""

from pathlib import Path

import click

from mlperf_track.cli import options as shared


@click.command("doctor")
@shared.config_option
@shared.format_option
def command(config: Path | None, output_format: str) -> None:
    """Report devices, frameworks, Kaldi and sources of noise, with remedies.

    It installs and changes nothing.

    \b
    Example:
      mlperf-track doctor
    """
    from mlperf_track.adopt.checks import render_checks
    from mlperf_track.adopt.doctor import examine

    click.echo(render_checks(examine(config), output_format))
