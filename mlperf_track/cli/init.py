"""`mlperf-track init`."""

import os
from pathlib import Path

import click

from mlperf_track.model.errors import TrackError


@click.command("init")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--minimal", is_flag=True, help="Write one example benchmark in place of the ML suite.")
@click.option("--pytest", "tests", multiple=True, metavar="PATH", help="Write only a config, for these tests.")
@click.option("--github", is_flag=True, help="Also write workflows that compare pull requests and walk each night.")
@click.option("--issues", is_flag=True, help="The nightly walk also opens and closes an issue for each regression.")
@click.option(
    "--install-from",
    metavar="URL_OR_PATH",
    help="Where the workflows get mlperf-track, as pip takes it.  [default: where this copy came from]",
)
def command(
    folder: Path, minimal: bool, tests: tuple[str, ...], github: bool, issues: bool, install_from: str | None
) -> None:
    """Write the suite and an asv.conf.json.

    In a library's repository, the config tracks that library. Nothing that exists is changed.

    \b
    Example:
      mlperf-track init --pytest benchmarks/ --github
    """
    from mlperf_track.adopt.advice import next_steps
    from mlperf_track.adopt.github import write_workflows
    from mlperf_track.adopt.scaffold import Changes, pytest_paths, scaffold

    if (issues or install_from is not None) and not github:
        raise TrackError(f"{'--issues' if issues else '--install-from'} is for the workflows: add --github")
    if minimal and tests:
        raise TrackError("--minimal and --pytest each say what to measure: give only one")
    changes = Changes()
    try:
        config = scaffold(folder.resolve(), changes, minimal=minimal, tests=pytest_paths(tests, folder.resolve()))
        if github:
            write_workflows(config, install_from, changes, issues=issues)
    finally:
        for verb, paths in (("Wrote", changes.written), ("Kept", changes.kept)):
            for path in paths:
                click.echo(f"{verb} {os.path.relpath(path)}{'/' if path.is_dir() else ''}")
    click.echo("\n".join(["", *next_steps(config, pytest_paths(tests, config.folder))]))
