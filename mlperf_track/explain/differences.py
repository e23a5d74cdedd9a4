"""What else differs between two commits: packages, settings, hardware and files."""

import filecmp
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mlperf_track.measure.envs.distributions import installed, is_from_index
from mlperf_track.measure.envs.library import builds_library
from mlperf_track.measure.session import Session
from mlperf_track.measure.system import THREAD_VARIABLES
from mlperf_track.measure.turns import Sides
from mlperf_track.model.benchmarks import RunFacts
from mlperf_track.model.explanations import Difference, FunctionChange
from mlperf_track.project import Project

STORED = "{} (stored runs)"


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> list[Difference]:
    """What changed version comes before what came or went."""
    names = sorted(before.keys() | after.keys(), key=lambda name: (name not in before or name not in after, name))
    return [
        Difference(name, before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)
    ]


def moved_packages(project: Project, sides: Sides) -> list[Difference]:
    moved = differences(*(side.installation.dependencies for side in sides))
    if moved and builds_library(project):
        # What was built from the commit is no dependency of itself, though its version may name the commit.
        found = installed({module.root for module in sides[1].installation.expected.values()})
        return [each for each in moved if each.name not in found or is_from_index(found[each.name])]
    return sorted(moved, key=lambda package: package.name != project.name)


def moved_settings(sides: Sides, reported: Sequence[Mapping[str, str]]) -> list[Difference]:
    """`reported` is what each side's worker said of itself, if the case ran."""
    variables = (
        {name: side.installation.env[name] for name in THREAD_VARIABLES if name in side.installation.env}
        for side in sides
    )
    return [*(differences(*reported) if reported else ()), *differences(*variables)]


def moved_in_stored_runs(session: Session, base: str, head: str, sides: Sides) -> list[Difference]:
    """Both sides run here and now, but a step in a series may come from what changed between its runs."""
    before, after = (_newest_facts(session, commit) for commit in (base, head))
    if before is None or after is None:
        return []
    own_doing = {package.name for package in differences(*(side.installation.dependencies for side in sides))}
    packages = [each for each in differences(before.dependencies, after.dependencies) if each.name not in own_doing]
    moved = (*differences(before.system, after.system), *packages)
    return [replace(each, name=STORED.format(each.name)) for each in moved]


def mark_touched(changes: Sequence[FunctionChange], roots: Sequence[Sequence[str]]) -> tuple[FunctionChange, ...]:
    """By the installed files, which serves a library's commits, its releases and a change of pins alike."""

    def is_touched(file: str) -> bool:
        base, head = (next(filter(Path.is_file, (Path(root, file) for root in own)), None) for own in roots)
        return not filecmp.cmp(base, head, shallow=False) if base and head else base != head

    return tuple(replace(change, touched=is_touched(change.file)) for change in changes)


def _newest_facts(session: Session, commit: str) -> RunFacts | None:
    testbed = session.environment.testbed

    def relevance(facts: RunFacts) -> tuple[bool, bool, int]:
        return facts.machine == testbed.machine_name, facts.env_name == testbed.env_name, facts.measured_at

    return max(session.project.store.facts(commit), key=relevance, default=None)
