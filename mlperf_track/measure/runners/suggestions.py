"""For a user who has named no runner: the suites that their repository holds, each with its command."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from mlperf_track.history.command import GitError, run_git
from mlperf_track.model.errors import TrackError
from mlperf_track.store.lookup import enclosing_repository

MOST_OF_A_KIND = 5
_PYTEST = r"def test\w*\(.*\bbenchmark\b|mark\.benchmark|^\s+benchmark(\.pedantic)?\(|^\s+@benchmark\b"
_ASV = r"^\s*def (time|timeraw|mem|peakmem|track)_"
_NO_SCRIPT = re.compile(r"test_|__init__\.py|conftest\.py")
_SCRIPT_NAME = re.compile(r"(^|/)(bench|perf|repro|profil)|_(bench|perf)", re.IGNORECASE)


def nothing_to_measure() -> TrackError:
    found = list(_suggestions(Path.cwd()))
    heading = "These were found:" if found else "No suite was found here. For example:"
    examples = ("--pytest benchmarks/", "--script repro.py", "--command 'python train.py'")
    lines = found or [*(f"mlperf-track run {options}" for options in examples), "mlperf-track init --minimal"]
    opening = f"say what to measure, with --pytest, --script or --command. {heading}"
    return TrackError("\n  ".join([opening, *lines]))


def _suggestions(folder: Path) -> Iterator[str]:
    clone = enclosing_repository(folder)
    if clone is None:
        return
    tests = [file for file in _files_with(clone, _PYTEST) if re.match(r"test_|.*_test\.py", file.name)]
    classes = [file for file in _files_with(clone, _ASV) if _SCRIPT_NAME.search(str(file.parent))]
    named = [file for file in _files_with(clone, ".") if _SCRIPT_NAME.search(str(file))]
    scripts = [file for file in named if file not in (*tests, *classes) and not _NO_SCRIPT.match(file.name)]
    commands = [file for file in _files_with(clone, ".") if re.fullmatch(r"train\w*\.py", str(file))]

    def typed(path: PurePosixPath) -> str:
        return shlex.quote(str(clone / path) if folder != clone else str(path))

    for path in _top_folders(tests):
        yield f"mlperf-track run --pytest {typed(path)}"
    for path in _top_folders(classes):
        yield f"mlperf-track init --minimal  # then set benchmark_dir to the asv suite in {typed(path)}"
    for path in sorted(scripts, key=lambda path: len(path.parts))[:MOST_OF_A_KIND]:
        yield f"mlperf-track run --script {typed(path)}"
    for path in commands[:MOST_OF_A_KIND]:
        yield f"mlperf-track run --command {shlex.quote(f'python {typed(path)}')}"


def _files_with(clone: Path, pattern: str) -> list[PurePosixPath]:
    try:
        names = run_git(clone, "grep", "--untracked", "-lIzE", "-e", pattern, "--", "*.py")
    except GitError:  # also when nothing matches
        return []
    return [PurePosixPath(name) for name in names.split("\0") if name]


def _top_folders(files: list[PurePosixPath]) -> list[PurePosixPath]:
    return sorted({PurePosixPath(file.parts[0]) for file in files})[:MOST_OF_A_KIND]
