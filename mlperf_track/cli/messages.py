"""Progress and warnings, on stderr."""

import logging
from collections.abc import Iterable

import click

from mlperf_track.report.text import one_line

PACKAGE_LOG = logging.getLogger("mlperf_track")


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.INFO:
            message = one_line(message)
        prefix = click.style("warning: ", fg="yellow") if record.levelno >= logging.WARNING else ""
        click.echo(prefix + message, err=True)


_HANDLER = _Stderr()


def show_messages() -> None:
    PACKAGE_LOG.addHandler(_HANDLER)
    PACKAGE_LOG.propagate = False  # asv gives the root logger a handler of its own
    if PACKAGE_LOG.level == logging.NOTSET:
        PACKAGE_LOG.setLevel(logging.INFO)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        PACKAGE_LOG.warning("%s", warning)


def _be_verbose(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        PACKAGE_LOG.setLevel(logging.DEBUG)


verbose_option = click.option(
    "-v", "--verbose", is_flag=True, expose_value=False, callback=_be_verbose, help="Also show logs and tracebacks."
)
