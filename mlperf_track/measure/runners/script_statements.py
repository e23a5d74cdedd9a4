"""A script as a list of statements, and which of them are cases."""

import ast
import hashlib
import importlib.util
import itertools
import platform
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlperf_track.measure.runners.script_text import Mark, plain_python
from mlperf_track.measure.worker.runners.script_tree import top_level
from mlperf_track.model.errors import TrackError

LARGEST_SCRIPT = 2**20  # bytes
LONGEST_TITLE = 120  # bytes: asv makes a file name of a case's name
_CODING = re.compile(r"\A(#.*\n)?[ \t]*#.*coding[:=].*")


@dataclass(frozen=True)
class Statement:
    """One top-level statement, or all that one `%time` covers."""

    nodes: int  # how many of `top_level`'s it takes
    line: int
    text: str
    title: str  # its text on one line, unique in the script
    version: str  # of its text and all above it
    is_import: bool
    is_case: bool
    mark: Mark | None


@dataclass(frozen=True)
class Script:
    source: str  # plain Python, with the file's line numbers
    statements: Sequence[Statement]


def read_script(path: Path) -> Script:
    """Raises TrackError."""
    if not path.is_file():
        raise TrackError(f"there is no script {path}")
    if path.stat().st_size > LARGEST_SCRIPT:
        raise TrackError(f"{path} is over {LARGEST_SCRIPT // 2**20} MB, too large for a script: try --command")
    if path.suffix == ".ipynb":
        raise TrackError(f"{path} is a notebook: save its cells as a script")
    try:
        text = importlib.util.decode_source(path.read_bytes())
    except (SyntaxError, UnicodeError, LookupError):
        raise TrackError(f"{path} is not in UTF-8, or the encoding that it declares: save it as UTF-8") from None
    try:
        source, marks = plain_python(_CODING.sub(r"\1#", text))  # it is UTF-8 from here on
        with warnings.catch_warnings(action="ignore"):
            compile(source, path.name, "exec", dont_inherit=True)
            nodes = top_level(ast.parse(source))
    except SyntaxError as error:
        where = f", line {error.lineno}" if error.lineno else ""
        raise TrackError(f"{path}{where}: {error.msg} (read by Python {platform.python_version()})") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise TrackError(f"{path} can't be read as Python: {error or 'it is nested too deeply'}") from None
    statements = list(_statements(source, nodes, marks))
    if not any(statement.is_case for statement in statements):
        raise TrackError(f"{path} has no statement to time: it calls and imports nothing")
    return Script(source, statements)


def imported_modules(source: str | bytes) -> set[str]:
    """Top-level names, from anywhere in the code."""
    names: set[str] = set()
    with warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names}


def _statements(source: str, nodes: Sequence[ast.stmt], marks: Sequence[Mark]) -> Iterator[Statement]:
    lines = source.encode().split(b"\n")  # columns count bytes
    by_line = {line: mark for mark in marks for line in range(mark.first_line, mark.last_line + 1)}
    has_choice = any(_mark_within(node, by_line) for node in nodes)
    above = hashlib.sha256()
    titles: Counter[str] = Counter()
    for key, members in itertools.groupby(nodes, lambda node: by_line.get(_first_line(node), node)):
        group = list(members)
        mark = key if isinstance(key, Mark) else _mark_within(group[0], by_line)
        text = "\n".join(_text(lines, node) for node in group)
        above.update(ascii((text, mark and mark.repeats and (mark.most_calls or "any"))).encode())
        title = title_of(text, LONGEST_TITLE)
        titles[title] += 1
        is_import = all(map(_is_import, group))
        does_work = not all(map(_is_inert, group))
        yield Statement(
            nodes=len(group),
            line=_first_line(group[0]),
            text=text,
            title=title if titles[title] == 1 else f"{title} #{titles[title]}",
            version=above.hexdigest(),
            is_import=is_import,
            is_case=mark is not None or (does_work and (is_import or not has_choice)),
            mark=mark,
        )


def _mark_within(node: ast.stmt, by_line: dict[int, Mark]) -> Mark | None:
    """A magic in a loop chooses the loop. One in a function chooses nothing that runs there."""
    first, last = node.lineno, node.end_lineno or node.lineno
    is_definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    has_mark = any(line in by_line for line in range(first, last + 1))
    return Mark(first, last, repeats=False) if has_mark and not is_definition else None


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _text(lines: Sequence[bytes], node: ast.stmt) -> str:
    own = list(lines[_first_line(node) - 1 : node.end_lineno])
    own[-1] = own[-1][: node.end_col_offset]
    own[0] = own[0][node.col_offset :]
    indent = re.compile(rb"\A[ \t]{0,%d}" % node.col_offset)
    return "\n".join(indent.sub(b"", line).decode().rstrip() for line in own)


def title_of(text: str, longest: int) -> str:
    """On one line, of at most that many bytes."""
    title = " ".join(text.split()).encode()
    return title.decode() if len(title) <= longest else title[: longest - 3].decode(errors="ignore") + "..."


def _is_import(node: ast.stmt) -> bool:
    if isinstance(node, ast.Try | ast.If):
        return all(map(_is_import, node.body))
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_inert(node: ast.stmt) -> bool:
    """No commit can change what it costs."""
    if isinstance(node, ast.ImportFrom):
        return node.module == "__future__"
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return not node.decorator_list and not any(isinstance(each, ast.Call) for each in ast.walk(node.args))
    if isinstance(node, ast.Assign) and not all(isinstance(target, ast.Name) for target in node.targets):
        return False
    if isinstance(node, ast.Assign | ast.Expr):
        return not any(isinstance(each, ast.Name) for each in ast.walk(node.value))
    return isinstance(node, ast.Pass)
