"""`mlperf-track blame`."""

import math
from pathlib import Path

import click

from mlperf_track.cli import options as shared
from mlperf_track.cli.suite_options import environment_options
from mlperf_track.model.addresses import is_url
from mlperf_track.model.errors import TrackError
from mlperf_track.model.suite_choice import SuiteChoice


@click.command("blame")
@click.argument("script")
@click.argument("package", required=False)
@click.argument("versions", metavar="[GOOD..BAD]", required=False)
@click.option("--good", metavar="LOCKFILE", help="The packages with which it was fast, if you don't know which one.")
@click.option("--bad", metavar="LOCKFILE", help="The packages with which it is slow.")
@click.option("--source-repo", metavar="PATH_OR_URL", help="The package's repository.  [default: from its metadata]")
@click.option("--no-bisect", is_flag=True, help="End at the release, and build no commit.")
@click.option("--pre", is_flag=True, help="Take in prereleases and nightlies.")
@environment_options
@shared.budget_option
@shared.threshold_option
@shared.retry_option
@shared.format_option
def command(
    script: str,
    package: str | None,
    versions: str | None,
    good: str | None,
    bad: str | None,
    source_repo: str | None,
    no_bisect: bool,
    pre: bool,
    suite: SuiteChoice,
    budget: float | None,
    threshold: float | None,
    retry: bool,
    output_format: str,
) -> None:
    """From a script that got slow to the line, the release, the commit and the function.

    It needs no config, and installs what the script imports. Without BAD, the range ends at the newest release.
    After an interruption, the same command goes on where it stopped.

    \b
    Example:
      mlperf-track blame repro.py xarray 2025.6.1..2025.10.1
      mlperf-track blame repro.py --good old.lock --bad new.lock
    """
    from mlperf_track.blame.locks import blame_locks
    from mlperf_track.blame.releases import blame_releases
    from mlperf_track.blame.request import Request
    from mlperf_track.measure.progress import Budget
    from mlperf_track.measure.session import Options
    from mlperf_track.report.blame import render_blame

    if source_repo is not None:
        _check_repository(source_repo)
    limit = Budget(math.inf if budget is None else budget)
    options = Options(threshold=threshold, retry=retry, budget=limit, measure_all=True)

    def request(*subject: str) -> Request:
        return Request(script, subject, suite, options, None, source_repo, not no_bisect, pre)

    if package and versions and not (good or bad):
        found = blame_releases(request(package, versions))
    elif good and bad and not package:
        found = blame_locks(request("--good", good, "--bad", bad), good, bad)
    else:
        raise TrackError("after the script, give either PACKAGE GOOD..BAD or both --good LOCKFILE and --bad LOCKFILE")
    click.echo(render_blame(found, output_format))


def _check_repository(location: str) -> None:
    """Now, and not minutes later when it is needed."""
    from mlperf_track.history.command import GitError, run_git

    folder = Path(location).expanduser()
    if location and folder.is_dir():
        try:
            run_git(folder, "rev-parse", "--git-dir")
        except GitError:
            raise TrackError(f"--source-repo {location!r} is not the root of a git repository") from None
    elif not is_url(location):
        raise TrackError(f"--source-repo {location!r} is neither a folder nor a URL")
