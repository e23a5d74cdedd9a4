"""Google Benchmark's CSV, with the lines that the program prints above it, and as spreadsheets save it again."""

import csv
import io
import re
from dataclasses import dataclass, field

from mlperf_track.model.benchmarks import Commit
from mlperf_track.store.importers.google_benchmark import Context, Row, add_run
from mlperf_track.store.importers.source import Source

_HEADER = re.compile(r"""^(?=.*\bname\b).*?(?P<delimiter>[,;\t|])[ "]*real[_ ]time\b""", re.I | re.M)
_NEEDED = {"name", "real_time", "time_unit"}
_NOT_COUNTERS = {*_NEEDED, "iterations", "cpu_time", "label", "error_occurred", "error_message", ""}
_TRUE = {"true", "1", "wahr", "vrai", "verdadero", "vero"}  # a spreadsheet translates it
_INCOMPLETE = "a line that is no whole row"

_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*")
_CORES = re.compile(r"Run on \((\d+) X ")
_CACHE = re.compile(r"(L\d \w+ \d+) ?K(iB)?\b")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.])\d{3}")  # or with three decimals
_POINT_GROUPS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+")
_DECIMAL_COMMA = re.compile(r"-?(\d+|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?", re.I)
_DECIMAL_POINT = re.compile(r"-?(\d+|\d{1,3}(,\d{3})+)\.\d+(e[-+]?\d+)?|-?\d{1,3}(,\d{3}){2,}", re.I)


@dataclass
class _Table:
    preamble: list[str]
    header: list[str]
    rows: list[tuple[int, dict[str, str]]] = field(default_factory=list)  # each with its line


def is_google_csv(text: str) -> bool:
    return any(map(_HEADER.match, text.splitlines()))


def read_google_csv(text: str, commit: Commit | None, saved_at: float) -> Source:
    """A file holds several runs if programs appended to it. Raises ValueError."""
    source = Source()
    for table in _tables(text, source):
        numbers = _Numbers([cells for _, cells in table.rows])
        rows = [_row(cells, numbers, line) for line, cells in table.rows]
        add_run(source, _context(table.preamble), rows, commit, saved_at)
    return source


def _tables(text: str, source: Source) -> list[_Table]:
    lines = io.StringIO(text, newline=None).readlines()
    start, found = next((number, found) for number, line in enumerate(lines) if (found := _HEADER.match(line)))
    delimiter = found["delimiter"]
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    tables: list[_Table] = []
    remarks = [line.strip(f'{delimiter}" \n') for line in lines[:start]]
    try:
        for padded in reader:
            cells = [cell.strip() for cell in padded]
            if header := _as_header(cells):
                tables.append(_Table(remarks, header))
                remarks = []
            elif not tables:
                raise ValueError(f"its header in line {start + 1} needs the columns {', '.join(sorted(_NEEDED))}")
            elif _is_result(named := dict(zip(tables[-1].header, cells, strict=False))):
                if any(cells[len(tables[-1].header) :]):
                    raise ValueError(f"line {start + reader.line_num} has more cells than the header")
                tables[-1].rows.append((start + reader.line_num, named))
            elif any(cells):
                remarks.append(delimiter.join(filter(None, cells)))
                source.left_out[_INCOMPLETE] += bool(named.get("iterations", "").isdecimal())
    except csv.Error as error:
        raise ValueError(f"line {start + reader.line_num} is not valid CSV ({error})") from None
    return tables


def _as_header(cells: list[str]) -> list[str] | None:
    """Counters keep their spelling."""
    plain = [cell.lower().replace(" ", "_") for cell in cells]
    if not _NEEDED.issubset(plain):
        return None
    is_known = (name in _NOT_COUNTERS or name in ("bytes_per_second", "items_per_second") for name in plain)
    return [name if known else cell for cell, name, known in zip(cells, plain, is_known, strict=True)]


def _is_result(cells: dict[str, str]) -> bool:
    has_outcome = cells.get("real_time") or cells.get("error_occurred") or cells.get("time_unit")
    return bool(cells.get("name") and has_outcome and "time_unit" in cells)


def _is_numeric(column: str) -> bool:
    return column in ("real_time", "cpu_time") or column not in _NOT_COUNTERS


class _Numbers:
    """The program writes decimal points, but a spreadsheet may write commas, and group the digits."""

    def __init__(self, rows: list[dict[str, str]]) -> None:
        cells = [cell for row in rows for column, cell in row.items() if _is_numeric(column)]
        counts = [row.get("iterations", "") for row in rows]
        clear = [cell for cell in cells if not _GROUPED.fullmatch(cell)]
        self._has_commas = any(map(_DECIMAL_COMMA.fullmatch, clear))
        self._has_points = any(map(_DECIMAL_POINT.fullmatch, clear))
        self._groups_by_points = self._has_commas or any(map(_POINT_GROUPS.fullmatch, clear + counts))

    def plain(self, cell: str, line: int) -> str:
        """As `float` reads it."""
        cell = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", cell)
        if grouped := _GROUPED.fullmatch(cell):
            is_unclear = self._has_commas == self._has_points if grouped[1] == "," else self._groups_by_points
            if is_unclear:
                fix = "Save the file with decimal points and no grouping of digits"
                raise ValueError(f"{cell} in line {line} may have three decimals, or be in the thousands. {fix}")
            return cell.replace(",", "." if self._has_commas else "")
        if _DECIMAL_COMMA.fullmatch(cell) or _POINT_GROUPS.fullmatch(cell):
            return cell.replace(".", "").replace(",", ".")
        return cell.replace(",", "") if _DECIMAL_POINT.fullmatch(cell) else cell


def _row(cells: dict[str, str], numbers: _Numbers, line: int) -> Row:
    failed = cells.get("error_occurred", "").lower() in _TRUE
    iterations = re.sub(r"[.,]0{1,2}$|\D", "", cells.get("iterations", ""))
    counters = {key: numbers.plain(cell, line) for key, cell in cells.items() if cell and key not in _NOT_COUNTERS}
    return Row(
        name=cells["name"],
        iterations=float(iterations) if iterations else None,
        real_time=numbers.plain(cells.get("real_time", ""), line),
        time_unit=cells["time_unit"],
        error_occurred=failed,
        error_message=cells.get("error_message", ""),
        skipped=bool(cells.get("error_occurred")) and not failed and not cells.get("real_time"),
        counters=counters,
    )


def _context(preamble: list[str]) -> Context:
    date = next((line for line in reversed(preamble) if _DATE.fullmatch(line)), "")
    cores = next((found[1] for found in map(_CORES.match, preamble) if found), "")
    caches = [f"{found[1]} KiB" for found in map(_CACHE.match, preamble) if found]
    added = {key: value for key, _, value in (line.partition(": ") for line in preamble)}
    return Context(date, "", cores, caches, added)
