"""Tell a file's format from its content, and read it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.errors import TrackError
from mlperf_track.store.files import DamagedFileError, parse_object, read_text
from mlperf_track.store.importers.action_benchmark import read_action_benchmark, without_assignment
from mlperf_track.store.importers.google_benchmark import read_google_json
from mlperf_track.store.importers.google_csv import is_google_csv, read_google_csv
from mlperf_track.store.importers.pytest_benchmark import read_pytest_benchmark
from mlperf_track.store.importers.source import Source

_GOOGLE_JSON = re.compile(r'^\{\s*"context":', re.M)  # the program may have printed something before it
_GOOGLE_TABLE = re.compile(r"^Benchmark +Time +CPU +Iterations", re.M)


class AsvResultError(TrackError):
    def __init__(self, path: Path) -> None:
        super().__init__(f'{path} is an asv result, which needs no import: point "results_dir" at its results folder')


def results_in(folder: Path) -> list[Path]:
    tables = filter(_holds_google_csv, folder.rglob("*.csv"))
    return sorted([*folder.rglob("*.json"), *folder.rglob("data.js"), *tables])


def read_source(path: Path, commit: Commit | None = None) -> Source:
    """`commit` replaces the one in a file that holds a single run."""
    try:
        text, saved_at = without_assignment(read_text(path)), path.stat().st_mtime
        if not text.lstrip().startswith("{"):
            if found := _GOOGLE_JSON.search(text):
                text = text[found.start() :]
            elif is_google_csv(text):
                return read_google_csv(text, commit, saved_at)
            elif _GOOGLE_TABLE.search(text):
                raise TrackError(f"{path} is Google Benchmark's rounded table: save it with --benchmark_out=FILE.json")
        return _read_json(parse_object(text, path), path, commit, saved_at)
    except OSError as error:
        raise DamagedFileError(path, error.strerror) from None
    except (ValueError, OverflowError) as error:
        raise DamagedFileError(path, error) from None


def _read_json(content: dict[str, Any], path: Path, commit: Commit | None, saved_at: float) -> Source:
    if "benchmarks" in content and "context" in content:
        return read_google_json(content, commit, saved_at)
    if "benchmarks" in content:
        return read_pytest_benchmark(content, commit)
    if "entries" in content and commit is not None:
        raise TrackError(f"--commit is for files of one run, but {path} names the commit of each of its runs")
    if "entries" in content:
        return read_action_benchmark(content)
    if "commit_hash" in content:
        raise AsvResultError(path)
    raise TrackError(
        f"{path} is neither pytest-benchmark's or Google Benchmark's JSON, nor github-action-benchmark's data.js"
    )


def _holds_google_csv(path: Path) -> bool:
    """Other tables often lie beside the results."""
    with suppress(TrackError, OSError):
        return is_google_csv(read_text(path))
    return False
