"""Parsed result files, kept so that a large history opens fast. Deleting the cache loses nothing."""

import contextlib
import zipfile
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from mlperf_track.model.benchmarks import Case
from mlperf_track.store.files import ignored_folder, locked, replacing
from mlperf_track.store.runs import CaseTable, Header, Run
from mlperf_track.store.writer import SCRATCH

_FILE = "runs-2.npz"  # raise the number when `read_run` would give another result
_ARRAYS = ("case_ids", "values", "states", "low", "high")

Identity = tuple[str, int, int, int]  # a file's path in the folder, size, and times of modification and change


class _Entry(msgspec.Struct, array_like=True):
    identity: Identity
    header: Header
    unusable: dict[str, int]
    count: int


class _Index(msgspec.Struct):
    cases: list[tuple[str, tuple[str, ...], str | None]]
    entries: list[_Entry]


def load_cache(folder: Path) -> tuple[CaseTable, dict[Identity, Run]]:
    try:
        with (folder / SCRATCH / _FILE).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            index = msgspec.json.decode(stored["index"].tobytes(), type=_Index)
            case_ids, values, states, low, high = (stored[name] for name in _ARRAYS)
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        return CaseTable(), {}
    runs, start = {}, 0
    for entry in index.entries:
        part = slice(start, start + entry.count)
        arrays = case_ids[part], values[part], states[part], low[part], high[part]
        runs[entry.identity] = Run(folder / entry.identity[0], entry.header, *arrays, entry.unusable)
        start = part.stop
    return CaseTable((Case(name, params), version) for name, params, version in index.cases), runs


def save_cache(folder: Path, table: CaseTable, runs: Mapping[Identity, Run]) -> None:
    index = _Index(
        [(case.name, case.params, version) for case, version in table.cases],
        [_Entry(identity, run.header, run.unusable, len(run.case_ids)) for identity, run in runs.items()],
    )
    # A read-only folder or a full disk only makes the next read slower.
    with contextlib.suppress(OSError, UnicodeError):
        scratch = ignored_folder(folder / SCRATCH)
        with (
            locked(scratch / "cache.lock"),
            replacing(scratch / _FILE, "cache.tmp") as temporary,
            zipfile.ZipFile(temporary, "w") as archive,
        ):
            _add(archive, "index", np.frombuffer(msgspec.json.encode(index), np.uint8))
            for name in _ARRAYS:  # one at a time, to keep the peak of memory low
                _add(archive, name, np.concatenate([getattr(run, name) for run in runs.values()]))


def _add(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.save(member, array, allow_pickle=False)
