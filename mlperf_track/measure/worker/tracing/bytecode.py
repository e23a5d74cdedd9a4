"""What a piece of code names."""

from __future__ import annotations

import dis
from types import CodeType
from typing import Any, Iterator

_GLOBAL_OPERATIONS = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS")
_SIGNATURE = ("co_argcount", "co_kwonlyargcount", "co_varnames", "co_flags", "co_name", "co_filename", "co_firstlineno")

_known: dict[int, tuple[CodeType, list[tuple[str, Any]]]] = {}  # holds the code, so that no other takes its id


def global_chains(code: CodeType) -> set[tuple[str, ...]]:
    """Each global that the code names, with the attributes that follow it: `("torch", "nn", "Linear")`."""
    chains: list[list[str]] = []
    is_open = False
    for operation, argument in _instructions(code):
        if operation in _GLOBAL_OPERATIONS:
            chains.append([argument])
            is_open = True
        elif is_open and operation in ("LOAD_ATTR", "LOAD_METHOD"):
            chains[-1].append(argument)
        else:
            is_open = False
    return set(map(tuple, chains))


def only_tested(code: CodeType) -> set[str]:
    """The names that come only among the arguments of `isinstance` or `issubclass`, with no call between."""
    tested: set[str] = set()
    others: set[str] = set()
    is_in_test = False
    for operation, argument in _instructions(code):
        if operation.startswith("CALL"):
            is_in_test = False
        elif operation == "LOAD_GLOBAL" and argument in ("isinstance", "issubclass"):
            is_in_test = True
        elif "LOAD" in operation:
            names = argument if type(argument) is tuple else [argument]
            (tested if is_in_test else others).update(name for name in names if type(name) is str)
    return tested - others


def imports_in(code: CodeType, namespace: dict[str, Any]) -> Iterator[str]:
    """The full name of each module that the code's import statements name."""
    instructions = _instructions(code)
    for position, (operation, argument) in enumerate(instructions):
        if operation == "IMPORT_NAME":
            (_, level), (_, names) = instructions[position - 2 : position]
            package = str(namespace.get("__package__")).rsplit(".", level - 1)[0] if level else ""
            module = ".".join(filter(None, [package, argument]))
            yield from (module, module.partition(".")[0], *(f"{module}.{name}" for name in names or ()))


def wants_only_a_signature(code: CodeType) -> bool:
    """Each `__code__` that it takes is at once asked for its parameters or its place."""
    instructions = _instructions(code)
    following = [after for (_, name), (_, after) in zip(instructions, instructions[1:]) if name == "__code__"]
    return bool(following) and all(name in _SIGNATURE for name in following)


def words_in(code: CodeType) -> set[str]:
    """The names that the code uses, and the strings in it that could be one."""
    flat = (part for each in code.co_consts for part in (each if type(each) in (tuple, frozenset) else [each]))
    return {*code.co_names, *(each for each in flat if type(each) is str and each.isidentifier())}


def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    if id(code) not in _known:
        steps = [(each.opname, each.argval) for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        _known[id(code)] = code, steps
    return _known[id(code)][1]
