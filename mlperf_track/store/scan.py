"""Reads every result file of a folder. A file that can't be used is named, and costs only itself."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mlperf_track.model.errors import TrackError
from mlperf_track.store.cache import Identity, load_cache, save_cache
from mlperf_track.store.catalog import LISTING
from mlperf_track.store.files import MEGABYTE, read_object
from mlperf_track.store.runs import Run, VersionedCase, read_run
from mlperf_track.store.updating import MACHINE_FILE

log = logging.getLogger(__name__)

WORTH_CACHING_BYTES = 4 * MEGABYTE  # less than this parses about as fast as the cache is written
_WORTH_ANNOUNCING_BYTES = 50 * MEGABYTE
_NAMED_BENCHMARKS = 3


@dataclass(frozen=True)
class Scan:
    runs: list[Run]
    cases: list[VersionedCase]
    machines: dict[Path, dict[str, str]]  # each folder's machine.json, where it has a readable one
    warnings: list[str]


def scan_results(folder: Path) -> Scan:
    table, cached = load_cache(folder)
    files = list(_result_files(folder))
    unread_bytes = sum(identity[1] for _, identity in files if identity not in cached)
    if unread_bytes > _WORTH_ANNOUNCING_BYTES:
        log.info("Reading %d MB of results", unread_bytes // MEGABYTE)
    runs: dict[Identity, Run] = {}
    warnings = []
    for path, identity in files:
        try:
            runs[identity] = run = cached.get(identity) or read_run(path, table)
        except TrackError as error:
            warnings.append(str(error))
        except OSError as error:
            warnings.append(f"{path} can't be read: {error.strerror}")
        else:
            if run.unusable:
                warnings.append(f"{path}: values that are no finite numbers, or malformed, in {_some(run.unusable)}")
    if sum(identity[1] for identity in runs.keys() - cached.keys()) > WORTH_CACHING_BYTES:
        save_cache(folder, table, runs)
    machines = {parent: _machine(parent) for parent in {run.path.parent for run in runs.values()}}
    return Scan(list(runs.values()), table.cases, machines, warnings)


def has_results(folder: Path) -> bool:
    return any(path.name != MACHINE_FILE for path in folder.glob("*/**/*.json"))


def _result_files(folder: Path) -> Iterator[tuple[Path, Identity]]:
    if not folder.exists():
        return
    # asv also finds machines in deeper folders, such as unpacked CI artifacts.
    nested = {path.parent for path in folder.glob(f"[!.]*/**/{MACHINE_FILE}")}
    for machine in sorted(nested | {path for path in folder.iterdir() if path.is_dir()}):
        prefix = machine.relative_to(folder).as_posix()
        for name in sorted(path.name for path in machine.iterdir()):
            if name.endswith(".json") and not name.startswith("._") and name not in (MACHINE_FILE, LISTING):
                path = machine / name
                try:
                    status = path.stat()
                except OSError:  # a broken link: reading it will name it
                    status = path.lstat()
                yield path, (f"{prefix}/{name}", status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _machine(folder: Path) -> dict[str, str]:
    """Result files carry their own description, so this one is only a fallback."""
    try:
        return {key: value for key, value in read_object(folder / MACHINE_FILE).items() if isinstance(value, str)}
    except (TrackError, OSError):
        return {}


def _some(benchmarks: dict[str, int]) -> str:
    names = list(benchmarks)
    more = len(names) - _NAMED_BENCHMARKS
    return ", ".join(names[:_NAMED_BENCHMARKS]) + (f" and {more} more" if more > 0 else "")
