"""Look into values without running any of their code."""

from __future__ import annotations

import gc
import logging
import sys
import weakref
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any, Iterator, Mapping

from .places import OWN, Origin, Places, loaded_namespaces, namespace_of

ATOMS = (type(None), bool, int, float, complex, str, bytes)
_PLAIN = (*ATOMS, tuple, list, dict, set, frozenset)
_HEAP_TYPE = 1 << 9


class Objects:
    """A walk stops at modules, classes, and what other packages export."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._exported: dict[int, str] = {}  # by a value's id: a module of another package that holds it
        namespaces = loaded_namespaces()
        self._namespaces = {id(namespace): name for name, namespace in namespaces.items()}
        self._own_modules = {name for name, each in namespaces.items() if places.origin_of(each) in OWN}
        for module in sorted(namespaces.keys() - self._own_modules, reverse=True):
            self._exported.update(dict.fromkeys(map(id, namespaces[module].values()), module))

    def is_own(self, value: object) -> bool:
        """Whether the library or the suite defines this class or function, or the class of this instance."""
        if type(value) is FunctionType:
            return self._places.origin_of(value.__globals__) in OWN
        cls: Any = value if is_class(value) else type(value)
        if not type.__getattribute__(cls, "__flags__") & _HEAP_TYPE:
            return False
        return _text(members_of(cls).get("__module__")) in self._own_modules

    def label(self, value: Any) -> str | None:
        """The name of a value at which a walk stops."""
        if is_module(value):
            return _text(namespace_of(value).get("__name__"))
        if is_class(value):
            module = members_of(value).get("__module__") or type.__getattribute__(value, "__module__")
            return f"{_text(module)}.{qualified_name(value)}"
        if type(value) in (CodeType, FrameType):
            return type(value).__name__
        if type(value) is dict:
            return self._namespaces.get(id(value))
        if type(value) in _PLAIN or id(value) not in self._exported or self.is_own(value):
            return None
        if type(value) in (FunctionType, BuiltinFunctionType) and value.__module__:
            return f"{value.__module__}.{value.__qualname__}"
        module = self._exported[id(value)]
        return f"{module}.{next(name for name, each in namespace_of(sys.modules[module]).items() if each is value)}"

    def walk(self, root: object, into_packages: bool = True) -> Iterator[tuple[Any, int | None]]:
        """Each value within `root`, in a repeatable order. One that comes again has the number of its first time."""
        seen: dict[int, tuple[int, object]] = {}  # holds the value, so that no other takes its id
        waiting = [root]
        while waiting:
            value = waiting.pop()
            if type(value) in ATOMS:
                yield value, None
            elif id(value) in seen:
                yield value, seen[id(value)][0]
            else:
                seen[id(value)] = len(seen), value
                yield value, None
                if self.label(value) is None and (into_packages or not self._is_a_packages_object(value)):
                    waiting += reversed(self._parts(value))

    def _is_a_packages_object(self, value: object) -> bool:
        module = sys.modules.get(_text(members_of(type(value)).get("__module__")))
        return self._places.origin_of(namespace_of(module)) is Origin.PACKAGE and not issubclass(type(value), _PLAIN)

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind is FunctionType:
            return [value.__defaults__, value.__kwdefaults__, value.__closure__, value.__dict__]
        if issubclass(kind, logging.Logger):  # each knows all the others
            return [value.name, value.level, value.disabled, value.propagate, len(value.handlers)]
        if issubclass(kind, PurePath):  # it keeps its text in pieces, and caches
            return []
        if issubclass(kind, weakref.ref):
            return [weakref.ref.__call__(value)]
        if kind in (set, frozenset):
            return sorted(value, key=lambda each: repr(each) if type(each) in ATOMS else self.label(each) or "")
        items = [part for item in dict.items(value) for part in item] if issubclass(kind, dict) else []
        if kind is dict:
            return items
        attributes_of(value)  # from now on, the collector reports them with their names
        return [*items, *gc.get_referents(value)]


def is_class(value: object) -> bool:
    """`isinstance` would ask a proxy for its `__class__`."""
    return issubclass(type(value), type)


def is_module(value: object) -> bool:
    return issubclass(type(value), ModuleType)


def members_of(cls: type) -> Mapping[str, Any]:
    return type.__dict__["__dict__"].__get__(cls)  # type: ignore[no-any-return]


def ancestors_of(cls: type) -> tuple[type, ...]:
    return tuple(type.__dict__["__mro__"].__get__(cls) or ())


def qualified_name(cls: type) -> str:
    return str(type.__dict__["__qualname__"].__get__(cls))


def attributes_of(instance: object) -> dict[str, Any]:
    try:
        attributes = object.__getattribute__(instance, "__dict__") if type(instance).__dictoffset__ else {}
    except Exception:  # a class can make `__dict__` a property
        return {}
    return attributes if type(attributes) is dict else {}


def _text(value: object) -> str:
    return value if type(value) is str else ""
