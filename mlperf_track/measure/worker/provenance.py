"""Prove that the code in this process is the intended commit's."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any


class WrongCode(Exception):
    pass


def verify(expected: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Check each module's place and the content of its sample files. Returns where those in use came from."""
    imported = {}
    for name, module in expected.items():
        origin, root = _origin(name), Path(module["root"]).resolve()
        if origin is None:
            raise WrongCode(f"{name} is missing from the commit's installation")
        if root != origin and root not in origin.parents:
            raise WrongCode(f"{name} comes from {origin}, not from the commit's installation in {root}")
        for path, digest in module["files"].items():
            if _digest(root / path) != digest:
                raise WrongCode(f"{root / path} is not the commit's file")
        if name in sys.modules:
            imported[name] = origin.relative_to(root).as_posix()
    return imported


def _origin(name: str) -> Path | None:
    """Where a module came from, or would come from: the work may import it in a child process only."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None:
        spec = importlib.util.find_spec(name)
        file = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return Path(file).resolve() if file else None


@functools.lru_cache(maxsize=None)
def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
