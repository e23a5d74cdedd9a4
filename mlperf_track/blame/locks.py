"""`blame SCRIPT --good LOCKFILE --bad LOCKFILE`: the user doesn't know which package."""

import contextlib
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

from mlperf_track.blame import statements
from mlperf_track.blame.ladder import Ladder, changes_in
from mlperf_track.blame.lock_files import read_lock_file
from mlperf_track.blame.needs import packages_to_add, read_requirements, script_needs
from mlperf_track.blame.pins import installed_at
from mlperf_track.blame.pythons import candidates, choose_python
from mlperf_track.blame.request import Request
from mlperf_track.blame.workspace import Row, Workspace
from mlperf_track.measure.envs.requirements import by_name, is_option, loosened, name_of, without
from mlperf_track.model.blame import Blame
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.model.findings import Verdict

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
    row = workspace.package_sets((good, bad), _with_one_url_each(sets(python), found))
    with contextlib.suppress(BuildError):  # trying the ends will say why
        if added := packages_to_add(workspace, needs, by_name(sets(python)[1]), lambda: row):
            row = workspace.package_sets((good, bad), _with_one_url_each(sets(python, added), Blame("", "")))
    if failures := statements.failures_at_ends(workspace, row):
        where = "both files" if len(failures) == 2 else "one of the files"
        raise TrackError(f"{request.script} fails with {where}: {statements.describe(failures)}")
    _follow(Ladder(workspace, needs, found), row, workspace, found)
    return found


def _follow(ladder: Ladder, row: Row, workspace: Workspace, found: Blame) -> None:
    if installed_at(row, row.good) == installed_at(row, row.bad):
        raise TrackError(" ".join([f"{found.good} and {found.bad} install the same versions here.", *found.notes]))
    changed = ladder.compare_ends(row, workspace.targets)
    if not ladder.imports_only:  # where many packages moved, some import has always gained
        changed = [each for each in changed if not each[1].is_import or each[1].verdict is Verdict.SLOWER]
    if changed:
        ladder.follow_packages(row, changes_in(changed))


def _with_needs(locked: Sequence[str], needed: Sequence[str], given: Sequence[str]) -> list[str]:
    """The file's version stands, unless `--with` pins another."""
    pinned = [line for line in needed if line in given and loosened(line) != line]
    return [*without(locked, by_name(pinned)), *pinned, *without(needed, [*by_name(locked), *by_name(pinned)])]


def _with_one_url_each(sets: Sequence[Sequence[str]], found: Blame) -> list[list[str]]:
    """What comes from a URL has no releases to bisect, and its change would be taken for another package's."""
    old, new = (by_name(line for line in lines if not is_option(line)) for lines in sets)
    from_urls = {name for side in (old, new) for name, line in side.items() if "://" in line}
    moved = sorted(name for name in from_urls if old.get(name) != new.get(name))
    if moved:
        found.notes.append(f"Not examined, as a URL has no releases, but held equal on both sides: {', '.join(moved)}.")
        log.warning("%s", found.notes[-1])
    kept = [old.get(name) or new[name] for name in moved]
    return [[*(line for line in lines if name_of(line) not in moved), *kept] for lines in sets]
