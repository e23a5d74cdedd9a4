"""A test's version: a digest of its code, its fixtures, and the suite's definitions that they name."""

import ast
import copy
import functools
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
Definition = tuple[str, str]  # a file, and a qualified name in it


class Versions:
    """Reads only the suite's own files, so that a test has one version at every commit and under every Python."""

    def __init__(self, suite_files: Iterable[Path]) -> None:
        self._files = {file for file in suite_files if file.suffix == ".py"}
        self._statements = functools.cache(_parse)
        self._bound = functools.cache(_names_bound)
        self._text = functools.cache(_text)
        self.of = functools.cache(self._version)

    def source(self, definition: Definition) -> str:
        file, name = Path(definition[0]), definition[1]
        body = self._statements(file) if file in self._files else []
        found = None
        for part in name.split("."):
            found = next((each for each in body if getattr(each, "name", None) == part), None)
            body = getattr(found, "body", [])
        return ast.unparse(found) if found else ""

    def _version(self, definitions: Sequence[Definition], id_shows_values: bool) -> str:
        """Where the node id shows the parameters' values, adding one leaves the other cases' versions alone."""
        test = definitions[0][1].rpartition(".")[2]
        waiting = [(Path(file), name.partition(".")[0]) for file, name in definitions]
        seen: set[tuple[Path, str]] = set()
        texts = set()
        while waiting:
            file, name = waiting.pop()
            if (file, name) in seen or file not in self._files:
                continue
            seen.add((file, name))
            for statement in self._statements(file):
                if name in self._bound(statement) or _is_module_setup(statement):
                    text, used = self._text(statement, test, id_shows_values)
                    waiting += [(file, each) for each in used]
                    waiting += self._imported(statement, name)
                    if not isinstance(statement, ast.Import | ast.ImportFrom):
                        texts.add(text)
        return hashlib.sha256(ascii(sorted(texts)).encode()).hexdigest()

    def _imported(self, statement: ast.stmt, name: str) -> Iterator[tuple[Path, str]]:
        """The definitions in the suite's helper modules that an import binds to `name`."""
        for alias in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
            if name != (alias.asname or alias.name.partition(".")[0]):
                continue
            package = getattr(statement, "module", None) or ""
            yield from ((file, alias.name) for file in self._modules_named(package))
            for file in self._modules_named(f"{package}.{alias.name}"):
                yield from ((file, each) for one in self._statements(file) for each in self._bound(one))

    def _modules_named(self, dotted: str) -> list[Path]:
        tail = "/" + dotted.strip(".").replace(".", "/")
        return [file for file in self._files if str(file).endswith((f"{tail}.py", f"{tail}/__init__.py"))]


def _parse(file: Path) -> list[ast.stmt]:
    try:
        return ast.parse(file.read_bytes()).body
    except (SyntaxError, ValueError):  # written for a newer Python than ours: its text stands in for it
        return [ast.Expr(ast.Call(ast.Constant(file.read_bytes()), [], []))]


def _is_module_setup(statement: ast.stmt) -> bool:
    """Such as `torch.set_num_threads(1)`."""
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)


def _names_bound(node: ast.AST) -> frozenset[str]:
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        return frozenset([node.name])
    if isinstance(node, ast.alias):
        return frozenset([node.asname or node.name.partition(".")[0]])
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return frozenset([node.id])
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        return frozenset()
    return frozenset().union(*map(_names_bound, ast.iter_child_nodes(node)))


def _text(statement: ast.stmt, test: str, id_shows_values: bool) -> tuple[str, frozenset[str]]:
    """Without comments, layout, other tests, and marks that only choose which cases run. Also the names in it."""
    ignored = ("mark.skip", "mark.xfail", *(["mark.parametrize"] if id_shows_values else []))
    statement = copy.deepcopy(statement)
    for node in ast.walk(statement):
        if isinstance(node, ast.ClassDef):
            node.body = [each for each in node.body if not _is_other_test(each, test)]
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            decorators = node.decorator_list
            node.decorator_list = [each for each in decorators if not any(map(ast.unparse(each).count, ignored))]
            if id_shows_values:
                _drop_fixture_parameters(node.decorator_list)
    return ast.unparse(statement), frozenset(node.id for node in ast.walk(statement) if isinstance(node, ast.Name))


def _is_other_test(node: ast.stmt, test: str) -> bool:
    return isinstance(node, _FUNCTIONS) and node.name.startswith("test") and node.name != test


def _drop_fixture_parameters(decorators: list[ast.expr]) -> None:
    for each in decorators:
        if isinstance(each, ast.Call) and ast.unparse(each.func).endswith("fixture"):
            each.keywords = [keyword for keyword in each.keywords if keyword.arg != "params"]
