"""Time each module that a call imports, as `python -X importtime` does for a whole process."""

from __future__ import annotations

import importlib
import sys
import threading
import time
from typing import Any

from .case import Call


def time_imports(call: Call) -> dict[str, tuple[float, str]]:
    """By module: its own seconds, without the modules that it imports, and the one that first imported it."""
    machinery: Any = importlib._bootstrap
    load = machinery._find_and_load  # every import that is not cached goes through it, also one from compiled code
    found: dict[str, tuple[float, str]] = {}
    names, nested_seconds = [""], [0.0]
    thread = threading.get_ident()

    def timed_load(name: str, *arguments: Any, **keywords: Any) -> Any:
        if name in sys.modules or threading.get_ident() != thread:
            return load(name, *arguments, **keywords)
        names.append(name)
        nested_seconds.append(0.0)
        start = time.perf_counter()
        try:
            return load(name, *arguments, **keywords)
        finally:
            seconds = time.perf_counter() - start
            names.pop()
            own = seconds - nested_seconds.pop()
            nested_seconds[-1] += seconds
            earlier, importer = found.get(name, (0.0, names[-1]))
            found[name] = earlier + own, importer

    machinery._find_and_load = timed_load
    try:
        call()
    finally:
        machinery._find_and_load = load
    return found
