"""Compare what the timed call returned, in the plain form of `measure.worker.outputs`."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Relative. Each allows for sums taken in another order at that precision.
TOLERANCE = 1e-5
TOLERANCE_BY_DTYPE = {"float32": 1e-4, "complex64": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}
ZERO = 1e-12  # what rounding leaves of a lone number that should be 0
MASK = 100.0  # larger values may be masks or sentinels, which say nothing of their neighbours' size
EXCERPT = 70  # characters
CONTEXT = 25  # of them before the first that differs


@dataclass(frozen=True)
class OutputVerdict:
    changed: bool | None
    example: str = ""
    reason: str = ""  # why it is not comparable


def compare_outputs(base: Sequence[Any], head: Sequence[Any]) -> OutputVerdict:
    """Each side's outputs are from several calls and processes."""
    for name, outputs in (("base", base), ("head", head)):
        for other in outputs[1:]:
            if place := _Difference(outputs[0], other).place:
                return OutputVerdict(None, reason=f"{place} varies between two runs of the {name}")
    if base[0] is None and head[0] is None:
        return OutputVerdict(None, reason="the benchmark returns nothing")
    difference = _Difference(base[0], head[0])
    if difference.example:
        return OutputVerdict(True, difference.example)
    return OutputVerdict(None, reason=f"it holds {difference.opaque}") if difference.opaque else OutputVerdict(False)


class _Difference:
    def __init__(self, before: Any, after: Any) -> None:
        self.opaque = ""
        self._values = 0
        self._differing = 0
        self.place = ""  # of the first difference
        self._shown: Sequence[str] = ()
        self._compare(before, after, "output")

    @property
    def example(self) -> str:
        counts = f"{self._differing:,} of {self._values:,} values differ, first " if self._values > 1 else ""
        return self.place and f"{counts}{'at' if counts else 'At'} {self.place}\n- {self._shown[0]}\n+ {self._shown[1]}"

    def _compare(self, before: Any, after: Any, path: str) -> None:
        if opaque := _tagged(before, "opaque") or _tagged(after, "opaque") or _read_differently(before, after):
            self.opaque = self.opaque or opaque
        elif _tagged(before, "repr") is not None or _tagged(after, "repr") is not None:
            self._compare(_as_text(before), _as_text(after), path)
        elif (arrays := _as_arrays(before, after)) is not None:
            tolerance = max(TOLERANCE_BY_DTYPE.get(_tagged(each, "dtype"), TOLERANCE) for each in (before, after))
            self._compare_arrays(*arrays, tolerance, path)
        elif isinstance(before, list) and isinstance(after, list):
            if len(before) != len(after):
                self._count(1, 1, path, _shown(before), _shown(after))
            for index, pair in enumerate(zip(before, after, strict=False)):
                self._compare(*pair, f"{path}[{index}]")
        elif _tagged(before, "fields") is not None and _tagged(after, "fields") is not None:
            self._compare_fields(before["fields"], after["fields"], path)
        elif _same(before, after):
            self._values += 1
        else:
            self._count(1, 1, path, *_excerpts(before, after))

    def _compare_fields(self, before: dict[str, Any], after: dict[str, Any], path: str) -> None:
        for key in {**before, **after}:
            if (key in before and key in after) or not key:  # the empty key stands for private state
                self._compare(before.get(key), after.get(key), f"{path}[{key}]")
            else:
                shown = (_shown(fields[key]) if key in fields else "absent" for fields in (before, after))
                self._count(1, 1, f"{path}[{key}]", *shown)

    def _compare_arrays(self, before: NDArray[Any], after: NDArray[Any], tolerance: float, path: str) -> None:
        if before.shape != after.shape:
            self._count(1, 1, path, f"shape {before.shape}", f"shape {after.shape}")
            return
        differs = np.asarray(before != after)
        if differs.any() and {before.dtype.kind, after.dtype.kind} & set("fc"):
            # A sum that cancels to near zero keeps the rounding error of its terms, which its neighbours indicate.
            sizes = np.abs(before[np.isfinite(before) & (before != 0)] * 1.0)
            sizes = np.minimum(sizes, MASK)
            floor = tolerance * float(np.median(sizes)) if sizes.size > 1 else ZERO
            differs = ~np.isclose(before, after, rtol=tolerance, atol=floor, equal_nan=True)
        if not differs.any():
            self._values += before.size
            return
        index = np.unravel_index(np.argmax(differs), before.shape)
        place = f"{path}[{', '.join(map(str, index))}]" if index else path
        self._count(int(np.count_nonzero(differs)), before.size, place, str(before[index]), str(after[index]))

    def _count(self, differing: int, values: int, path: str, *shown: str) -> None:
        self._differing += differing
        self._values += values
        if not self.place:
            self.place, self._shown = path[: 2 * EXCERPT], shown


def _tagged(value: Any, tag: str) -> Any:
    return value.get(tag) if isinstance(value, dict) else None


def _read_differently(before: Any, after: Any) -> str:
    """A class that gains `__slots__` is read by its repr, which says nothing about the attributes that it had."""
    name = _tagged(before, "type")
    if name and name == _tagged(after, "type") and ("repr" in before) != ("repr" in after):
        return f"an object of type {name}, whose attributes can be read on one side only"
    return ""


def _as_text(value: Any) -> Any:
    return value.get("repr", value) if isinstance(value, dict) else value


def _as_arrays(before: Any, after: Any) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """If one is an array and the other too, or the same numbers could be in a list."""
    if _tagged(before, "array") or _tagged(after, "array"):
        with contextlib.suppress(ValueError):
            first, second = (
                np.load(path, mmap_mode="r") if (path := _tagged(each, "array")) else np.asarray(each)
                for each in (before, after)
            )
            if {first.dtype.kind, second.dtype.kind} <= set("biufc"):
                return first, second
    return None


def _same(before: Any, after: Any) -> bool:
    numbers = isinstance(before, int | float) and isinstance(after, int | float)
    if numbers and (isinstance(before, float) or isinstance(after, float)):
        both_nan = math.isnan(before) and math.isnan(after)
        return both_nan or math.isclose(before, after, rel_tol=TOLERANCE, abs_tol=ZERO)
    return bool(before == after)


def _excerpts(before: Any, after: Any) -> list[str]:
    """Two long texts are cut to where they first part."""
    if not (isinstance(before, str) and isinstance(after, str)):
        return [_shown(before), _shown(after)]
    parting = (index for index, (old, new) in enumerate(zip(before, after, strict=False)) if old != new)
    start = max(0, next(parting, min(len(before), len(after))) - CONTEXT)
    return [_excerpt(text, start) for text in (before, after)]


def _excerpt(text: str, start: int = 0) -> str:
    return repr("…" * (start > 0) + text[start : start + EXCERPT] + "…" * (len(text) > start + EXCERPT))


def _shown(value: Any) -> str:
    value = _as_text(value)
    if isinstance(value, list):
        return f"a sequence of {len(value):,}"
    if isinstance(value, dict):
        return value.get("opaque") or ("an array" if "array" in value else f"a mapping of {len(value['fields']):,}")
    return _excerpt(value) if isinstance(value, str) else repr(value)[:EXCERPT]
