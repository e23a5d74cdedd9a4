"""Keep Python's full collections out of the way. After a framework's import, each takes a fifth of a second."""

from __future__ import annotations

import contextlib
import gc
from typing import Iterator

_NEVER = 2**30
_FEW = 3  # middle collections. A full one needs over ten since the last


def collect_if_near() -> None:
    """Else a timed call would pay for the full collection that imports and setup have made due."""
    if gc.isenabled() and gc.get_count()[2] > _FEW:
        gc.collect()


@contextlib.contextmanager
def one_full_collection() -> Iterator[None]:
    """At the end, in place of several that would find next to nothing."""
    young, middle, full = gc.get_threshold()
    gc.set_threshold(young, middle, _NEVER)
    try:
        yield
    finally:
        young, middle, now = gc.get_threshold()
        gc.set_threshold(young, middle, full if now == _NEVER else now)
    collect_if_near()


@contextlib.contextmanager
def no_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
