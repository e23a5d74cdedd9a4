"""Import modules of the library, and describe what that leaves behind, as `reach.traces.ImportState`."""

from __future__ import annotations

import builtins
import gc
import hashlib
import importlib
import os
import re
from collections import Counter, defaultdict
from pathlib import PurePath
from types import CodeType, FrameType, FunctionType, MemberDescriptorType
from typing import Any

from .bytecode import global_chains, imports_in
from .case_trace import lines_by_file
from .objects import ATOMS, Objects, ancestors_of, is_class, is_module, members_of, qualified_name
from .places import Origin, namespace_of
from .tracer import Code, Site, Tracer

MOST_PARTS = 1_000_000  # of one value. A larger one counts as changed
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_BOOKKEEPING = {
    *("__builtins__", "__cached__", "__doc__", "__loader__", "__spec__", "__warningregistry__"),
    *("_abc_impl", "__firstlineno__", "__static_attributes__", "__dict__", "__weakref__", "__slotnames__"),
}


class ImportTracer(Tracer):
    """Also notes what each statement does while its module is imported."""

    def __init__(self, roots: dict[str, str], files: list[str], private_paths: list[str]) -> None:
        """`private_paths` differ between two installations of one commit."""
        self._private_paths = private_paths
        self._calls: defaultdict[Site, dict[int, Code]] = defaultdict(dict)
        self._outside: defaultdict[Site, set[str]] = defaultdict(set)
        self._reads: defaultdict[Site, set[tuple[str, str]]] = defaultdict(set)
        self._loads: defaultdict[Site, list[str]] = defaultdict(list)
        self._is_importing = False
        super().__init__(roots, files)

    def state_after(self, modules: list[str], variables: dict[str, str]) -> dict[str, Any]:
        os.environ.update(variables)
        self._is_importing = True
        for module in modules:
            importlib.import_module(module)
        self._is_importing = False
        is_seen = self.hooks.is_intact and not self.blind_spot
        self.is_active = False
        self.hooks.stop()
        try:
            gc.freeze()  # else collections would be most of the cost
            values = _Values(self, self._private_paths)
            sites = sorted({*self._calls, *self._outside, *self._reads, *self._loads})
            return {
                "is_seen": is_seen,
                "modules": values.of_modules(),
                "classes": values.of_classes(),
                "sites": [self._describe(site, values) for site in sites],
            }
        finally:
            self.resume()

    def on_other_code(self, code: CodeType, frame: FrameType) -> bool:
        caller = frame.f_back
        if self._is_importing and caller is not None:
            module = frame.f_globals.get("__name__")
            if code.co_name == "<module>":
                if self.places[code.co_filename] is Origin.PACKAGE and (site := self.site_of(caller)):
                    self._outside[site].add(f"import {module}")
            elif self.places[caller.f_code.co_filename] is Origin.LIBRARY:
                site = self.site_of(caller)
                if site and self.places[code.co_filename] is not Origin.WORKER:
                    self._outside[site].add(f"{module}.{code.co_name}")
        return False

    def on_call_for_import(self, site: Site, code: Code) -> None:
        self._calls[site][id(code[0])] = code

    def on_attribute_for_import(self, site: Site, file: str, name: str) -> None:
        self._reads[site].add((file, name))

    def on_import_for_import(self, site: Site, file: str) -> None:
        self._loads[site].append(file)

    def _describe(self, site: Site, values: _Values) -> dict[str, Any]:
        outside, reads = set(self._outside[site]), set(self._reads[site])
        for code, namespace in self._calls[site].values():
            chains = global_chains(code)
            outside.update(values.outside_name(namespace, chain) for chain in chains)
            outside.update(name for name in imports_in(code, namespace) if not values.is_library(name))
            if file := self.places.file_of(namespace):
                reads.update((file, chain[0]) for chain in chains)
        return {
            "file": site[0],
            "line": site[1],
            "functions": lines_by_file(self, self._calls[site].values()),
            "outside": sorted(outside - {""}),
            "reads": sorted(reads),
            "loads": self._loads[site],
        }


