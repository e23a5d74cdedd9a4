"""What the tracker can ask of a process that it traces."""

from __future__ import annotations

import importlib
import os
from typing import Any

from .. import forking
from ..case import PreparedCase
from . import case_trace
from .import_state import ImportTracer
from .tracer import Tracer

_tracers: list[Any] = []  # the one of this process, which its forks inherit


def start(roots: dict[str, str], files: list[str], mirror: str | None) -> None:
    _tracers.append(Tracer(roots, files, mirror))


def start_for_imports(roots: dict[str, str], files: list[str], private_paths: list[str]) -> None:
    _tracers.append(ImportTracer(roots, files, private_paths))


def state_after(modules: list[str], variables: dict[str, str]) -> Any:
    return _tracers[0].state_after(modules, variables)


def import_ahead(modules: list[str], variables: dict[str, str]) -> str:
    """Returns why cases can't be forked from this process now; empty if they can."""
    before = dict(os.environ)
    os.environ.update(variables)
    for module in modules:
        importlib.import_module(module)
    for name in variables:
        del os.environ[name]
    os.environ.update(before)
    return forking.obstacle()


def of_case(case: PreparedCase, repeat: bool) -> dict[str, Any]:
    return case_trace.of_case(_tracers[0], case, repeat)


def so_far() -> dict[str, Any]:
    return case_trace.report(_tracers[0], {})
