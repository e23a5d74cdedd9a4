"""The statements that run when a module is imported: what each binds, reads and does."""

import ast
import copy
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

_Import = ast.Import | ast.ImportFrom
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_BLOCKS = ("body", "handlers", "orelse", "finalbody")


@dataclass(frozen=True)
class Statement:
    """Each name of an import is one, and so is the first line of a class, an `if` or a `try`."""

    owner: str  # the class whose body it is in, if any
    lines: range
    enclosing_lines: range  # of the outermost `if` or `try` around it, which decide whether it runs
    digest: str  # with those conditions
    members: str  # for a class, a digest of its body
    binds: frozenset[str]
    reads: frozenset[str]
    handles: frozenset[tuple[str, ...]]  # the dotted names that it calls, or passes to a call
    acts: bool  # it is there for something other than to bind a name
    imported: str | None = None  # for an import, the name that it takes from the module, if any


@dataclass(frozen=True)
class _Context:
    owner: str = ""
    digest: str = ""
    reads: frozenset[str] = frozenset()
    lines: range | None = None


def digest_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])


def statements_of(tree: ast.Module, docstrings: str) -> list[Statement]:
    """The tree's functions must have lost their bodies."""
    futures = (node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__")
    features = sorted(alias.name for node in futures for alias in node.names)
    return list(
        _Reader(docstrings, "annotations" not in features).block(tree.body, _Context(digest=digest_of(features)))
    )


class _Reader:
    def __init__(self, docstrings: str, evaluates_annotations: bool) -> None:
        self._docstrings = docstrings
        self._evaluates_annotations = evaluates_annotations
        self._times_bound: Counter[str] = Counter()

    def block(self, body: Iterable[ast.AST], context: _Context) -> Iterator[Statement]:
        for node in body:
            if isinstance(node, ast.ExceptHandler):
                yield from self.block(node.body, context)
            elif isinstance(node, _Import):
                yield from self._imports(node, context)
            elif isinstance(node, ast.ClassDef):
                yield from self._class(node, context)
            elif isinstance(node, ast.If | ast.Try):
                yield from self._branches(node, context)
            elif isinstance(node, ast.stmt) and not _does_nothing(node):
                yield self._statement(node, context)

    def _imports(self, node: _Import, context: _Context) -> Iterator[Statement]:
        for alias in node.names:
            alone = copy.copy(node)
            alone.names = [alias]
            yield replace(self._statement(alone, context), imported=alias.name)

    def _class(self, node: ast.ClassDef, context: _Context) -> Iterator[Statement]:
        owner = f"{context.owner}.{node.name}".removeprefix(".")
        members = list(self.block(node.body, replace(context, owner=owner)))
        yield from members
        header = self._statement(_without_blocks(node), context)
        yield replace(header, members=digest_of([member.digest for member in members]))

    def _branches(self, node: ast.If | ast.Try, context: _Context) -> Iterator[Statement]:
        context = replace(context, lines=context.lines or _lines(node))
        # In a `try`, each statement decides whether the next one runs.
        header = self._statement(node if isinstance(node, ast.Try) else _without_blocks(node), context)
        yield replace(header, binds=frozenset() if isinstance(node, ast.Try) else header.binds)
        for name in _BLOCKS:
            inner = replace(context, digest=digest_of(header.digest, name), reads=header.reads)
            yield from self.block(getattr(node, name, ()), inner)

    def _statement(self, node: ast.stmt, context: _Context) -> Statement:
        parts = list(self._evaluated(node))
        reads = {part.id for part in parts if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Store)}
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            reads.add(node.target.id)
        binds = frozenset(name for part in parts for name in _bound_by(part))
        text = ast.dump(node)
        # Where a name is bound again, it matters which binding a statement follows.
        order = sorted((name, self._times_bound[name]) for name in reads if self._times_bound[name] > 1)
        reads_docstring = "'__doc__', ctx=Load" in text and "'__doc__', ctx=Store" not in text
        self._times_bound.update(() if context.owner or isinstance(node, ast.Try) else binds)
        return Statement(
            context.owner,
            _lines(node),
            context.lines or _lines(node),
            digest_of(context.owner, context.digest, text, order, reads_docstring and self._docstrings),
            "",
            binds,
            frozenset(reads) | context.reads,
            frozenset(chain for part in parts for each in _handled_by(part) for chain in _chains(each)),
            any(map(_acts, parts)),
        )

    def _evaluated(self, node: ast.AST) -> Iterator[ast.AST]:
        yield node
        for field, value in ast.iter_fields(node):
            if self._evaluates_annotations or field not in ("annotation", "returns"):
                for child in value if isinstance(value, list) else [value]:
                    if isinstance(child, ast.AST):
                        yield from self._evaluated(child)


def _lines(node: ast.stmt) -> range:
    return range(first_line(node), (node.end_lineno or node.lineno) + 1)


def _without_blocks(node: ast.ClassDef | ast.If) -> ast.stmt:
    header = copy.copy(node)
    body_start = min(map(first_line, node.body), default=(node.end_lineno or 0) + 1)
    parts = [node.test] if isinstance(node, ast.If) else [*node.bases, *(each.value for each in node.keywords)]
    header.end_lineno = max(node.lineno, body_start - 1, *(part.end_lineno or 0 for part in parts))
    for name in _BLOCKS:
        if hasattr(header, name):
            setattr(header, name, [])
    return header


def _does_nothing(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        return [node.id]
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    return [node.name] if isinstance(node, _Definition) else []


def _acts(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute | ast.Subscript):
        return not isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.AugAssign):  # it may change another module's list in place
        return not (isinstance(node.target, ast.Name) and node.target.id == "__all__")
    is_call = isinstance(node, ast.Expr) and not _does_nothing(node)
    return is_call or isinstance(node, ast.For | ast.While | ast.With | ast.Raise)


def _handled_by(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Call):
        return [node]
    if isinstance(node, ast.comprehension):  # its variable may be called
        return [node.iter]
    return [*node.decorator_list] if isinstance(node, _Definition) else []


def _chains(node: ast.AST) -> Iterator[tuple[str, ...]]:
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id, *attributes
    else:
        yield from (chain for child in ast.iter_child_nodes(node) for chain in _chains(child))
