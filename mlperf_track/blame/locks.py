"""`blame SCRIPT --good LOCKFILE --bad LOCKFILE`: the user doesn't know which package."""

import contextlib
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

from mlperf_track.blame import statements
from mlperf_track.blame.ladder import Ladder
from mlperf_track.blame.lock_files import read_lock_file
from mlperf_track.blame.needs import packages_to_add, read_requirements, script_needs
from mlperf_track.blame.pins import installed_at
from mlperf_track.blame.pythons import candidates, choose_python
from mlperf_track.blame.request import Request
from mlperf_track.blame.workspace import Workspace
from mlperf_track.measure.envs.requirements import by_name, is_option, loosened, without
from mlperf_track.model.blame import Blame
from mlperf_track.model.errors import BuildError, TrackError

log = logging.getLogger(__name__)


def blame_locks(request: Request, good: str, bad: str) -> Blame:
    workspace = Workspace(request)
    needs = script_needs(workspace, None)
    found = Blame(request.command, workspace.text, good, bad)

    @functools.cache
    def locked(python: str) -> list[list[str]]:
        def read_listed(path: Path) -> list[str]:
            return read_requirements(workspace, None, files=[path]).lines

        return [read_lock_file(Path(name).expanduser(), python, read_listed) for name in (good, bad)]

    def sets(python: str, more: Sequence[str] = ()) -> list[list[str]]:
        return [_with_needs(lines, [*needs.lines, *more], request.suite.with_packages) for lines in locked(python)]

    python = choose_python(workspace, candidates(workspace, needs.pythons), lambda each: [(0, s) for s in sets(each)])
    workspace.python = found.python = python
    if moved := _moved_urls(sets(python)):
        found.notes.append(f"Not examined, as a URL has no releases, but held equal on both sides: {', '.join(moved)}.")
        log.warning("%s", found.notes[-1])
    row = workspace.package_sets((good, bad), _held_equal(sets(python), moved))
    with contextlib.suppress(BuildError):  # trying the ends will say why
        if added := packages_to_add(workspace, needs, by_name(sets(python)[1]), lambda: row):
            row = workspace.package_sets((good, bad), _held_equal(sets(python, added), moved))
    if failures := statements.failures_at_ends(workspace, row):
        where = "both files" if len(failures) == 2 else "one of the files"
        raise TrackError(f"{request.script} fails with {where}: {statements.describe(failures)}")
    if installed_at(row, row.good) == installed_at(row, row.bad):
        raise TrackError(" ".join([f"{good} and {bad} install the same versions here.", *found.notes]))
    Ladder(workspace, needs, found).follow_packages(row, workspace.targets)
    return found


def _with_needs(locked: Sequence[str], needed: Sequence[str], given: Sequence[str]) -> list[str]:
    """The file's version stands, unless `--with` pins another."""
    pinned = [line for line in needed if line in given and loosened(line) != line]
    return [*without(locked, by_name(pinned)), *pinned, *without(needed, [*by_name(locked), *by_name(pinned)])]


def _moved_urls(sets: Sequence[Sequence[str]]) -> list[str]:
    """What comes from a URL has no releases to bisect, and its change would be taken for another package's."""
    old, new = (by_name(line for line in lines if not is_option(line)) for lines in sets)
    from_urls = {name for side in (old, new) for name, line in side.items() if "://" in line}
    return sorted(name for name in from_urls if old.get(name) != new.get(name))


def _held_equal(sets: Sequence[Sequence[str]], names: Sequence[str]) -> list[list[str]]:
    lines = by_name(sets[1]) | by_name(sets[0])
    return [[*without(own, names), *(lines[name] for name in names)] for own in sets]
