"""The options that choose a runner, and say what its environment needs."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import parse_duration
from mlperf_track.model.suite_choice import SuiteChoice, paired_metrics

Command = Callable[..., Any]


def runner_options(command: Command) -> Command:
    """Add the runner to the argument `suite`."""

    @click.option("--pytest", multiple=True, metavar="PATH", help="Measure the pytest benchmarks here. Repeatable.")
    @click.option("--pytest-args", default="", metavar="TEXT", help="More arguments for pytest.")
    @click.option("--script", metavar="FILE", help="Measure each statement of this Python script.")
    @click.option("--command", "command_line", metavar="CMD", help="Measure this shell command, in each checkout.")
    @click.option("--metric", multiple=True, metavar="REGEX", help="A number that the command prints. Repeatable.")
    @click.option("--unit", multiple=True, metavar="UNIT", help="The unit of each --metric, such as tokens/s.")
    @click.option("--higher-is-better", multiple=True, metavar="REGEX", help="Cases whose value is better when higher.")
    @environment_options
    @functools.wraps(command)
    def with_runner(suite: SuiteChoice, **options: Any) -> Any:
        chosen = replace(
            suite,
            pytest=options.pop("pytest"),
            pytest_args=options.pop("pytest_args"),
            script=options.pop("script"),
            command=options.pop("command_line"),
            metrics=paired_metrics(options.pop("metric"), options.pop("unit")),
            higher_is_better=options.pop("higher_is_better"),
        )
        return command(suite=chosen, **options)

    return with_runner


def environment_options(command: Command) -> Command:
    """Turn the options that every runner takes into the argument `suite`."""

    @click.option("--memory", is_flag=True, help="Also measure peak memory, for pytest, script and command cases.")
    @click.option("--with", "packages", multiple=True, metavar="REQUIREMENT", help="Also install this, or '.[extra]'.")
    @click.option("--with-requirements", multiple=True, metavar="FILE", help="Also install what this file lists.")
    @click.option("--python", metavar="VERSION", help="The Python to measure with, such as 3.12.")
    @click.option("--env", multiple=True, metavar="NAME=VALUE", help="Set a variable for the cases. Repeatable.")
    @click.option("--timeout", metavar="DURATION", help="Fail a case that takes longer, such as 10m.")
    @functools.wraps(command)
    def with_environment(**options: Any) -> Any:
        timeout = options.pop("timeout")
        suite = SuiteChoice(
            memory=options.pop("memory"),
            with_packages=options.pop("packages"),
            with_requirements=options.pop("with_requirements"),
            python=options.pop("python"),
            env=dict(map(_variable, options.pop("env"))),
            timeout=None if timeout is None else parse_duration(timeout, "--timeout"),
        )
        return command(suite=suite, **options)

    return with_environment


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise TrackError(f"--env needs NAME=VALUE, not {text!r}")
    return name, value
