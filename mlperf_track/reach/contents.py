"""The files that a commit gives the cases."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

CHECKOUT = "./"  # starts the name of a file of the commit's checkout. An installed one has its name in the wheel


@dataclass(frozen=True)
class Contents:
    files: Mapping[str, str]  # name → a digest of the file
    rest: str  # a digest of all else: requirements, version, entry points, links and submodules
    read: Callable[[str], bytes]  # by name
