"""The order in which packages can go from one set of versions to another, with each set on the way installable."""

import graphlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

Group = tuple[str, ...]  # packages that can only move together. One that requires the others comes first


@dataclass(frozen=True)
class Package:
    version: str
    requires: Sequence[Requirement] = ()  # those that apply here


Packages = Mapping[str, Package]


def ordered_groups(moved: Collection[str], before: Packages, after: Packages) -> list[Group]:
    """Where there is a choice, a package moves before those that it requires: old releases seldom declare a cap."""
    no_later: dict[str, set[str]] = {name: set() for name in moved}  # what must have moved by the time that it does
    for name in moved:
        no_later[name].update(needed for needed in _unmet(name, after, before) if needed in no_later)
        for needed in no_later.keys() & set(_unmet(name, before, after)):
            no_later[needed].add(name)
    dependents = Counter(needed for name in moved for needed in _required(name, before, after))

    def rank(name: str) -> tuple[int, str]:
        return dependents[name], name

    groups = [tuple(sorted(names, key=rank)) for names in _cycles(no_later)]
    group_of = {name: group for group in groups for name in group}
    earlier = {group: {group_of[other] for name in group for other in no_later[name]} - {group} for group in groups}
    ranks = {group: rank(group[0]) for group in groups}
    for group in reversed([*graphlib.TopologicalSorter(earlier).static_order()]):  # what it waits for is as urgent
        ranks |= {other: min(ranks[other], ranks[group]) for other in earlier[group]}
    sorter = graphlib.TopologicalSorter(earlier)
    sorter.prepare()
    ready: set[Group] = set()
    order = []
    while ready := ready | set(sorter.get_ready()):
        order.append(min(ready, key=lambda group: (ranks[group], group)))
        ready.remove(order[-1])
        sorter.done(order[-1])
    return order


def _required(name: str, *sides: Packages) -> set[str]:
    return {canonicalize_name(each.name) for side in sides if name in side for each in side[name].requires}


def _unmet(name: str, own: Packages, other: Packages) -> Iterator[str]:
    """What the package has on its own side, and would lack on the other."""
    for requirement in own[name].requires if name in own else ():
        if _is_met(requirement, own) and not _is_met(requirement, other):
            yield canonicalize_name(requirement.name)


def _is_met(requirement: Requirement, packages: Packages) -> bool:
    package = packages.get(canonicalize_name(requirement.name))
    try:
        return package is not None and requirement.specifier.contains(package.version, prereleases=True)
    except InvalidVersion:
        return True


def _cycles(edges: Mapping[str, set[str]]) -> list[list[str]]:
    """The strongly connected components."""
    from scipy.sparse import csgraph, dok_array  # slow to import

    numbers = {name: number for number, name in enumerate(edges)}
    graph = dok_array((len(numbers), len(numbers)))
    for name, others in edges.items():
        for other in others:
            graph[numbers[name], numbers[other]] = 1
    members = defaultdict(list)
    for name, label in zip(numbers, csgraph.connected_components(graph, connection="strong")[1], strict=True):
        members[label].append(name)
    return list(members.values())
