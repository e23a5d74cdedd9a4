"""What a runner tells the tracker. Its other half is a module in `worker/runners`."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mlperf_track.model.benchmarks import Benchmark, Case, Listing
from mlperf_track.model.settings import Config

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side

LARGEST_READ = 2**20  # bytes. A larger file is known by its size and time: a suite may hold data sets
_NOT_SOURCES = ("__pycache__", ".git", ".pytest_cache", ".benchmarks", ".hypothesis", ".mlperf-track")


class Isolation(Enum):
    """How a case gets its process."""

    SHARED = auto()  # one that other cases have used, and will
    FORKED = auto()  # its own, forked from one that has done the imports; a new one where a fork is unsafe
    ALWAYS_FORKED = auto()  # the user asked for forks
    FRESH = auto()  # a new one
    CLEAN = auto()  # a new one, which finds no file of an earlier one's, and leaves no process behind


@dataclass(frozen=True)
class CasePlan:
    """How a worker opens one case."""

    arguments: dict[str, Any]  # `case`, for the worker's half
    isolation: Isolation = Isolation.FRESH
    imports: str = ""  # cases that name the same imports can be forked from one process
    module: str = ""  # what that process also imports, once, when a case first needs it
    input_key: str | None = None  # cases with one key share the folder that the worker's `make_input` fills
    input_timeout: float | None = None
    folder: Path | None = None  # to work in; by default an empty one


class Runner(ABC):
    worker_module: ClassVar[str]
    can_be_traced: ClassVar[bool] = True  # else its cases are always measured
    default_timeout: float = 60.0  # asv's

    def __init__(self, config: Config) -> None:
        self.config = config

    @abstractmethod
    def paths(self) -> list[Path]:
        """The working tree's files and folders that define the cases. Raises TrackError if they are missing."""

    @abstractmethod
    def suite_arguments(self, side: "Side") -> dict[str, Any]:
        """`suite`, for the worker's half."""

    @abstractmethod
    def plan(self, side: "Side", benchmark: Benchmark, case: Case) -> CasePlan: ...

    def discover(self, side: "Side") -> Listing:
        """Raises CaseFailed."""
        return Listing.of(side.ask_runner("discover", suite=self.suite_arguments(side)))

    def requirements(self) -> list[str]:
        """What the measured environment needs to run the cases."""
        return []

    def own_modules(self) -> set[str]:
        """Top-level modules that come from the suite, even if the library ships one of that name."""
        return set()

    def why_not_profiled(self, benchmark: Benchmark) -> str:
        """Empty if `explain` can profile it."""
        return "" if benchmark.is_timing else "the benchmark is no timing"

    def is_called_once(self, benchmark: Benchmark) -> bool:
        """Each timed call needs a process of its own."""
        return False

    def mirror_of_checkout(self, side: "Side") -> Path | None:
        """A folder in which the cases find the checkout's files, among others."""
        return None

    def digest(self) -> str:
        """Of the suite's files, and of the settings that change what they do."""
        return self._digest

    @cached_property
    def _digest(self) -> str:
        settings = self.config.settings
        chosen = settings.pytest, settings.pytest_args, settings.script, settings.command, settings.metrics
        digest = hashlib.sha256(ascii((chosen, settings.memory, sorted(settings.env.items()))).encode())
        for file in self.files():
            status = file.stat()
            digest.update(os.fsencode(os.path.relpath(file, self.config.folder)) + b"\0")
            is_large = status.st_size > LARGEST_READ
            digest.update(f"{status.st_size} {status.st_mtime_ns}".encode() if is_large else file.read_bytes())
        return digest.hexdigest()[:20]

    def files(self) -> list[Path]:
        return sorted({file for path in self.paths() for file in files_under(path, self.config)})


def files_under(path: Path, config: Config) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and not is_left_out(path, config):
        for child in path.iterdir():
            if child.name not in _NOT_SOURCES:
                yield from files_under(child, config)


def is_left_out(folder: Path, config: Config) -> bool:
    """Caches, environments, and the project's own output."""
    outputs = (config.results_dir, config.html_dir, config.env_dir)  # also those of --repo, with a suffix
    is_output = any(folder == each or str(folder).startswith(f"{each}-") for each in outputs)
    return is_output or folder.name in _NOT_SOURCES or os.path.exists(folder / "pyvenv.cfg")  # noqa: PTH110
