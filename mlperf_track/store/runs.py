"""Reads an asv result file into flat arrays, fast enough for millions of values."""

import codecs
import functools
import itertools
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mlperf_track.model.benchmarks import Case, State
from mlperf_track.store.catalog import MAX_CASES
from mlperf_track.store.files import DamagedFileError, parse_object, read_bytes
from mlperf_track.store.result_file import MAX_MAGNITUDE, RESULTS_VERSION, as_version_2

# asv writes bare NaN and Infinity, which msgspec refuses. Numbers that no benchmark gives stand in while it parses.
_NAN = 1.7012345678901e308
_STAND_INS = ((b"NaN", b"1.7012345678901e308"), (b"Infinity", b"1.7012345678902e308"))
_NOT_A_NUMBER = -1.7012345678903e308  # marks a string or list where a value belongs
MAX_VALUES = 500_000  # in one file: a short row of failures can stand for very many
_Milliseconds = Annotated[float, msgspec.Meta(ge=-1e12, le=2.5e14)]  # up to the year 9999

VersionedCase = tuple[Case, str | None]  # a case, and the version of its benchmark


class Header(msgspec.Struct, frozen=True):
    commit: str
    date: int  # the commit's, in Unix seconds
    started_at: int  # Unix milliseconds; 0 where unknown
    env_name: str
    python: str
    params: dict[str, str]  # the machine's description, among others
    requirements: dict[str, str]
    env_vars: dict[str, str]


@dataclass(frozen=True)
class Run:
    """One result file. The arrays have one entry per value."""

    path: Path
    header: Header
    case_ids: NDArray[np.int32]  # indices into the CaseTable
    values: NDArray[np.float64]
    states: NDArray[np.uint8]
    low: NDArray[np.float32]
    high: NDArray[np.float32]
    unusable: dict[str, int]  # values that are not in the arrays, by benchmark

    @property
    def machine(self) -> str:
        return self.header.params.get("machine") or self.path.parent.name


class CaseTable:
    """Numbers each case and version once, so that a run is an array of numbers."""

    def __init__(self, cases: Iterable[VersionedCase] = ()) -> None:
        self.cases = list(cases)
        self._numbers = {case: number for number, case in enumerate(self.cases)}
        self._rows: dict[tuple[str, bytes, object], list[int]] = {}

    def of_row(self, name: str, raw_params: bytes, version: object) -> list[int]:
        key = (name, raw_params, version)
        numbers = self._rows.get(key)
        if numbers is None:
            numbers = self._rows[key] = self._number_row(*key)
        return numbers

    def _number_row(self, name: str, raw_params: bytes, version: object) -> list[int]:
        axes = msgspec.json.decode(raw_params, type=list[list[str]] | None) or []
        if math.prod(map(len, axes)) > MAX_CASES:
            raise ValueError("too many cases")
        cases = itertools.product(*([_restored(value) for value in axis] for axis in axes))
        version_text = None if version is None else _restored(str(version))
        return [self._number((Case(_restored(name), params), version_text)) for params in cases]

    def _number(self, case: VersionedCase) -> int:
        number = self._numbers.setdefault(case, len(self.cases))
        if number == len(self.cases):
            self.cases.append(case)
        return number


class _File(msgspec.Struct):
    version: float
    commit_hash: Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.+-]*\Z")]
    result_columns: Annotated[tuple[str, ...], msgspec.Meta(max_length=100)]
    results: dict[str, msgspec.Raw]
    date: _Milliseconds | None = None
    env_name: str | None = None
    python: str | float | None = None
    params: dict[str, Any] | None = None
    requirements: dict[str, Any] | None = None
    env_vars: dict[str, Any] | None = None


_FILE_DECODER = msgspec.json.Decoder(_File)
_NULL = msgspec.Raw(b"null")
_Numbers = list[float | None] | None
_COLUMN_TYPES: dict[str, Any] = {
    "result": list[float | bool | str | list[Any] | dict[str, Any] | None] | None,
    "params": msgspec.Raw,
    "version": str | int | float | None,
    "started_at": _Milliseconds | None,
    "stats_q_25": _Numbers,
    "stats_q_75": _Numbers,
}


