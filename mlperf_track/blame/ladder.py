"""Follow the statements that changed: to the package, to its release, and on."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from mlperf_track.blame import statements
from mlperf_track.blame.commits import causes_in_release, explanations
from mlperf_track.blame.needs import ScriptNeeds
from mlperf_track.blame.pins import held
from mlperf_track.blame.ranges import ReleaseRange, find_range
from mlperf_track.blame.statements import Compared, statement_of
from mlperf_track.blame.workspace import Row, Workspace
from mlperf_track.explain.package_search import PackageHistory, package_history
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.bisections import Unresolved
from mlperf_track.model.blame import Blame, Cause, OpenQuestion
from mlperf_track.model.comparisons import Verdict
from mlperf_track.model.errors import TrackError
from mlperf_track.report.blame_digest import release_line, statement_line
from mlperf_track.report.reasons import reason_of, why_unresolved
from mlperf_track.search.spans import change_in
from mlperf_track.search.steps import Changes, Step, changes_of, find_steps

log = logging.getLogger(__name__)


class Ladder:
    """Adds what it finds to `found`, and logs each answer as it comes."""

    def __init__(self, workspace: Workspace, needs: ScriptNeeds, found: Blame) -> None:
        self._workspace = workspace
        self._needs = needs
        self._found = found
        self._by_case = {target.case: target for target in workspace.targets}

    def compare_ends(self, row: Row, targets: Sequence[Target]) -> Compared:
        """Returns the statements to follow."""
        compared = statements.compare_ends(row, targets)
        is_marked = any(each.mark for each in self._workspace.runner.script.statements)
        changed = statements.worth_following(compared, is_marked)
        for target, result in compared:
            statement = statement_of(target)
            self._found.ends[statement] = result
            if (target, result) in changed:
                log.info("%s", statement_line(statement, result))
            elif result.verdict.differs:
                self._found.notes.append(f"Line {statement.line} changed too, by too little time to be followed.")
            elif not result.found_nothing and result.verdict is not Verdict.SKIPPED:
                self._found.unresolved.append(OpenQuestion(statement, row.good.name, row.bad.name, reason_of(result)))
        return changed

    def follow_releases(
        self, row: Row, releases: ReleaseRange, changes: Changes, above: frozenset[str] = frozenset()
    ) -> None:
        """`above` are the packages that led here."""
        package = releases.package
        self._found.skipped |= releases.left_out(row.session.project.pythons()[0], self._workspace.request.prereleases)
        if len(row.commits) > 2:
            log.info(
                "Bisecting %d releases of %s, with %s", len(row.commits) - 1, package, row.surroundings.description
            )
        steps = find_steps(row.session, row.commits, changes)
        self._leave_open(steps.unresolved, lambda commit: f"{package} {commit.name}")
        self._name_unusable(row, package)
        for step in steps.found:
            log.info("%s", release_line(self._cause(step, package, step.before.name, step.after.name)))
        for together in _by_pair(steps.found):
            if own := self._without_dependencies_doing(row, together, above | {package}):
                self._found.causes += causes_in_release(self._workspace, row, releases, own)

    def follow_packages(self, row: Row, targets: Sequence[Target]) -> None:
        """For ends between which many packages may have moved."""
        changed = self.compare_ends(row, targets)
        if not self._workspace.imports_only:  # of so many, some import has always gained
            changed = [each for each in changed if not each[1].is_import or each[1].verdict is Verdict.SLOWER]
        for part in statements.lines_then_imports(changed):
            self._bisect_packages(row, changes_in(part))

    def _bisect_packages(self, row: Row, changes: Changes) -> None:
        history = package_history(row.session, row.good.hash, row.bad.hash)
        steps = history.search(changes) if len(history.groups) > 1 else None
        if steps is None:
            ends = history.commits[0], history.commits[-1]
            found = [Step(target, *ends, self._found.ends[statement_of(target)]) for target, _ in changes]
        else:
            found = list(steps.found)
            self._leave_open(steps.unresolved, lambda commit: commit.name)
        for together in _by_pair(found):
            self._follow_group(row, history, together, frozenset())

    def _without_dependencies_doing(self, row: Row, steps: Sequence[Step], above: frozenset[str]) -> list[Step]:
        """A release may have moved others with it. Follows those that carry a change, and returns the rest."""
        package = row.session.project.name
        history = package_history(row.session, steps[0].before.hash, steps[0].after.hash)
        if len(history.groups) < 2:
            return list(steps)
        inner = history.search(changes_of(steps)).found
        foreign = [step for step in inner if above.isdisjoint(history.moved_in(step))]
        for together in _by_pair(foreign):
            self._follow_group(row, history, together, above, f"It moved with {package} {steps[0].after.name}.")
        elsewhere = {step.target.case for step in foreign} - {step.target.case for step in inner if step not in foreign}
        return [step for step in steps if step.target.case not in elsewhere]

    def _follow_group(
        self, row: Row, history: PackageHistory, steps: Sequence[Step], above: frozenset[str], remark: str = ""
    ) -> None:
        """The releases of the package that requires the others take those along."""
        sets = history.versions_at(steps[0].before), history.versions_at(steps[0].after)
        moved, named = history.moved_in(steps[0]), self._workspace.request.package
        package = min(moved, key=lambda name: (name != named, not all(name in each for each in sets)))
        before, after = (each.get(package) for each in sets)
        with_others = f", with {', '.join(name for name in moved if name != package)}" * (len(moved) > 1)
        lines = ", ".join(f"line {statement_of(step.target).line}" for step in steps)
        note = f"{package} {before or 'absent'} → {after or 'absent'}{with_others} carries the change of {lines}."
        if named not in (None, package):
            note += f" It is a dependency: the cause is not in {named} itself."
        note = f"{note} {remark}".strip()
        log.info("Package: %s", note)
        self._found.notes.append(note)
        try:
            self._follow_versions(row, package, sets, changes_of(steps), above)
        except TrackError as error:
            pairs = [(step.target, step.evidence) for step in steps]
            explained = explanations(history.session, steps[0].before, steps[0].after, pairs)
            for step in steps:
                cause = replace(self._cause(step, package, before, after), explanation=explained[step.target.case])
                self._found.causes.append(replace(cause, notes=(f"Its releases were not bisected: {error}.",)))

    def _follow_versions(
        self, row: Row, package: str, sets: Sequence[Mapping[str, str]], changes: Changes, above: frozenset[str]
    ) -> None:
        if not all(package in each for each in sets):
            raise TrackError("only one side has the package")
        before, after = (Version(Version(each[package]).public) for each in sets)
        if before == after:
            raise TrackError("both sides have builds of one version")
        if after < before:
            self._found.notes.append(
                f"The slow side has the older {package}, so its releases show the opposite change."
            )
            before, after, changes = after, before, [(target, -change) for target, change in changes]
        workspace, failure = self._workspace, ""
        lines = row.surroundings.lines if package == workspace.request.package else _without_extras(row)
        releases = find_range(workspace, package, before, after, replace(self._needs, lines=lines))
        view = releases.view(row.session.project.pythons()[0])
        for versions in sets:
            around = held(versions, package, replace(row.surroundings, lines=lines))
            inner = workspace.releases(
                package, before, after, replace(around, view=replace(view, as_of=releases.bad.uploaded))
            )
            failures = statements.failures_at_ends(workspace, inner)
            if not failures:
                return self.follow_releases(inner, releases, changes, above)
            failure = statements.describe(failures)
        raise TrackError(failure)

    def _cause(self, step: Step, package: str, before: str | None, after: str | None) -> Cause:
        return Cause(statement_of(step.target), package, before, after, step.evidence)

    def _leave_open(self, unresolved: Iterable[Unresolved], name: Callable[[Commit], str]) -> None:
        for each in unresolved:
            statement = statement_of(self._by_case[each.case])
            self._found.unresolved.append(
                OpenQuestion(statement, name(each.good), name(each.bad), why_unresolved(each))
            )

    def _name_unusable(self, row: Row, package: str) -> None:
        names = {commit.hash: commit.name for commit in row.commits}
        versions = {target.benchmark.version for target in self._workspace.targets}
        for result in row.session.project.store.comparisons():
            if result.env_name == row.session.env_name and result.version in versions:
                for commit in names.keys() & set(result.unusable):
                    self._found.skipped[f"{package} {names[commit]}"] = result.reason.removeprefix("head: ")


def changes_in(compared: Compared) -> Changes:
    return [(target, change_in(result)) for target, result in compared]


def _without_extras(row: Row) -> list[str]:
    """They were those of the package that led here."""
    return [line for line in row.surroundings.lines if not line.startswith(".")]


def _by_pair(steps: Iterable[Step]) -> list[list[Step]]:
    groups = defaultdict(list)
    for step in steps:
        groups[step.before, step.after].append(step)
    return list(groups.values())
