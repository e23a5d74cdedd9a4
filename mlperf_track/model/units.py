"""Which way is better for a unit, and how its values read."""

import math
import re
from enum import StrEnum

SECONDS = "seconds"
BYTES = "bytes"
Interval = tuple[float, float]

TIME_UNITS = r"[nuµμm]?s|(nano|micro|milli)?sec(ond)?s?|min(ute)?s?"  # a regular expression
_COSTS = re.compile(rf"({TIME_UNITS}|bytes?|[kmgt]i?b|b)(\s*(/|per\s).+)?")
_MEMORY = re.compile(r"byte|\b([kmgt]i?)?b\b|memory|rss")
_TIMES = re.compile(rf"({TIME_UNITS})\b")
_RATES = re.compile(
    r".*(/|\bper[ _-]|_per_)\s*([nuµμm]?s|sec|seconds?|min|minutes?|h|hours?)|[kmg]?hz|[kmgt]?flops|fps|qps"
)


class Direction(StrEnum):
    LOWER_IS_BETTER = "lower"
    HIGHER_IS_BETTER = "higher"
    UNKNOWN = "unknown"


class Kind(StrEnum):
    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    CHANGED = "changed"


def direction_of(unit: str, higher_is_better: bool | None = None) -> Direction:
    """An explicit setting wins; else rates are better when higher, and time and memory when lower."""
    if higher_is_better is not None:
        return Direction.HIGHER_IS_BETTER if higher_is_better else Direction.LOWER_IS_BETTER
    unit = unit.strip().lower()
    if _RATES.fullmatch(unit):
        return Direction.HIGHER_IS_BETTER
    return Direction.LOWER_IS_BETTER if _COSTS.fullmatch(unit) else Direction.UNKNOWN


def is_memory(unit: str) -> bool:
    return _MEMORY.search(unit.lower()) is not None


def speed_response(unit: str) -> int:
    """To a slower machine: times rise (1), rates fall (-1), and memory and counts stay (0)."""
    if direction_of(unit) is Direction.HIGHER_IS_BETTER:
        return -1
    return int(_TIMES.match(unit.strip().lower()) is not None)


def kind_of(before: float, after: float, direction: Direction) -> Kind:
    if direction is Direction.UNKNOWN:
        return Kind.CHANGED
    improved = (after > before) == (direction is Direction.HIGHER_IS_BETTER)
    return Kind.IMPROVEMENT if improved else Kind.REGRESSION


def as_speedup(
    ratio: float | None, interval: Interval | None, direction: Direction
) -> tuple[float | None, Interval | None]:
    """From after / before and its interval, to the same with above 1 for better. It is its own inverse."""
    if direction is not Direction.LOWER_IS_BETTER:
        return ratio, interval
    inverse = None if ratio is None else _inverse(ratio)
    return inverse, interval and (_inverse(interval[1]), _inverse(interval[0]))


def _inverse(number: float) -> float:
    return 1 / number if number else math.inf


def shown_unit(unit: str) -> str:
    return "ops/s" if unit == SECONDS else unit


def shown_value(value: float, unit: str, ops: float = 1) -> float:
    """A stored value in `shown_unit`: timings are stored as seconds per call of `ops` operations."""
    if unit != SECONDS:
        return value
    return ops / value if value else math.inf


def format_value(value: float, unit: str, ops: float = 1) -> str:
    """A stored value as people read it, such as `12.3k ops/s` or `1.50 GB`."""
    value = shown_value(value, unit, ops)
    if unit == BYTES:
        number, prefix = _with_prefix(value)
        return f"{number} {prefix}B"
    return f"{''.join(_with_prefix(value))} {shown_unit(unit)}".rstrip()


def _with_prefix(value: float) -> tuple[str, str]:
    rounded = float(f"{value:.3g}")
    for prefix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if size <= abs(rounded) < 1e15:
            return f"{rounded / size:#.3g}".rstrip("."), prefix
    return f"{rounded:#.3g}".rstrip("."), ""
