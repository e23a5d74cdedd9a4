"""Reads other tools' files and stores their runs. Importing a file again changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.errors import TrackError
from mlperf_track.store.catalog import save_listing
from mlperf_track.store.importers.formats import read_source, results_in
from mlperf_track.store.importers.source import ImportedRun
from mlperf_track.store.results import COMMITS, COMMITS_FILE
from mlperf_track.store.updating import Update
from mlperf_track.store.writer import Writer, writing

OLDER_RUN = "a newer run of the same commit is stored"


@dataclass
class ImportReport:
    """`values_read` is the sum of `added`, `already_stored` and `left_out`."""

    runs: int = 0
    values_read: int = 0
    added: int = 0
    already_stored: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


def import_files(folder: Path, paths: Sequence[Path], commit: Commit | None = None) -> ImportReport:
    """All files are read before anything is written, so a bad one stores nothing."""
    report = ImportReport()
    runs: list[ImportedRun] = []
    for path in _with_folders_expanded(paths):
        source = read_source(path, commit)
        runs += [run for run in source.runs if run.values]
        report.left_out += source.left_out
        report.warnings += [f"{path}: {warning}" for warning in source.warnings]
    report.runs = len(runs)
    report.values_read = sum(len(run.values) for run in runs) + report.left_out.total()
    if runs:
        with writing(folder) as writer:
            _store(writer, sorted(runs, key=lambda run: run.started_at), report)
    return report


def _with_folders_expanded(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        found = results_in(path) if path.is_dir() else [path]
        if not found:
            raise TrackError(f"{path} holds no .json file, no data.js and no CSV of Google Benchmark")
        files += found
    return list(dict.fromkeys(files))


def _store(writer: Writer, runs: list[ImportedRun], report: ImportReport) -> None:
    # Units go first, so that a kill leaves no value without one. The newest of a name is the one that asv shows.
    kinds = {(value.name, value.unit): value for run in runs for value in run.values}
    save_listing(writer, [value.benchmark for value in kinds.values()], replace_suite=False)
    COMMITS.append(writer, writer.folder / COMMITS_FILE, [run.commit for run in runs if run.commit.subject])
    by_file = defaultdict(list)
    for run in reversed(runs):
        testbed = run.testbed
        by_file[testbed.machine_name, testbed.machine.get("cpu"), testbed.env_name, run.commit.hash].append(run)
    for newest_first in by_file.values():
        update = Update(writer, newest_first[0].testbed, newest_first[0].commit)
        settled: set[str] = set()
        for run in newest_first:
            _merge(update, run, settled, report)
        update.save()


def _merge(update: Update, run: ImportedRun, settled: set[str], report: ImportReport) -> None:
    """Of a commit's runs the newest is shown, in whichever order they are imported. The others are set aside.

    `settled` collects the names that this import has a value for.
    """
    for value in run.values:
        benchmark = value.benchmark
        stored = update.file.rows.get(benchmark.name)
        stored_at = -1 if stored is None else stored.get("started_at") or 0
        is_same_run = stored_at == run.started_at
        is_same_value = stored is not None and (stored.get("result") or [None]) == [value.cell["result"]]
        corrects = is_same_run and value.has_namesake and benchmark.name not in settled
        settled.add(benchmark.name)
        if is_same_value and (is_same_run or not run.is_dated):
            report.already_stored += 1
        elif stored_at < run.started_at or corrects:
            update.merge(benchmark, {(): value.cell}, run.started_at)
            report.added += 1
        else:
            about: dict[str, Any] = {"params": [], "version": benchmark.version, "started_at": run.started_at}
            update.set_aside(benchmark.name, about | {column: [cell] for column, cell in value.cell.items()})
            report.left_out[OLDER_RUN] += 1
