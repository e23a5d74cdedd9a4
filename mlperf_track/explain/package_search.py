"""Which of the packages that moved between two commits carries a change: bisect a history of package sets."""

import contextlib
import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mlperf_track.explain.moves import Group, Package, ordered_groups
from mlperf_track.explain.recording import both_sides
from mlperf_track.history.generated import write_history
from mlperf_track.measure.environments import Environment, Installation
from mlperf_track.measure.envs.base import Overrides, digest
from mlperf_track.measure.envs.distributions import in_environment, is_from_index, requirements_of
from mlperf_track.measure.envs.library import builds_library
from mlperf_track.measure.local import LocalExecutor
from mlperf_track.measure.session import Session
from mlperf_track.model.benchmarks import Commit
from mlperf_track.project import Project
from mlperf_track.report.text import counted
from mlperf_track.search.steps import Changes, Step, Steps, find_steps

log = logging.getLogger(__name__)

OWN_CODE = "the commit's own code"  # moves like a package


@dataclass(frozen=True)
class PackageSet:
    """What one commit of the generated history installs."""

    commit: str  # of the project's own history
    overrides: Overrides
    versions: Mapping[str, str]  # of all that it then holds


@dataclass(frozen=True)
class PackageHistory:
    """From one commit's packages to another's, a group at each commit."""

    session: Session
    commits: Sequence[Commit]
    sets: Mapping[str, PackageSet]  # by hash
    groups: Sequence[Group]  # what each commit after the first moves

    def search(self, changes: Changes) -> Steps:
        moved, comparisons = sum(map(len, self.groups)), math.ceil(math.log2(len(self.groups))) + 1
        what = f"{counted(moved, 'package')} that moved, in {counted(len(self.groups), 'group')}"
        log.info("Bisecting %s: about %s", what, counted(comparisons, "comparison"))
        return find_steps(self.session, self.commits, changes)

    def moved_in(self, step: Step) -> list[str]:
        """More than one group, where the sets between don't install or fail the case."""
        groups = self.groups[self.commits.index(step.before) : self.commits.index(step.after)]
        return [name for group in groups for name in group]

    def versions_at(self, commit: Commit) -> Mapping[str, str]:
        return self.sets[commit.hash].versions


def package_history(session: Session, base: str, head: str) -> PackageHistory:
    """Raises BuildError."""
    with both_sides(session.local, (base, head)) as sides:
        before, after = (_packages(session, side.installation) for side in sides)
        has_code = builds_library(session.project) or _runs_changed_code(session, sides[1].installation, base, head)
    old, new = ({name: each.version for name, each in side.items() if name != OWN_CODE} for side in (before, after))
    moved = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    groups = ordered_groups([*moved, *[OWN_CODE] * has_code], before, after) if moved or has_code else []
    sets, done = [PackageSet(base, {}, old)], set[str]()
    for group in groups:
        done.update(group)
        versions = {name: version for name, version in old.items() if name not in done}
        versions |= {name: new[name] for name in done & new.keys()}
        commit, its_own = (head, new) if OWN_CODE in done or group == groups[-1] else (base, old)
        overrides = {name: versions.get(name) for name in moved if versions.get(name) != its_own.get(name)}
        sets.append(PackageSet(commit, overrides, versions))
    return _with_session(session, sets, groups)


def _packages(session: Session, installation: Installation) -> dict[str, Package]:
    """What was built from the commit is no dependency of itself."""
    found, is_library = in_environment(installation.python), builds_library(session.project)
    packages = {}
    for name, version in installation.dependencies.items():
        is_own = is_library and name in found and not is_from_index(found[name])
        requires = requirements_of(found[name], session.environment.testbed.python) if name in found else []
        packages[OWN_CODE if is_own else name] = Package(version, requires)
    return packages


def _runs_changed_code(session: Session, installation: Installation, base: str, head: str) -> bool:
    changed = session.project.repository.changed_files(base, head) if installation.from_checkout else []
    return any(not str(session.project.config.settings.pins).endswith(path.rpartition("/")[2]) for path in changed)


def _with_session(session: Session, sets: Sequence[PackageSet], groups: Sequence[Group]) -> PackageHistory:
    """Its comparisons go to the cache: the project's own history has no place for them."""
    folder = session.project.cache / "package-sets"
    texts = [json.dumps([each.commit, each.overrides]) for each in sets]
    hashes = write_history(folder / "history.git", texts)
    names = ["the old packages", *(f"those up to {group[0]}" for group in groups)]
    commits = [Commit(hash, 0, tags=(name,)) for hash, name in zip(hashes, names, strict=True)]
    config = replace(session.project.config, repo=str(folder / "history.git"), results_dir=folder / "results")
    project, by_hash = Project(config, suite=session.project.suite), dict(zip(hashes, sets, strict=True))
    local = LocalExecutor(_PackageSets(project, session.environment, by_hash), session.local.suite)
    own_session = Session(project, local, local, session.options, session.thresholds)
    return PackageHistory(own_session, commits, by_hash, groups)


class _PackageSets(Environment):
    """The project's environment, for the commits of the generated history."""

    can_install = True

    def __init__(self, project: Project, real: Environment, sets: Mapping[str, PackageSet]) -> None:
        super().__init__(project, real.spec)
        self._real = real
        self._sets = sets
        self._in_slot: dict[int, str] = {}

    def content_key(self, commit_hash: str) -> str:
        wanted = self._sets[commit_hash]
        return digest(self._real.content_key(wanted.commit), wanted.overrides)

    def prefer_slot(self, commit_hash: str) -> int | None:
        held = (slot for slot, commit in list(self._in_slot.items()) if commit == commit_hash)
        wanted = self._sets[commit_hash]
        return next(held, None) if wanted.overrides else self._real.prefer_slot(wanted.commit)

    @contextlib.contextmanager
    def install(self, commit_hash: str, slot: int = 0, overrides: Overrides | None = None) -> Iterator[Installation]:
        wanted = self._sets[commit_hash]
        self._in_slot[slot] = commit_hash
        with self._real.install(wanted.commit, slot, {**wanted.overrides, **(overrides or {})}) as installation:
            yield installation
