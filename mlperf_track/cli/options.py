"""Options that several commands share."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mlperf_track.cli.suite_options import runner_options
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.settings import parse_duration, parse_threshold
from mlperf_track.model.sizes import SIZE_VARIABLE, SIZES
from mlperf_track.model.suite_choice import SuiteChoice

Command = Callable[..., Any]
EXIT_REGRESSION = 1


class Percent(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """`5%` or `0.05`. A bare `5` could mean either 5% or 500%, so it is refused."""

    name = "percent"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        return parse_threshold(value)


class Duration(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        return parse_duration(value, "--budget")


def project_options(command: Command) -> Command:
    """Turn --config, --repo and --releases into the argument `project`."""

    @config_option
    @click.option("--repo", metavar="PATH_OR_URL", help="Track this repository's commits.")
    @click.option("--releases", metavar="REQUIREMENT", help="Track a package's releases, such as 'transformers>=4.56'.")
    @functools.wraps(command)
    def with_project(config: Path | None, repo: str | None, releases: str | None, **options: Any) -> Any:
        from mlperf_track.project import open_project

        suite = options.pop("suite", SuiteChoice())
        return command(project=open_project(config, repo=repo, releases=releases, suite=suite), **options)

    return with_project


def measured_project_options(command: Command) -> Command:
    """As `project_options`, with the options that choose a runner."""
    return runner_options(project_options(command))


def selection_options(command: Command) -> Command:
    """Turn --bench and --device into the argument `selection`."""

    @click.option("-b", "--bench", multiple=True, metavar="REGEX", help="Only benchmarks that match. Repeatable.")
    @click.option("--device", metavar="NAME", help="Only cases on this device, such as cpu, cuda or mps.")
    @functools.wraps(command)
    def with_selection(bench: tuple[str, ...], device: str | None, **options: Any) -> Any:
        return command(selection=Selection(bench, device), **options)

    return with_selection


def measuring_options(command: Command) -> Command:
    """Turn --size, --budget, and any of --threshold, --retry, --scheduler and --measure-all, into `options`."""

    @size_option
    @budget_option
    @functools.wraps(command)
    def with_options(
        size: str | None, budget: float | None, threshold: float | None = None, retry: bool = False, **rest: Any
    ) -> Any:
        from mlperf_track.measure.progress import Budget
        from mlperf_track.measure.session import Options

        limit = Budget(math.inf if budget is None else budget)
        scheduler, measure_all = rest.pop("scheduler", None), rest.pop("measure_all", False)
        return command(options=Options(size, threshold, retry, limit, scheduler, measure_all), **rest)

    return with_options


def exit_for_regression() -> None:
    click.get_current_context().exit(EXIT_REGRESSION)


config_option = click.option(
    "--config", type=click.Path(path_type=Path), help="The config file.  [default: asv.conf.json]"
)
budget_option = click.option("--budget", type=Duration(), help="Start no new measurement after this long, such as 30m.")
size_option = click.option(
    "--size", type=click.Choice(SIZES), help=f"Which cases.  [default: ${SIZE_VARIABLE} or quick]"
)
plain_format_option = click.option(
    "--format", "output_format", type=click.Choice(["table", "json"]), default="table", show_default=True
)
measure_all_option = click.option("--measure-all", is_flag=True, help="Skip no case as unreached by the change.")
retry_option = click.option("--retry", is_flag=True, help="Measure again what failed, was skipped or was inconclusive.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Measure on this Dask scheduler's workers.")
threshold_option = click.option("--threshold", type=Percent(), help="The smallest change to report.  [default: 5%]")
format_option = click.option(
    "--format", "output_format", type=click.Choice(["table", "markdown", "json"]), default="table", show_default=True
)
fail_option = click.option("--fail-on-regression", is_flag=True, help="Exit 1 if there is an open regression.")
refuted_option = click.option("--include-refuted", is_flag=True, help="Also list what paired measurement refuted.")