class _Values:
    def __init__(self, tracer: Tracer, private_paths: list[str]) -> None:
        self._places = tracer.places
        self._objects = Objects(tracer.places)
        self._private_paths = private_paths
        self._namespaces = {file: namespace_of(module) for file, (module, _) in tracer.modules.items()}
        self._packages = {str(each.get("__name__")).partition(".")[0] for each in self._namespaces.values()}
        self._classes: dict[int, type] = {}
        self._code_names: dict[int, str] = {}
        for file, (_, code) in tracer.modules.items():
            self._name_code(code, file)

    def is_library(self, module: str) -> bool:
        return module.partition(".")[0] in self._packages

    def of_modules(self) -> dict[str, dict[str, Any]]:
        return {file: self._of_members(namespace) for file, namespace in self._namespaces.items()}

    def of_classes(self) -> dict[str, list[dict[str, Any]]]:
        """Those within the modules' values, by their names in their modules."""
        described: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        done: set[int] = set()
        while waiting := [cls for key, cls in self._classes.items() if key not in done]:
            for cls in waiting:
                done.add(id(cls))
                members = {**members_of(cls), "__mro__": (type(cls), *ancestors_of(cls))}
                described[qualified_name(cls)].append(self._of_members(members))
        return described

    def outside_name(self, namespace: dict[str, Any], chain: tuple[str, ...]) -> str:
        """Empty for what is the library's own."""
        value, rest = namespace.get(chain[0], getattr(builtins, chain[0], None)), chain[1:]
        while rest and is_module(value) and not self._source_of(value):
            value, rest = namespace_of(value).get(rest[0]), rest[1:]
        source = self._source_of(value)
        return source and ".".join([source, *rest])

    def _source_of(self, value: object) -> str:
        if is_module(value):
            is_own = self._places.file_of(namespace_of(value)) is not None
        else:
            is_own = self._objects.is_own(value) or (type(value) is FunctionType and self._objects.label(value) is None)
        return "" if is_own else self._objects.label(value) or self._objects.label(type(value)) or ""

    def _of_members(self, members: dict[str, Any]) -> dict[str, Any]:
        kept = {str(name): value for name, value in list(members.items()) if name not in _BOOKKEEPING}
        return {name: (*self._of_value(value), self._is_plain_function(value, name)) for name, value in kept.items()}

    def _is_plain_function(self, value: object, name: str) -> bool:
        if type(value) is not FunctionType or "__wrapped__" in vars(value):
            return False
        return value.__code__.co_name == name and id(value.__code__) in self._code_names

    def _of_value(self, value: object) -> tuple[str, str, list[str], bool]:
        digest, classes, ids = hashlib.sha256(), set(), set()
        # Another package's object holds ids and line numbers. To make or change one counts as an effect anyway.
        for count, (part, first_time) in enumerate(self._objects.walk(value, into_packages=False)):
            if count > MOST_PARTS:
                digest.update(os.urandom(16))
                break
            if first_time is None and is_class(part) and self._objects.is_own(part):
                self._classes[id(part)] = part
                classes.add(qualified_name(part))
            ids.add(id(part))
            if not (type(part) is int and part in ids):  # a wrapper may note its own id
                digest.update(ascii(self._token(part) if first_time is None else first_time).encode())
        is_method = type(value) in (FunctionType, staticmethod, classmethod, property)
        source = self._places.file_of(namespace_of(value)) or self._source_of(value)
        return digest.hexdigest()[:16], source, sorted(classes), is_method

    def _token(self, part: Any) -> object:
        kind = type(part)
        if kind is str:
            for path in self._private_paths:
                part = part.replace(path, "")
        if kind in ATOMS:
            return (hex(part) if kind is int else part, kind)
        if (label := self._objects.label(part)) is not None:
            return label
        if kind is FunctionType:  # its body counts where it may run
            return self._code_names.get(id(part.__code__)) or (part.__module__, part.__qualname__)
        if issubclass(kind, PurePath):
            return self._token(str(part))
        if kind in (tuple, list, dict, set, frozenset):
            return kind, len(part)
        return self._objects.label(kind), _ADDRESS.sub("", _content(part))

    def _name_code(self, code: CodeType, name: str) -> None:
        """By its place among its namesakes, since lines move."""
        self._code_names[id(code)] = name
        namesakes: Counter[str] = Counter()
        for inner in code.co_consts:
            if type(inner) is CodeType:
                namesakes[inner.co_name] += 1
                self._name_code(inner, f"{name} {inner.co_name} {namesakes[inner.co_name]}")


def _content(value: Any) -> str:
    """What a built-in type holds besides other objects, such as the number in an IntEnum."""
    for base in (int, float, str, bytes, bytearray, range, re.Pattern, MemberDescriptorType):
        if issubclass(type(value), base):
            return base.__repr__(value)
    return ""
