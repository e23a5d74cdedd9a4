"""`mlperf-track triage`."""

import os
from typing import TYPE_CHECKING

import click

from mlperf_track.cli.options import project_options, selection_options, threshold_option
from mlperf_track.model.benchmarks import Selection
from mlperf_track.report.text import counted, one_line

if TYPE_CHECKING:
    from mlperf_track.project import Project
    from mlperf_track.store.triage import Entry

message_option = click.option("-m", "--message", default="", metavar="TEXT", help="Why, for later readers.")


@click.group("triage")
def command() -> None:
    """Accept or annotate a change, mute a benchmark, or exclude a run.

    Decisions go in triage.toml beside the config. Commit that file.

    \b
    Example:
      mlperf-track triage accept 1a2b3c4d -m 'The price of a correctness fix'
    """


@command.command()
@click.argument("commit")
@message_option
@threshold_option
@selection_options
@project_options
def accept(project: "Project", commit: str, message: str, selection: Selection, threshold: float | None) -> None:
    """Accept the changes at COMMIT, so that they are no longer open regressions.

    \b
    Example:
      mlperf-track triage accept 1a2b3c4d -b decode -m 'The price of a correctness fix'
    """
    from mlperf_track.analysis.deciding import remark_on

    _record(project, "accept", remark_on(project, commit, selection, threshold, message))


@command.command()
@click.argument("commit")
@click.option("-m", "--message", required=True, metavar="TEXT", help="The note.")
@threshold_option
@selection_options
@project_options
def note(project: "Project", commit: str, message: str, selection: Selection, threshold: float | None) -> None:
    """Put a note on the changes at COMMIT. They stay open.

    \b
    Example:
      mlperf-track triage note 1a2b3c4d -m 'A fix is under review'
    """
    from mlperf_track.analysis.deciding import remark_on

    _record(project, "note", remark_on(project, commit, selection, threshold, message))


@command.command()
@click.argument("pattern", metavar="REGEX")
@message_option
@project_options
def mute(project: "Project", pattern: str, message: str) -> None:
    """Report no changes for the benchmarks that match REGEX, or that have this very name.

    \b
    Example:
      mlperf-track triage mute time_disk_read -m 'It times the disk of the runner'
    """
    from mlperf_track.analysis.deciding import mute_of

    _record(project, "mute", mute_of(project, pattern, message))


@command.command()
@click.argument("commit")
@click.option("--machine", metavar="NAME", help="Only this machine's run.  [default: all]")
@message_option
@project_options
def exclude(project: "Project", commit: str, machine: str | None, message: str) -> None:
    """Leave the results of COMMIT out of all reports. Its files stay.

    \b
    Example:
      mlperf-track triage exclude 1a2b3c4d -m 'A backup ran at the same time'
    """
    from mlperf_track.analysis.deciding import exclusion_of

    _record(project, "exclude", exclusion_of(project, commit, machine, message))


@command.command("list")
@project_options
def list_entries(project: "Project") -> None:
    """List the decisions, with their numbers.

    \b
    Example:
      mlperf-track triage list
    """
    from mlperf_track.store.triage import load_decisions

    entries = load_decisions(project.config).entries()
    for number, (section, entry) in enumerate(entries, 1):
        click.echo(f"{number:>3}  {_described(section, entry)}")
    if not entries:
        click.echo("No decisions yet.", err=True)


@command.command()
@click.argument("number", type=int)
@project_options
def remove(project: "Project", number: int) -> None:
    """Undo the decision that has this NUMBER in the list.

    \b
    Example:
      mlperf-track triage remove 2
    """
    from mlperf_track.store.triage import remove_entry

    click.echo(f"Removed: {_described(*remove_entry(project.config, number))}")


def _record(project: "Project", section: str, entry: "Entry") -> None:
    from mlperf_track.store.triage import add_entry, triage_path

    outcome = "Added to" if add_entry(project.config, section, entry) else "Already in"
    click.echo(f"{outcome} {os.path.relpath(triage_path(project.config))}: {_described(section, entry)}")


def _described(section: str, entry: "Entry") -> str:
    from mlperf_track.store.triage import Exclusion, Mute

    if isinstance(entry, Mute):
        subject = entry.bench
    elif isinstance(entry, Exclusion):
        subject = f"{entry.commit[:8]} on {entry.machine or 'every machine'}"
    else:
        labels = list(entry.benchmarks) or ["every benchmark"]
        subject = f"{entry.commit[:8]} for {labels[0] if len(labels) == 1 else counted(len(labels), 'benchmark')}"
    return one_line(f"{section} {subject}" + (f" ({entry.note})" if entry.note else ""))
