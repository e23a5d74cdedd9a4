"""Versioned `.jsonl` files, for what asv's formats have no place for. One record a line, in any order."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from mlperf_track.store.files import check_version, read_bytes
from mlperf_track.store.writer import Writer

log = logging.getLogger(__name__)

_UNION_MERGE = "*.jsonl merge=union\n"  # git then keeps the lines of both sides

T = TypeVar("T")


@dataclass(frozen=True)
class RecordKind(Generic[T]):
    """The lines `{"format": 1, "<key>": {...}}`. One file can hold several kinds."""

    key: str
    shape: type[T]
    upgrades: tuple[Callable[[Any], Any], ...] = ()  # from each earlier format to the next

    @property
    def format(self) -> int:
        return len(self.upgrades) + 1

    def read(self, path: Path) -> list[T]:
        records, damaged = [], []
        for number, line in _lines(path):
            try:
                content = _parse(line, path, self.format)
                if self.key in content:
                    records.append(self._convert(content[self.key], content["format"]))
            except (ValueError, TypeError, RecursionError, OverflowError):
                damaged.append(number)
        if damaged:
            others = f", like {len(damaged) - 1} more" if damaged[1:] else ""
            log.warning("%s: line %d is damaged and passed over%s", path, damaged[0], others)
        return records

    def append(self, writer: Writer, path: Path, records: Iterable[T]) -> None:
        """Add the records that the file doesn't hold yet. Lines already there stay, damaged ones too."""
        new = dict.fromkeys(self._line(record) for record in records)
        if not new:
            return
        old = dict.fromkeys(line for _, line in _lines(path))
        _refuse_newer(path, old, self.format)
        if new.keys() - old.keys():
            attributes = writer.folder / ".gitattributes"
            if not attributes.exists():
                writer.write(attributes, _UNION_MERGE)
            writer.write(path, b"".join(line + b"\n" for line in old | new))

    def _convert(self, record: Any, stored_format: int) -> T:
        for upgrade in self.upgrades[max(stored_format, 1) - 1 :]:
            record = upgrade(msgspec.convert(record, dict))
        return msgspec.convert(record, self.shape)

    def _line(self, record: T) -> bytes:
        # The standard library keeps NaN and Infinity, which msgspec would turn into null.
        return json.dumps({"format": self.format, self.key: msgspec.to_builtins(record, enc_hook=to_builtin)}).encode()


def _refuse_newer(path: Path, lines: Iterable[bytes], newest: int) -> None:
    current = b'{"format": %d,' % newest
    for line in lines:
        if not line.startswith(current):
            try:
                _parse(line, path, newest)
            except (ValueError, RecursionError):
                continue


def _lines(path: Path) -> list[tuple[int, bytes]]:
    try:
        lines = read_bytes(path).splitlines()
    except FileNotFoundError:
        return []
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def _parse(line: bytes, path: Path, newest: int) -> dict[str, Any]:
    content = json.loads(line)
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise ValueError("not a record")
    check_version(path, content["format"], newest)
    return content


def to_builtin(value: Any) -> Any:
    """Mappings and NumPy scalars, as the built-in types that they stand for."""
    return dict(value) if isinstance(value, Mapping) else value.item()
