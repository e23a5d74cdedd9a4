"""A script's syntax tree, as both halves of the runner see it."""

from __future__ import annotations

import ast
from types import CodeType
from typing import Sequence

_MAIN_GUARDS = {
    ast.dump(ast.parse(test, mode="eval").body) for test in ("__name__ == '__main__'", "'__main__' == __name__")
}
FUNCTION = "<timed statement>"


def top_level(module: ast.Module) -> list[ast.stmt]:
    """With the body of `if __name__ == "__main__":` in its place."""
    nodes: list[ast.stmt] = []
    for node in module.body:
        nodes += node.body if isinstance(node, ast.If) and ast.dump(node.test) in _MAIN_GUARDS else [node]
    return nodes


def as_module(nodes: Sequence[ast.stmt], filename: str, flags: int) -> CodeType:
    opening = ast.copy_location(ast.Pass(), nodes[0])  # else a string would become the module's docstring
    is_string = isinstance(nodes[0], ast.Expr) and isinstance(nodes[0].value, ast.Constant)
    module = ast.Module([opening, *nodes] if is_string else list(nodes), [])
    code: CodeType = compile(module, filename, "exec", flags, dont_inherit=True)
    return code


def as_function(nodes: Sequence[ast.stmt], filename: str, flags: int) -> CodeType:
    """As under `%timeit`, what it assigns stays local. It returns the result of its last statement."""
    last = nodes[-1]
    result = ast.copy_location(ast.Return(result_of(last)), last)
    function = ast.parse("def function(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    function.name, function.body = FUNCTION, [*(nodes[:-1] if isinstance(last, ast.Expr) else nodes), result]
    module = as_module([ast.fix_missing_locations(ast.copy_location(function, nodes[0]))], filename, flags)
    return next(each for each in module.co_consts if isinstance(each, CodeType))


def result_of(node: ast.stmt) -> ast.expr:
    """An expression's value, or what an assignment has bound."""
    if isinstance(node, ast.Expr):
        return node.value
    targets = node.targets[:1] if isinstance(node, ast.Assign) else []
    targets = [node.target] if isinstance(node, (ast.AugAssign, ast.AnnAssign)) and node.value else targets
    parts = [part for target in targets for part in ast.walk(target)]
    names = [part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]
    return ast.parse(", ".join(names) or "None", mode="eval").body
