"""From a release to its commit: bisect the library's repository between the two releases' tags."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from mlperf_track.explain.packages import responsible_packages
from mlperf_track.history.command import without_credentials
from mlperf_track.history.git import Repository
from mlperf_track.measure.envs.library import builds_library
from mlperf_track.measure.session import Options
from mlperf_track.model.addresses import is_url
from mlperf_track.model.benchmarks import Case, Selection
from mlperf_track.model.errors import TrackError
from mlperf_track.model.findings import Bisection, Difference, Explanation
from mlperf_track.project import Project
from mlperf_track.report.reasons import why_unresolved
from mlperf_track.search.bisect import bisect

log = logging.getLogger(__name__)


def trace_to_source(
    project: Project, found: Sequence[Explanation], options: Options, source_repo: str | None = None
) -> list[Explanation]:
    """For explanations of the same two commits. `source_repo` stands in for the configured repository."""
    groups: dict[Difference, list[Explanation]] = {}
    for explanation in found:
        if (package := _release_behind(project, explanation)) is not None:
            groups.setdefault(replace(package, speedup=None), []).append(explanation)
    traced: dict[Case, Explanation] = {}
    for package, explanations in groups.items():
        try:
            if (location := source_repo or _configured_repo(project, package.name)) is None:
                raise TrackError("name its repository in the config's source_repos, or with explain --source-repo")
            results = _trace(project.of_repo(location), package, explanations, options)
        except TrackError as error:
            note = f"The commits of {package.name} were not bisected: {error}"
            results = [replace(each, notes=(*each.notes, note)) for each in explanations]
        traced |= {each.case: each for each in results}
    return [traced.get(explanation.case, explanation) for explanation in found]


def release_tag(repository: Repository, package: str, version: str) -> str:
    """Such as `1.2.0`, `v1.2`, `release-1.2.0` or `name/v1.2.0`."""
    name = re.escape(package).replace(r"\-", "[-_.]")
    pattern = re.compile(rf"(?:(?:{name}|releases?|rel|version)[-_/@ ]?)?v?[._]?(\d.*)", re.IGNORECASE)
    tags = repository.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/tags").splitlines()
    # A repository of several packages gives each its own prefix, so a tag with this one's name wins.
    for tag in sorted(tags, key=lambda tag: not re.match(name, tag, re.IGNORECASE)):
        try:
            if (match := pattern.fullmatch(tag)) and Version(match[1].replace("_", ".")) == _public(version):
                return tag
        except InvalidVersion:
            continue
    raise TrackError(f"the repository has no tag for version {version}")


def _public(version: str) -> Version:
    return Version(Version(version).public)


def _release_behind(project: Project, explanation: Explanation) -> Difference | None:
    """The one package whose step from a version to another holds the change."""
    if explanation.evidence is None or not explanation.evidence.verdict.differs:
        return None
    moved = explanation.dependencies
    unweighed = [each for each in moved if each.speedup is None]
    tracked = [each for each in unweighed if project.releases and each.name == project.name]
    suspects = (
        responsible_packages(explanation)
        or tracked
        or (unweighed if len(moved) == 1 and not builds_library(project) else [])
    )
    return next((each for each in suspects if each.before and each.after), None)


def _configured_repo(project: Project, package: str) -> str | None:
    repo = project.source_repo(package)
    return repo if repo is None or is_url(repo) or repo.startswith("~") else str(project.config.folder / repo)


def _trace(source: Project, package: Difference, found: Sequence[Explanation], options: Options) -> list[Explanation]:
    if not options.budget.left:
        raise TrackError("the budget is spent")
    repository = source.repository
    tags = [release_tag(repository, package.name, str(version)) for version in (package.before, package.after)]
    good, bad = (repository.resolve(f"refs/tags/{tag}").hash for tag in tags)
    log.info("Bisecting %s between %s and %s", without_credentials(str(source.config.repo)), *tags)
    selection = Selection(tuple(f"^{re.escape(explanation.case.label)}$" for explanation in found))
    forward = bisect(source, f"{good}..{bad}", selection, options)
    # What only the older release's branch holds, the newer release has lost.
    fork = repository.merge_base(good, bad)
    at_fork = any(each.good.hash == good and each.commits == 1 for each in forward.unresolved)
    lost = bisect(source, f"{fork}..{good}", selection, options) if at_fork and fork != good else Bisection()
    return [_with_culprits(explanation, forward, lost, tags) for explanation in found]


def _with_culprits(explanation: Explanation, forward: Bisection, lost: Bisection, tags: Sequence[str]) -> Explanation:
    assert explanation.evidence is not None
    case, verdict = explanation.case, explanation.evidence.verdict
    causes = [c.commit for c in forward.culprits if c.evidence.case == case and c.evidence.verdict is verdict]
    missing = [c.commit for c in lost.culprits if c.evidence.case == case and c.evidence.verdict is not verdict]
    notes = [f"{commit.hash[:8]} is on the branch of {tags[0]} only: {tags[1]} lacks it." for commit in missing]
    if not (causes or missing):
        notes += [
            f"Bisecting stopped between {each.good.name} and {each.bad.name}: {why_unresolved(each)}."
            for each in forward.unresolved
            if each.case == case
        ] or [f"Built from the repository, {tags[0]} and {tags[1]} don't show the change: look at the packaging."]
    commits = tuple(dict.fromkeys([*causes, *missing]))
    return replace(explanation, source_commits=commits, notes=(*explanation.notes, *notes))
