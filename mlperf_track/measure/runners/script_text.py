"""Turn a script as people paste it, with prompts, magics and output, into plain Python with the same line numbers."""

import re
import textwrap
from dataclasses import dataclass, replace

DEFAULT_REPEATS = 7  # %timeit's -r

_PROMPT = re.compile(r"\s*(In ?\[[\d *]*\]:|>>>)( |$)")
_CONTINUATION = re.compile(r"\s*\.\.\.+:?( |$)")
_OUTPUT = re.compile(
    r"\s*(Out ?\[\d+\]:|CPU times: |Wall time: |Compiler +: |The slowest run took |```"
    r"|[\d.]+ \S+ (±|\+-) |\d+ loops?, best)"
)
_CELL_START = re.compile(r"\s*(# ?%%|# In ?\[|%%\w|```)")
_MAGIC = re.compile(r"(?P<indent>\s*)(?P<binding>[\w, ]+= *)?(?P<sign>%%|%|!)(?P<name>[\w./-]*)\s*(?P<rest>.*)")
_FLAG = re.compile(r"(-[qotc]*(?P<letter>[nrp]) *(?P<count>\d[\d_]*)|-v +\w+|-[qotc]+|--no-raise-error)(\s+|$)")
_TOKEN = re.compile(r"""#.*|\"\"\"|'''|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|[][(){}]""")
_WITHOUT_EFFECT = {"load_ext", "reload_ext", "autoreload", "matplotlib", "config", "watermark", "pip", "conda", "uv"}


@dataclass(frozen=True)
class Mark:
    """What `%time` or `%timeit` chose."""

    first_line: int
    last_line: int
    repeats: bool
    most_calls: int | None = None  # as its flags limit them


def plain_python(text: str) -> tuple[str, list[Mark]]:
    """Raises SyntaxError."""
    reader = _Reader()
    for line in text.split("\n"):
        reader.read(line)
    reader.end_cell()
    source = "\n".join(reader.lines)
    first = next((line for line in reader.lines if line.strip() and not line.lstrip().startswith("#")), "")
    return textwrap.dedent(source) if first[:1].isspace() else source, reader.marks


class _Reader:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.marks: list[Mark] = []
        self._cell: Mark | None = None  # an open %%time
        self._has_prompts = False  # from the first on, a line without one is output
        self._in_output = False  # below `Out[1]:`, until an empty line
        self._nesting = _Nesting()

    def read(self, line: str) -> None:
        if self._nesting.is_open:
            code = _after(_CONTINUATION, line) if self._has_prompts else None
            code = line if code is None else code
        else:
            code = self._without_magic(self._code_of(line))
        self._nesting.read(code)
        self.lines.append(code)

    def end_cell(self) -> None:
        if self._cell:
            self.marks.append(replace(self._cell, last_line=len(self.lines)))
        self._cell = None

    def _code_of(self, line: str) -> str:
        if (code := _after(_PROMPT, line)) is not None:
            self._has_prompts = True
            self.end_cell()
            return code
        if self._has_prompts:
            return _after(_CONTINUATION, line) or ""
        is_output = _OUTPUT.match(line) is not None
        if is_output or _CELL_START.match(line):
            self.end_cell()
        has_ended = not line.strip() or line.lstrip().startswith("%")
        self._in_output = (is_output and line.lstrip().startswith("Out")) or (self._in_output and not has_ended)
        return "" if is_output or self._in_output else line

    def _without_magic(self, code: str) -> str:
        magic = _MAGIC.fullmatch(code)
        if magic is None:
            return code
        number, name = len(self.lines) + 1, magic["name"]
        if name in _WITHOUT_EFFECT:
            return magic["indent"] + "pass"
        if name not in ("time", "timeit") or magic["sign"] == "!":
            message = f"{magic['sign']}{name} needs IPython: only %time and %timeit work here"
            raise SyntaxError(message, ("", number, 0, code))
        statement, most_calls = _without_flags(magic["rest"])
        repeats = name == "timeit" and most_calls != 1
        if magic["sign"] == "%%":  # the rest of its line is setup
            self._cell = Mark(number + 1, number + 1, repeats, most_calls)
        elif not statement:
            raise SyntaxError(f"%{name} needs a statement after it, or %%{name} for a cell", ("", number, 0, code))
        else:
            self.marks.append(Mark(number, number, repeats, most_calls))
        binding = magic["binding"] if name == "time" else ""  # %timeit would bind its own timings
        return magic["indent"] + (binding or "") + statement


def _after(prompt: re.Pattern[str], line: str) -> str | None:
    found = prompt.match(line)
    return line[found.end() :] if found else None


def _without_flags(text: str) -> tuple[str, int | None]:
    counts = {}
    while flag := _FLAG.match(text):
        if flag["letter"]:
            counts[flag["letter"]] = int(flag["count"].replace("_", ""))
        text = text[flag.end() :]
    return text, counts.get("n", 0) * counts.get("r", DEFAULT_REPEATS) or None


class _Nesting:
    """Within a string or brackets, `%` and `>>>` are Python's. `tokenize` needs text that is Python already."""

    def __init__(self) -> None:
        self._quote = ""
        self._depth = 0
        self._continued = False

    @property
    def is_open(self) -> bool:
        return bool(self._quote) or self._depth > 0 or self._continued

    def read(self, line: str) -> None:
        position, last = 0, ""
        while token := (re.compile(rf"\\.|{self._quote}") if self._quote else _TOKEN).search(line, position):
            position, last = token.end(), token[0]
            if last in ('"""', "'''"):
                self._quote = "" if self._quote else last
            self._depth += (last in ("(", "[", "{")) - (last in (")", "]", "}"))
        self._continued = line.endswith("\\") and not last.startswith("#")
