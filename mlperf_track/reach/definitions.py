"""A Python file as its functions and statements, without comments or layout."""

import ast
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from mlperf_track.reach.statements import Statement, digest_of, first_line, statements_of

_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Function:
    key: str  # its qualified name, and its place among namesakes
    lines: range
    digest: str  # without its docstring, and without the bodies of the functions in it


@dataclass(frozen=True)
class Definitions:
    functions: list[Function]  # each after those in it
    statements: list[Statement]  # that run at import, in order
    docstrings: str  # a digest

    @cached_property
    def digests(self) -> dict[str, str]:
        """By the keys that `keys_at` gives."""
        return {each.key: each.digest for each in self.functions} | dict.fromkeys(self.top_level, "")

    @cached_property
    def top_level(self) -> list[str]:
        return [statement.digest for statement in self.statements]

    @cached_property
    def bindings(self) -> dict[tuple[str, str], list[str]]:
        """The statements that bind each name of the module, whose owner is empty, and of each class."""
        bindings = defaultdict(list)
        for statement in self.statements:
            for name in statement.binds:
                bindings[statement.owner, name].append(statement.digest)
        return dict(bindings)

    def keys_at(self, lines: Iterable[int]) -> Iterator[str]:
        """Of the code that starts at each line. A lambda is part of its function, or else of its statement."""
        for line in lines:
            if function := next((each for each in self.functions if line in each.lines), None):
                yield function.key
            else:
                yield from (statement.digest for statement in self.statements if line in statement.lines)

    def defines_like(self, other: "Definitions") -> bool:
        """At most the bodies of functions differ."""
        return (self.top_level, self.docstrings) == (other.top_level, other.docstrings)

    def is_like(self, other: "Definitions") -> bool:
        return self.digests == other.digests and self.defines_like(other)


def parse(source: bytes, python: tuple[int, int]) -> Definitions | None:
    """None if that Python would refuse the file, or this one can't read it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, feature_version=python)
            compile(tree, "", "exec", dont_inherit=True)  # for the errors that only the compiler finds
        docstrings = digest_of(_take_docstrings(tree))
        functions = list(_take_functions(tree, "", Counter()))
        return Definitions(functions, statements_of(tree, docstrings), docstrings)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _take_docstrings(tree: ast.Module) -> list[object]:
    taken: list[object] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | _Function) and ast.get_docstring(node, clean=False) is not None:
            taken.append((getattr(node, "name", ""), ast.dump(node.body.pop(0))))
    return taken


def _take_functions(parent: ast.AST, scope: str, namesakes: Counter[str]) -> Iterator[Function]:
    """Leaves of each function only what runs when it is defined, and whether it is a generator."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.expr):
            continue
        is_scope = isinstance(node, ast.ClassDef | _Function)
        name = f"{scope}{node.name}" if is_scope else ""  # type: ignore[attr-defined]
        yield from _take_functions(node, f"{name}." if is_scope else scope, namesakes)
        if isinstance(node, _Function):
            namesakes[name] += 1
            key = name if namesakes[name] == 1 else f"{name} ({namesakes[name]})"
            text = ast.dump(node)
            yield Function(key, range(first_line(node), (node.end_lineno or 0) + 1), digest_of(text))
            node.body = [ast.Pass()] if "Yield(" in text or "YieldFrom(" in text else []
