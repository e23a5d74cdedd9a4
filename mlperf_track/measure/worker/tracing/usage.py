"""From the code that ran to all that it depends on: names, classes, and the functions that a later call may run."""

from __future__ import annotations

import gc
import inspect
import sys
from collections import defaultdict
from types import CodeType, FunctionType
from typing import Any, Collection, Iterable, Iterator, Mapping

from .bytecode import global_chains, imports_in, only_tested, words_in
from .objects import Objects, ancestors_of, attributes_of, is_class, is_module, members_of, qualified_name
from .places import OWN, loaded_namespaces, namespace_of
from .tracer import Code, Tracer

EVERY_NAME = "__dict__"
_TAKE_ANY_GLOBAL = {"globals", "eval", "exec"}
_MAKE_INSTANCE = {"__new__", "__init__", "__post_init__"}
_PLAIN_BASES = ("builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol")
_SHORTEST_PREFIX = 3


class Usage:
    def __init__(self, tracer: Tracer, in_calls: dict[int, Code]) -> None:
        """A branch that the traced calls didn't take may be taken by another, so what `in_calls` names is followed."""
        self._places = tracer.places
        self._objects = Objects(tracer.places)
        self.code = dict(tracer.ran)
        self.names: defaultdict[str, set[str]] = defaultdict(set)  # by file
        self.unimported: set[str] = set()  # modules that such a branch would import
        self._classes: dict[int, type] = {}
        self._walked: dict[tuple[int, bool], object] = {}
        self._followed: set[int] = set()
        self._waiting: list[Code] = []
        self._holders: dict[int, Mapping[str, Any]] = {}  # the members of classes and instances that a call may meet
        self._words = set(_MAKE_INSTANCE)  # that the followed code may ask of them
        self._prefixes: set[str] = set()  # of the names that it computes
        namespaces = {self._places.file_of(each): each for each in loaded_namespaces().values()}
        for file, names in tracer.attributes.items():
            self._use_names(namespaces.get(file, {}), names, follow=False)
        for code, namespace in tracer.ran.values():
            self._use_code(code, namespace, follow=False)
        self._use_live_objects(in_calls)
        self._waiting += in_calls.values()
        while self._waiting:
            while self._waiting:
                self._follow(*self._waiting.pop())
            self._follow_members()

    def classes(self) -> dict[str, bool]:
        """Each class in use, and whether it has a base from elsewhere, which may look any method up."""
        result: dict[str, bool] = {}
        for cls in self._classes.values():
            others = [base for base in ancestors_of(cls) if not self._objects.is_own(base)]
            is_extension = any(self._objects.label(base) not in _PLAIN_BASES for base in others)
            for name in map(qualified_name, self._own_ancestors(cls)):
                result[name] = result.get(name, False) or is_extension
        return result

    def _use_live_objects(self, in_calls: dict[int, Code]) -> None:
        """The classes whose methods ran, their instances, and the closures and defaults of the functions that ran."""
        gc.unfreeze()
        everything = gc.get_objects()
        kinds = set(map(type, everything))
        metaclasses = {kind for kind in kinds if issubclass(kind, type)}
        owners = set(self._owners_of_code_that_ran(each for each in everything if type(each) in metaclasses))
        own_kinds = filter(self._objects.is_own, kinds)
        active = {cls for cls in own_kinds if id(cls) in self._classes or not owners.isdisjoint(ancestors_of(cls))}
        for cls in owners | active:
            self._use_class(cls, follow=True)
        self._holders.update((id(each), attributes_of(each)) for each in everything if type(each) in active)
        modules = {namespace.get("__name__") for _, namespace in self.code.values()}
        by_code = defaultdict(list)
        for each in everything:
            if type(each) is FunctionType and each.__globals__.get("__name__") in modules:
                by_code[id(each.__code__)].append(each)
        for key, (function, *others) in by_code.items():
            if key in self.code and not others:  # of a decorator's many wrappers, only the names tell which ran
                self._use_value(function, follow=key in in_calls)

    def _owners_of_code_that_ran(self, classes: Iterable[type]) -> Iterator[type]:
        names = {code.co_name for code, _ in self.code.values()}
        for cls in filter(self._objects.is_own, classes):
            members = members_of(cls)
            parts = (part for name in names.intersection(members) for part, _ in self._objects.walk(members[name]))
            # A decorator's wrapper runs for many classes, so it says nothing of this one.
            codes = (part.__code__ for part in parts if type(part) is FunctionType and "__wrapped__" not in vars(part))
            if any(id(code) in self.code and code.co_name in members for code in codes):
                yield cls

    def _follow(self, code: CodeType, namespace: dict[str, Any]) -> None:
        if id(code) not in self._followed and code.co_flags & inspect.CO_OPTIMIZED:
            self._followed.add(id(code))
            self.code[id(code)] = code, namespace
            self._words |= words_in(code)
            self._prefixes.update(_prefixes_in(code))
            self._waiting += ((inner, namespace) for inner in code.co_consts if type(inner) is CodeType)
            self._use_code(code, namespace, follow=True)

    def _follow_members(self) -> None:
        """Also those that Python calls for an operator."""
        prefixes = ("__", *self._prefixes)
        for holder in list(self._holders.values()):
            for name, member in list(holder.items()):
                is_method = name != "__orig_bases__" and callable(member)
                if name in self._words or (is_method and str(name).startswith(prefixes)):
                    self._use_value(member, follow=True)

    def _use_code(self, code: CodeType, namespace: dict[str, Any], follow: bool) -> None:
        names, tested = {chain[0] for chain in global_chains(code)}, only_tested(code)
        if names & _TAKE_ANY_GLOBAL:
            names.add(EVERY_NAME)
        values = self._use_names(namespace, names, follow, tested)
        if not follow:
            return
        for name in imports_in(code, namespace):
            if name in sys.modules:
                values.append(sys.modules[name])
            else:
                self.unimported.add(name)
        words, seen = words_in(code), set()
        while values:  # what this code may ask of the modules that it names
            module = values.pop()
            if is_module(module) and id(module) not in seen and self._places.origin_of(namespace_of(module)) in OWN:
                seen.add(id(module))
                values += self._use_names(namespace_of(module), words & namespace_of(module).keys(), follow, tested)

    def _use_names(
        self, namespace: dict[str, Any], names: set[str], follow: bool, tested: Collection[str] = ()
    ) -> list[Any]:
        if (file := self._places.file_of(namespace)) is not None:
            self.names[file] |= names
        chosen = namespace.keys() - {"__builtins__"} if EVERY_NAME in names else names.intersection(namespace)
        for name in chosen:
            value = namespace[name]
            is_plain_test = name in tested and is_class(value) and "__subclasshook__" not in members_of(value)
            self._use_value(type(value) if is_plain_test else value, follow)
        return [namespace[name] for name in chosen]

    def _use_value(self, value: object, follow: bool) -> None:
        if (id(value), follow) in self._walked:
            return
        self._walked[id(value), follow] = value
        for part, _ in self._objects.walk(value):
            if is_class(part):
                self._use_class(part, follow)
            elif follow and type(part) is FunctionType and self._objects.is_own(part):
                self._waiting.append((part.__code__, part.__globals__))

    def _use_class(self, cls: type, follow: bool) -> None:
        for each in (*self._own_ancestors(cls), *self._own_ancestors(type(cls))):
            if follow:
                self._holders[id(each)] = members_of(each)
            if id(each) not in self._classes:
                self._classes[id(each)] = each
                for name, member in list(members_of(each).items()):
                    if not name.startswith("__"):
                        self._use_value(member, follow=False)

    def _own_ancestors(self, cls: type) -> list[type]:
        return list(filter(self._objects.is_own, ancestors_of(cls)))


def _prefixes_in(code: CodeType) -> Iterator[str]:
    """As in `getattr(self, f"visit_{kind}")`."""
    for text in code.co_consts if "getattr" in code.co_names else ():
        prefix = text.partition("%")[0].partition("{")[0] if type(text) is str else ""
        if prefix.isidentifier() and len(prefix) >= _SHORTEST_PREFIX:
            yield prefix
