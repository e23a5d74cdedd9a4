"""A benchmark's version: a hash of the suite's code that it can reach, without comments or layout.

asv's own hash covers comments but not helpers, so it would split a series for a typo and
carry one across a changed model.
"""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

# The harness is left out of the hash, so that tidying it keeps every history.
# Raise this when a change to it moves the measurements.
HARNESS_REVISION = 1

BENCHMARK_PREFIXES = ("time_", "track_")
# These say which cases run and for how long, not what one call does.
_SCHEDULING = frozenset(
    {
        "axes",
        "smallest_size",
        "requires",
        "require_support",
        "shares_process",
        "rounds",
        "repeat",
        "timeout",
        "warmup_time",
    }
)
_NOT_CODE = frozenset({"annotation", "returns", "type_comment", "ctx", "kind"})
_HARNESS = __name__.rpartition(".")[0]
_SUITE = _HARNESS.rpartition(".")[0]


def version_of(module: str, class_name: str, method: str, revision: str) -> str:
    code: dict[tuple[str, str], str] = {}
    pending = [(module, class_name)]
    while pending:
        where = pending.pop()
        node = _definitions(where[0]).get(where[1])
        if where in code or node is None:
            continue
        if isinstance(node, tuple):
            code[where] = ""
            pending.append(node)
            continue
        parts = list(_parts(node, method))
        code[where] = "\n".join(map(_text, parts))
        pending += [(where[0], name) for part in parts for name in _names_used(part)]
    reached = sorted(text for text in code.values() if text)
    return hashlib.sha256(repr((HARNESS_REVISION, revision, reached)).encode()).hexdigest()[:16]


@cache
def _definitions(module: str) -> dict[str, ast.stmt | tuple[str, str]]:
    """Each top-level name's statement, or the (module, name) within the suite that it is imported from."""
    loaded = sys.modules[module]
    found: dict[str, ast.stmt | tuple[str, str]] = {}
    for node in ast.parse(Path(str(loaded.__file__)).read_bytes()).body:
        if isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), loaded.__package__)
            if origin in sys.modules and _within(origin, _SUITE) and not _within(origin, _HARNESS):
                found.update({alias.asname or alias.name: (origin, alias.name) for alias in node.names})
        else:
            found.update(dict.fromkeys(_defined_names(node), node))
    return found


def _within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def _defined_names(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return [use.id for use in ast.walk(node) if isinstance(use, ast.Name) and isinstance(use.ctx, ast.Store)]
    return []


def _parts(node: ast.stmt, method: str) -> Iterator[ast.AST]:
    """What of a definition counts: of a class, not its scheduling nor the benchmarks that `method` doesn't call."""
    if not isinstance(node, ast.ClassDef):
        yield node
        return
    yield from node.bases
    called = _attributes_used(node) | {method}
    for member in node.body:
        names = _defined_names(member)
        if names and all(n in called if n.startswith(BENCHMARK_PREFIXES) else n not in _SCHEDULING for n in names):
            yield member


@cache
def _names_used(node: ast.AST) -> set[str]:
    return {use.id for use in ast.walk(node) if isinstance(use, ast.Name)}


@cache
def _attributes_used(node: ast.AST) -> set[str]:
    return {use.attr for use in ast.walk(node) if isinstance(use, ast.Attribute)}


@cache
def _text(node: ast.AST) -> str:
    return repr(_canonical(node))


def _canonical(node: object) -> object:
    """Like ast.dump, but without docstrings and annotations, and the same on every Python."""
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, _canonical(value)) for name, value in ast.iter_fields(node) if name not in _NOT_CODE]
    return type(node).__name__, [(name, value) for name, value in fields if value is not None and value != []]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
