"""Text that every report shares. Whatever users wrote stays text: in Markdown, in tables and in the terminal."""

import html
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence

from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.units import SECONDS, Direction, as_speedup, format_value

GITHUB_LIMIT = 65_536  # characters in a comment
TEXT_WIDTH = 300  # so that one long name or error can't crowd out the rest

# Control characters could move the cursor or end a table's row, and bidirectional overrides could reorder it.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")
# An underscore inside a word is never emphasis, and benchmark names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub links mentions, issues and addresses even when escaped. A word joiner stops that, and is invisible.
_LINK_STARTS = re.compile(r"[@#](?=\w)|:(?=//)|\bwww(?=\.)")


def one_line(text: str) -> str:
    """Text that is safe to print in one line of a terminal."""
    return _UNPRINTABLE.sub(" ", text)


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def shorten_middle(text: str, width: int) -> str:
    """For a traceback or a program's output, whose end says the most."""
    if len(text) <= width:
        return text
    start = width // 4
    return f"{text[:start]}\n…\n{text[start + 3 - width :]}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def json_text(report: object) -> str:
    return json.dumps(report, indent=2, allow_nan=False)


def escape_markdown(text: str) -> str:
    """For use inside a line or a table cell."""
    escaped = html.escape(_MARKUP.sub(r"\\\g<0>", one_line(text)), quote=False)
    return _LINK_STARTS.sub(r"\g<0>&#8288;", escaped)


def short_markdown(text: str) -> str:
    return escape_markdown(shorten(text, TEXT_WIDTH))


def markdown_row(cells: Iterable[str]) -> str:
    """The cells must be escaped already."""
    return f"| {' | '.join(cells)} |"


def markdown_header(titles: Sequence[str], numeric: Iterable[str] = ()) -> str:
    right = set(numeric)
    return markdown_row(titles) + "\n" + markdown_row("--:" if title in right else "---" for title in titles)


def markdown_commit(commit: Commit, commit_url: str = "") -> str:
    """`commit_url` is asv's `show_commit_url`, to which the hash is appended."""
    name = escape_markdown(commit.name)
    if not re.fullmatch(r"https?://[^\s()<>|]+", commit_url + commit.hash):
        return name
    return f"[{name}]({commit_url}{commit.hash})"


def fit_to_limit(render: Callable[[int], str], count: int, limit: int = GITHUB_LIMIT) -> str:
    """The longest of `render(0)` to `render(count)` under the limit. `render(n)` shows the n most important items."""
    shown, too_many = 0, min(count, limit) + 1
    if count <= limit and len(whole := render(count)) < limit:
        return whole
    while too_many - shown > 1:
        middle = (shown + too_many) // 2
        shown, too_many = (middle, too_many) if len(render(middle)) < limit else (shown, middle)
    return render(shown)[: limit - 1]


def format_levels(before: float, after: float, unit: str, ops: float) -> str:
    return f"{format_value(before, unit, ops)} → {format_value(after, unit, ops)}"


def format_ratio(ratio: float) -> str:
    """New over old, on one scale for every size: `×1.12`, `÷40.0`. `formatRatio` in format.js agrees."""
    if not 0 < ratio < math.inf:
        return "×0" if ratio == 0 else "∞"
    return ("×" if ratio >= 1 else "÷") + format_factor(ratio)


def format_factor(ratio: float) -> str:
    """Whichever way it goes."""
    factor = max(ratio, 1 / ratio) * (1 + 1e-12)  # a half rounds up, as in JavaScript
    decimals = 3 if factor < 1.0995 else 2 if factor < 9.995 else 1 if factor < 99.95 else 0
    return f"{factor:,.{decimals}f}" if factor < 1e6 else f"{factor:.0e}"


def format_speedup(speedup: float | None, unit: str = SECONDS, direction: Direction = Direction.UNKNOWN) -> str:
    """The change of the shown value: of ops/s for a timing, so that twice the memory reads `×2.00`."""
    return "" if speedup is None else format_ratio(_shown_ratio(speedup, unit, direction))


def format_interval(
    interval: tuple[float, float] | None, unit: str = SECONDS, direction: Direction = Direction.UNKNOWN
) -> str:
    if interval is None:
        return ""
    return " to ".join(map(format_ratio, sorted(_shown_ratio(end, unit, direction) for end in interval)))


def _shown_ratio(speedup: float, unit: str, direction: Direction) -> float:
    ratio, _ = as_speedup(speedup, None, direction)
    return speedup if unit == SECONDS or ratio is None else ratio
