"""What differs between two commits once the library is imported."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from mlperf_track.reach.contents import Contents
from mlperf_track.reach.definitions import Definitions
from mlperf_track.reach.difference import Difference
from mlperf_track.reach.effects import Effects, Name
from mlperf_track.reach.traces import ImportState, Value

Member = tuple[str, str]  # a class, and a name in it


@dataclass(frozen=True)
class ImportChanges:
    why_all_are_reached: str = ""
    names: set[Name] = field(default_factory=set)
    members: dict[Member, bool] = field(default_factory=dict)  # → whether it is a method wherever it exists
    escaped: set[Member] = field(default_factory=set)  # those that any case may use with no sign of it in its trace
    files: frozenset[str] | None = None  # that were imported at the base; None in a guess


def guessed(difference: Difference, imported: frozenset[str]) -> ImportChanges:
    """From the changed statements alone. No proof: it only tells a search where to look first."""
    changes = ImportChanges()
    for file in imported.intersection(difference.files):
        both = difference.definitions(file)
        before, after = ([each.digest for each in side.statements if each.acts] for side in both) if both else ([], [])
        if before != after:
            return ImportChanges(f"the statements of {file} changed")
        rebound = difference.rebound(file)
        for statement in both[1].statements if both else ():
            if any(("", name) in rebound for name in statement.reads):
                rebound.update((statement.owner, name) for name in statement.binds)
        changes.names.update((file, name) for owner, name in rebound if not owner)
        changes.members.update({(owner, name): False for owner, name in rebound if owner})
    return changes


def compared(difference: Difference, base: ImportState | None, head: ImportState | None) -> ImportChanges:
    """A state is None where the imports failed."""
    if base is None or head is None or not (base.is_seen and head.is_seen):
        return ImportChanges("the library's import failed, or couldn't be traced")
    old_modules, new_modules = _modules(difference, difference.base, base), _modules(difference, difference.head, head)
    if old_modules is None or new_modules is None:
        return ImportChanges("an imported file isn't understood")
    before, after = Effects(base, old_modules), Effects(head, new_modules)
    if place := _first_difference(before.in_order, after.in_order):
        return ImportChanges(f"{place} acts at import, and changed")
    names, rebound_members = _rebound(difference, after, new_modules)
    for file in base.modules.keys() | head.modules.keys():
        names.update((file, name) for name in _differing(base.modules.get(file, {}), head.modules.get(file, {})))
    if read := names & before.reads:
        return ImportChanges("{1} of {0} changed, and is used by a statement that acts at import".format(*min(read)))
    members = _changed_members(base, head, rebound_members)
    escaped = {(cls, name) for cls, name in members if cls in before.classes and not _shows_in_traces(base, cls, name)}
    return ImportChanges("", names, members, escaped, frozenset(base.modules))


def _shows_in_traces(base: ImportState, cls: str, name: str) -> bool:
    """However a case came by the class, to call such a method makes it a class in use."""
    namesakes = base.classes.get(cls, ())
    return bool(namesakes) and all(name in members and members[name].is_plain_function for members in namesakes)


def _modules(difference: Difference, contents: Contents, state: ImportState) -> dict[str, Definitions] | None:
    modules = {file: found for file in state.modules if (found := difference.parser.definitions(contents, file))}
    return modules if len(modules) == len(state.modules) else None


def _first_difference(before: list[tuple[str, str]], after: list[tuple[str, str]]) -> str:
    old, new = ([digest for _, digest in side] for side in (before, after))
    if old == new:
        return ""
    alone = (place for side, other in ((after, set(old)), (before, set(new))) for place, d in side if d not in other)
    return next(alone, "the order of what")


def _rebound(
    difference: Difference, effects: Effects, modules: Mapping[str, Definitions]
) -> tuple[set[Name], set[Member]]:
    """What changed statements bind, and those that read it. The values would miss what native objects hold."""
    readers: defaultdict[Name, list[tuple[str, str, str]]] = defaultdict(list)
    for file, module in modules.items():
        for statement in module.statements:
            for read in effects.reads_of(file, statement):
                readers[read] += ((file, statement.owner, bound) for bound in statement.binds)
    waiting = [(file, *key) for file in difference.files if file in modules for key in difference.rebound(file)]
    found = set()
    while waiting:
        file, owner, name = binding = waiting.pop()
        if binding not in found:
            found.add(binding)
            waiting += () if owner else readers[file, name]
    names = {(file, name) for file, owner, name in found if not owner}
    return names, {(owner, name) for _, owner, name in found if owner}


def _changed_members(base: ImportState, head: ImportState, rebound: set[Member]) -> dict[Member, bool]:
    changed = set(rebound)
    for cls in base.classes.keys() & head.classes.keys():
        old, new = base.classes[cls], head.classes[cls]
        changed.update((cls, name) for pair in zip(old, new, strict=False) for name in _differing(*pair))
        if len(old) != len(new):
            changed.add((cls, "__mro__"))

    def is_method(cls: str, name: str) -> bool:
        values = [each[name] for state in (base, head) for each in state.classes.get(cls, ()) if name in each]
        return bool(values) and all(value.is_method for value in values)

    return {member: is_method(*member) for member in changed}


def _differing(before: Mapping[str, Value], after: Mapping[str, Value]) -> set[str]:
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
