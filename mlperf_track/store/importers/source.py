"""What the readers of other tools' files give."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from mlperf_track.model.benchmarks import Benchmark, Commit, Testbed
from mlperf_track.model.units import SECONDS
from mlperf_track.store.result_file import MAX_MAGNITUDE, Cell

NOT_A_NUMBER = "not a finite number"
REPEATED = "a repeat within its run, of which the median is kept"
_HASH = re.compile(r"[0-9a-fA-F]{7,64}")
_UNSAFE_IN_FILE_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$|\.jsonl?$')
_LONGEST_NAME = 50  # characters, of up to 4 bytes each


@dataclass(frozen=True)
class Value:
    name: str
    cell: Cell
    unit: str = SECONDS
    higher_is_better: bool | None = False  # None leaves it to the unit
    has_namesake: bool = False  # so an earlier import may have read its run another way

    @property
    def benchmark(self) -> Benchmark:
        """The version is the unit, so that values in two units are never compared."""
        name = "version (benchmark)" if self.name == "version" else self.name  # asv's list has a key of that name
        kind = "time" if self.unit == SECONDS else "track"
        about = {"name": name, "type": kind, "unit": self.unit, "higher_is_better": self.higher_is_better}
        return Benchmark(
            {**about, "version": f"imported {self.unit}", "imported": True, "code": "", "params": [], "param_names": []}
        )


@dataclass(frozen=True)
class ImportedRun:
    testbed: Testbed
    commit: Commit
    started_at: int  # Unix milliseconds
    values: list[Value]
    is_dated: bool = True  # else `started_at` is when its file was saved, which a copy changes


@dataclass
class Source:
    """One file's runs. `left_out` counts the values that are in none of them, by reason."""

    runs: list[ImportedRun] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


def as_number(value: Any) -> float | None:
    """Custom tools often write their numbers as strings."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) <= MAX_MAGNITUDE and not isinstance(value, bool) else None


def as_unix_time(text: str | None) -> float | None:
    """A time without a zone is UTC, as pytest-benchmark writes it."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0)


def as_hash(commit_id: str | None) -> str | None:
    return commit_id.lower() if commit_id and _HASH.fullmatch(commit_id) else None


def unknown_commit(content: object, ran_at: float, warnings: list[str], *, is_dated: bool = True) -> Commit:
    """A made-up commit, the same whenever `content` is."""
    time = "the time of the run" if is_dated else "the time that the file was saved"
    warnings.append(f"it names no commit, so it is placed by {time}. Give one with --commit")
    subject = f"Run of {datetime.fromtimestamp(ran_at, UTC):%Y-%m-%d %H:%M} UTC, of no known commit"
    return Commit(digest(content), int(ran_at), subject if is_dated else "")


def as_folder_name(name: str) -> str:
    """The name itself where a file system takes it. Else a digest keeps two such names apart."""
    safe = _UNSAFE_IN_FILE_NAMES.sub("_", name[:_LONGEST_NAME].encode(errors="replace").decode())
    return safe if name and safe == name else f"{safe}-{digest(name)[:6]}"


def digest(content: object) -> str:
    return hashlib.sha1(ascii(content).encode(), usedforsecurity=False).hexdigest()