def read_run(path: Path, table: CaseTable) -> Run:
    """Raises DamagedFileError, NewerFormatError or TooLargeError. A faulty row or value costs only itself."""
    file = _decode(read_bytes(path).removeprefix(codecs.BOM_UTF8), path)
    decode_row = _row_decoder(file.result_columns).decode
    case_ids: list[int] = []
    values: list[Any] = []
    low: list[float | None] = []
    high: list[float | None] = []
    started_at, unusable = 0.0, {}
    for name, raw in file.results.items():
        try:
            row = decode_row(raw)
            numbers = table.of_row(name, bytes(row.params), row.version)
        except (ValueError, RecursionError):
            unusable[_restored(name)] = 1
            continue
        count = len(numbers)
        if row.result is not None and len(row.result) != count:
            unusable[_restored(name)] = len(row.result)
            continue
        if len(case_ids) + count > MAX_VALUES:
            raise DamagedFileError(path, f"it is over the limit of {MAX_VALUES:,} values")
        blank = [None] * count
        has_quartiles = row.stats_q_25 and row.stats_q_75 and len(row.stats_q_25) == len(row.stats_q_75) == count
        case_ids += numbers
        values += row.result or blank
        low += row.stats_q_25 if has_quartiles else blank
        high += row.stats_q_75 if has_quartiles else blank
        started_at = max(started_at, row.started_at or 0)
    header = _header(file, path, int(started_at))
    return _run(
        path, header, np.array(case_ids, np.int32), _as_array(values), np.array([low, high], float), unusable, table
    )


def _decode(data: bytes, path: Path) -> _File:
    try:
        file = _FILE_DECODER.decode(_with_stand_ins(data))
        if file.version == RESULTS_VERSION:
            return file
    except (ValueError, RecursionError):
        pass  # another version, or damaged: the standard parser tells which
    try:
        content = as_version_2(parse_object(data.decode(), path), path)
        return _FILE_DECODER.decode(_with_stand_ins(json.dumps(content).encode()))
    except UnicodeDecodeError:
        raise DamagedFileError(path, "it is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise DamagedFileError(path, f"it is not an asv result ({error})") from None


def _with_stand_ins(data: bytes) -> bytes:
    for word, number in _STAND_INS:
        if word[:1] in data:  # far quicker than looking for the word
            data = data.replace(word, number)
    return data


def _restored(text: str) -> str:
    for word, number in _STAND_INS:
        text = text.replace(number.decode(), word.decode())
    return text


@functools.lru_cache
def _row_decoder(columns: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """Rows are arrays in the order of the file's columns. Those that we don't need are skipped unparsed."""
    names = [
        column if column in _COLUMN_TYPES and column not in columns[:index] else f"unused_{index}"
        for index, column in enumerate(columns)
    ]
    names += [column for column in _COLUMN_TYPES if column not in names]
    shapes = [_COLUMN_TYPES.get(name, msgspec.Raw) for name in names]
    fields = [(name, shape, _NULL if shape is msgspec.Raw else None) for name, shape in zip(names, shapes, strict=True)]
    return msgspec.json.Decoder(msgspec.defstruct("Row", fields, array_like=True, gc=False))


def _as_array(values: list[Any]) -> NDArray[np.float64]:
    numeric = {float, bool, type(None)}
    if not numeric.issuperset(map(type, values)):
        values = [value if type(value) in numeric else _NOT_A_NUMBER for value in values]
    return np.array(values, np.float64)


def _run(
    path: Path,
    header: Header,
    case_ids: NDArray[np.int32],
    values: NDArray[np.float64],
    quartiles: NDArray[np.float64],
    unusable: dict[str, int],
    table: CaseTable,
) -> Run:
    states = np.full(len(values), State.ABSENT, np.uint8)
    states[np.isnan(values)] = State.FAILED
    states[values == _NAN] = State.SKIPPED
    states[np.abs(values) <= MAX_MAGNITUDE] = State.MEASURED
    usable = states != State.ABSENT
    for case_id in case_ids[~usable]:
        name = table.cases[case_id][0].name
        unusable[name] = unusable.get(name, 0) + 1
    values[states != State.MEASURED] = np.nan
    quartiles[(np.abs(quartiles) > np.finfo(np.float32).max) | (states != State.MEASURED)] = np.nan
    low, high = quartiles[:, usable].astype(np.float32)
    return Run(path, header, case_ids[usable], values[usable], states[usable], low, high, unusable)


def _header(file: _File, path: Path, started_at: int) -> Header:
    params = _texts(file.params)
    return Header(
        commit=file.commit_hash,
        date=int(file.date or started_at) // 1000,
        started_at=started_at,
        env_name=_restored(file.env_name or path.stem.partition("-")[2]),
        python=params.get("python") or str(file.python or ""),
        params=params,
        requirements=_texts(file.requirements),
        env_vars=_texts(file.env_vars),
    )


def _texts(given: dict[str, Any] | None) -> dict[str, str]:
    return {_restored(key): _restored(str(value)) for key, value in (given or {}).items() if value is not None}
