"""`blame SCRIPT PACKAGE GOOD..BAD`: find surroundings in which both ends run, and show the change."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from mlperf_track.blame import statements
from mlperf_track.blame.ladder import Ladder, changes_in
from mlperf_track.blame.needs import ScriptNeeds, package_of, packages_to_add, script_needs
from mlperf_track.blame.pins import HELD, installed_at
from mlperf_track.blame.pythons import choose_python
from mlperf_track.blame.ranges import ReleaseRange, find_range, parse_range, pythons_for
from mlperf_track.blame.request import Request
from mlperf_track.blame.statements import Failure, describe, statement_of
from mlperf_track.blame.workspace import Row, Surroundings, Workspace
from mlperf_track.history.index import Release
from mlperf_track.history.releases import parse_requirement
from mlperf_track.measure.envs.requirements import by_name, loosened, without
from mlperf_track.model.blame import Blame
from mlperf_track.model.errors import BuildError, TrackError

log = logging.getLogger(__name__)

MOST_SKIPPED_AT_AN_END = 8
OWN_DATES = "the other packages as of each release's date"


def blame_releases(request: Request) -> Blame:
    name, versions = request.subject
    requirement, (good, bad) = parse_requirement(name), parse_range(versions)
    if requirement.specifier:
        raise TrackError(f"give the package's name alone, and its versions after it: {requirement.name} {versions}")
    workspace = Workspace(replace(request, package=requirement.name))
    needs = script_needs(workspace, requirement.name)
    needs = replace(needs, extras=sorted({*needs.extras, *requirement.extras}))
    releases = find_range(workspace, requirement.name, good, bad, needs)
    closed = replace(request, subject=(name, versions if bad else f"{releases.good.version}..{releases.bad.version}"))
    found = Blame(
        closed.command, workspace.text, f"{releases.package} {releases.good.version}", str(releases.bad.version)
    )
    _Search(workspace, releases, needs, found).run()
    return found


class _Search:
    def __init__(self, workspace: Workspace, releases: ReleaseRange, needs: ScriptNeeds, found: Blame) -> None:
        self._workspace = workspace
        self._releases = releases
        self._needs = needs
        self._found = found
        self._lines = list(needs.lines)
        self._ladder = Ladder(workspace, needs, found)

    def run(self) -> None:
        workspace, ladder = self._workspace, self._ladder
        self._choose_python_and_packages()
        row = self._working_row()
        self._found.python = row.session.environment.testbed.python
        changed = ladder.compare_ends(row, workspace.targets)
        is_dated = row.surroundings.view.as_of_each_release
        if changed and is_dated:
            self._found.notes.append(f"The script runs with no one set of packages, so it had {OWN_DATES}.")
        for part in statements.lines_then_imports(changed):
            ladder.follow_releases(row, self._releases, changes_in(part))
        has_answer = any(statements.is_slower(result) for _, result in changed) or (changed and workspace.imports_only)
        if not (is_dated or has_answer) and workspace.request.options.budget.left:
            self._try_own_dates(row)

    def _try_own_dates(self, held: Row) -> None:
        """Holding the other packages equal hides a change that one of them carries."""
        settled = {statement for statement, result in self._found.ends.items() if result.verdict.differs}
        targets = [target for target in self._workspace.targets if statement_of(target) not in settled]
        row = replace(self._row(self._own_dates()), commits=held.commits)
        try:
            is_new = any(installed_at(row, end) != installed_at(held, end) for end in (row.good, row.bad))
            failures = statements.failures_at_ends(self._workspace, row) if is_new and targets else []
        except BuildError as error:
            failures, is_new = [Failure(row.good, str(error))], True
        if failures:
            self._found.notes.append(f"Not compared with {OWN_DATES}: {describe(failures)}")
        elif is_new and targets:
            log.info("No line is slower with %s: trying %s", HELD, OWN_DATES)
            self._ladder.follow_packages(row, targets)

    def _choose_python_and_packages(self) -> None:
        workspace, releases = self._workspace, self._releases
        pythons = pythons_for(workspace, releases, self._needs)

        def choose() -> None:
            questions = [(end.uploaded, self._wanted(end)) for end in (releases.good, releases.bad)]
            workspace.python = choose_python(workspace, pythons, lambda _: questions)

        choose()
        with contextlib.suppress(BuildError):  # trying the ends will say why
            held = self._held(releases.bad.uploaded)
            names = {releases.package, *by_name(held.lines)}
            added = packages_to_add(workspace, self._needs, names, lambda: self._row(held))
            # What the script imports, it needs at the good end too, though only the bad end may require it.
            imported = names & set(map(package_of, self._needs.modules)) - {releases.package, *by_name(self._lines)}
            self._lines += [*added, *sorted(imported)]
            if added:
                choose()

    def _working_row(self) -> Row:
        attempts: list[tuple[Row, list[Failure]]] = []
        for surroundings in self._all_surroundings():
            row = self._row(surroundings)
            failures = statements.failures_at_ends(self._workspace, row, self._needs.modules)
            if not failures:
                return row
            log.info("With %s, %s", surroundings.description, describe(failures))
            attempts.append((row, failures))
            if len(failures) == 2 and all(failure.is_the_scripts for failure in failures):
                break
        row, failures = min(attempts, key=lambda each: (len(each[1]), not each[0].surroundings.view.as_of_each_release))
        if len(failures) == 2:
            raise TrackError(f"{self._workspace.request.script} fails at both ends: {describe(failures)}")
        return self._without_failing_end(row, failures[0])

    def _without_failing_end(self, row: Row, first: Failure) -> Row:
        whole, failures = row, [first]
        while failures and len(row.commits) > 2 and len(whole.commits) - len(row.commits) < MOST_SKIPPED_AT_AN_END:
            self._found.skipped[f"{self._releases.package} {failures[0].commit.name}"] = failures[0].reason
            row = replace(row, commits=[each for each in row.commits if each != failures[0].commit])
            failures = statements.failures_at_ends(self._workspace, row)
        if failures:
            remedy = "and so do the releases next to it" if len(whole.commits) > 2 else "so nothing can be compared"
            raise TrackError(f"{self._workspace.request.script} fails at one end, {remedy}: {describe([first])}")
        self._found.unmeasured_end = f"{self._releases.package} {first.commit.name}"
        return row

    def _all_surroundings(self) -> Iterator[Surroundings]:
        """Today's packages come last, for a script that is younger than the releases."""
        tried: list[Sequence[str]] = []

        def held_as_of(*dates: int) -> Iterator[Surroundings]:
            for date in dates:
                with contextlib.suppress(BuildError):
                    if (held := self._held(date)).lines not in tried:
                        tried.append(held.lines)
                        yield held

        yield from held_as_of(self._releases.bad.uploaded, self._releases.good.uploaded)
        yield self._own_dates()
        yield from held_as_of(0)

    def _held(self, date: int) -> Surroundings:
        """One set that both ends accept, if there is one. Raises BuildError."""
        releases, resolver = self._releases, self._workspace.resolver()
        lines = resolver.resolve(self._wanted(releases.bad), as_of=date)
        with contextlib.suppress(BuildError):
            accepted = resolver.resolve(self._wanted(releases.good), without(lines, [releases.package]), date)
            preferred = without([*without(lines, by_name(accepted)), *accepted], [releases.package])
            only_for_good = map(loosened, without(accepted, by_name(lines)))
            lines = resolver.resolve([*self._wanted(releases.bad), *only_for_good], preferred, date)
        day = datetime.fromtimestamp(date, UTC).date() if date else "today"
        return self._surroundings(f"{HELD}, as of {day}", without(lines, [releases.package]), as_of=date)

    def _own_dates(self) -> Surroundings:
        return self._surroundings(OWN_DATES, self._lines, as_of=0, is_dated=True)

    def _surroundings(self, text: str, lines: Sequence[str], as_of: int, is_dated: bool = False) -> Surroundings:
        view = self._releases.view(self._workspace.blank().pythons()[0])
        extras = [f".[{','.join(self._needs.extras)}]"] * bool(self._needs.extras)
        return Surroundings(text, [*lines, *extras], replace(view, as_of=as_of, as_of_each_release=is_dated))

    def _wanted(self, release: Release) -> list[str]:
        return [*self._lines, f"{self._releases.package}[{','.join(self._needs.extras)}]=={release.version}"]

    def _row(self, surroundings: Surroundings) -> Row:
        releases = self._releases
        return self._workspace.releases(releases.package, releases.good.version, releases.bad.version, surroundings)
