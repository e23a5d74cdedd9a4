"""Choose, of the installed Pythons, one for which both ends and their dependencies have wheels."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from mlperf_track.blame.workspace import Workspace
from mlperf_track.measure.envs.matrix import OUR_PYTHON, find_python
from mlperf_track.model.errors import BuildError, TrackError

OLDEST, NEWER_THAN_OURS = 8, 4  # minor versions: the worker runs from 3.8 on
ONLY_WHEELS = "--only-binary :all:"
Question = tuple[int, Sequence[str]]  # a date or 0, and the requirements to resolve as of it


def candidates(workspace: Workspace, allowed: SpecifierSet) -> list[str]:
    """Ours, then from the newest down. They need not be installed."""
    if workspace.request.suite.python:
        return [workspace.request.suite.python]
    minors = range(sys.version_info.minor + NEWER_THAN_OURS, OLDEST - 1, -1)
    found = [
        name for name in dict.fromkeys([OUR_PYTHON, *(f"3.{minor}" for minor in minors)]) if _admits(allowed, name)
    ]
    if not found:
        raise TrackError(f"the script requires Python {allowed}, and only 3.{OLDEST} and newer can be measured")
    return found


def version_of(workspace: Workspace, python: str) -> Version:
    return workspace.blank(python=python).pythons()[0]


def installed(pythons: Iterable[str]) -> Iterator[str]:
    """Lazily, as each look takes a moment."""
    return filter(find_python, pythons)


def choose_python(workspace: Workspace, pythons: Sequence[str], questions: Callable[[str], Sequence[Question]]) -> str:
    """`questions` are the ends' requirements on a Python. Where a package has no wheel at all, one of its day."""
    usable = []
    for python in installed(pythons):
        usable.append(python)
        resolver = workspace.resolver(python)
        with contextlib.suppress(BuildError):
            for date, lines in questions(python) if len(pythons) > 1 else ():
                resolver.resolve_as_of(date, [ONLY_WHEELS, *lines])
            return python
    if not usable:
        raise TrackError(f"Python {pythons[0]} is not installed here: `uv python install {pythons[0]}` adds it")
    first_date = min(date for date, _ in questions(usable[0]))
    for python in sorted(usable, key=lambda python: _years_too_new(python, first_date)):
        with contextlib.suppress(BuildError):
            for date, lines in questions(python):
                workspace.resolver(python).resolve(lines, as_of=date)
            return python
    return usable[0]  # installing there will say what is wrong


def _admits(allowed: SpecifierSet, python: str) -> bool:
    return any(f"{python}.{patch}" in allowed for patch in (0, 99))


def _years_too_new(python: str, date: int) -> int:
    """3.N came out late in the year 2011 + N, and wheels for it followed in the next."""
    return max(0, 2012 + Version(python).minor - datetime.fromtimestamp(date, UTC).year) if date else 0
