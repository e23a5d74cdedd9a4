"""`mlperf-track doctor`."""

from pathlib import Path

import click

from mlperf_track.cli import options as shared

EXIT_FAILED_CHECK = 1


@click.command("doctor")
@shared.config_option
@click.option("--self-check", is_flag=True, help="Measure known work on each device instead, and exit 1 on a failure.")
@shared.format_option
def command(config: Path | None, self_check: bool, output_format: str) -> None:
    """Report devices, frameworks, Kaldi and sources of noise, with remedies.

    It installs and changes nothing. The self-check uses this Python, needs no network, and ends within 8 minutes.

    \b
    Example:
      mlperf-track doctor
      mlperf-track doctor --self-check
    """
    from mlperf_track.adopt.checks import render_checks
    from mlperf_track.adopt.doctor import examine

    if self_check:
        _self_check(output_format)
    else:
        click.echo(render_checks(examine(config), output_format))


def _self_check(output_format: str) -> None:
    from mlperf_track.adopt.checks import render_outcomes
    from mlperf_track.adopt.self_check import self_check

    outcomes = []
    for outcome in self_check():
        click.echo(outcome.line, err=output_format != "table")
        outcomes.append(outcome)
    click.echo(render_outcomes(outcomes, output_format))
    if any(outcome.status == "fail" for outcome in outcomes):
        click.get_current_context().exit(EXIT_FAILED_CHECK)
