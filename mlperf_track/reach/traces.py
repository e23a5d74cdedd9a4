"""What a traced worker reports. Files have their names in `Contents`."""

from dataclasses import dataclass
from typing import NamedTuple

EVERY_NAME = "__dict__"  # among a module's names in use


@dataclass(frozen=True)
class Imports:
    """How a process came by the library."""

    entries: tuple[str, ...] = ()  # the modules that it asked for, in order
    variables: tuple[tuple[str, str], ...] = ()  # of the environment, which it had set by then

    def followed_by(self, other: "Imports") -> "Imports":
        return Imports(tuple(dict.fromkeys(self.entries + other.entries)), (self if self.entries else other).variables)

    def extends(self, other: "Imports") -> bool:
        return self.variables == other.variables and self.entries[: len(other.entries)] == other.entries


@dataclass(frozen=True)
class Trace:
    """What one process used, from its start through setup to the timed calls."""

    functions: dict[str, list[int]]  # file → the first line of each that ran, or that another call may run
    names: dict[str, frozenset[str]]  # file → its globals that were used, or sought in vain
    classes: dict[str, bool]  # in use → whether it extends another package's
    words: frozenset[str]  # all names in the code of `functions`, and in the suite's that ran
    other_words: str  # the same of other packages, between spaces: they are too many for a set in each trace
    imported: frozenset[str]
    whole: frozenset[str]  # files in which every change counts, as their import was timed or they ran as a script
    unimported: frozenset[str]  # modules that another call may import
    entries: tuple[str, ...]
    variables: dict[str, str]
    read: frozenset[str]
    listed: frozenset[str]  # folders
    sought: frozenset[str]  # paths that were tested, and modules' paths without their ending
    all_reads_seen: bool  # also those of native code
    blind_spot: str  # why imported code may matter without running
    has_children: bool

    @property
    def imports(self) -> Imports:
        return Imports(self.entries, tuple(sorted(self.variables.items())))


class Value(NamedTuple):
    """A module's global or a class's member."""

    digest: str  # of all that it holds, but for functions' bodies and classes' members
    source: str  # its full name, or its type's. Of the library's own, a module has its file and the rest nothing
    classes: list[str]  # of the library, within it
    is_method: bool
    is_plain_function: bool  # the library's, under its own name and with no wrapper: a trace shows every call of it


@dataclass(frozen=True)
class Site:
    """What one line of a module or class body did while the module was imported."""

    file: str
    line: int
    outside: list[str]  # what it ran, or its functions named, of other packages
    reads: list[tuple[str, str]]  # a file and its global
    loads: list[str]  # the library's files that it was the first to import


@dataclass(frozen=True)
class ImportState:
    """The library, as `Imports` leave it."""

    is_seen: bool  # the tracer missed nothing
    modules: dict[str, dict[str, Value]]  # by file, in the order of importing
    classes: dict[str, list[dict[str, Value]]]  # by qualified name, which several may share
    sites: list[Site]
