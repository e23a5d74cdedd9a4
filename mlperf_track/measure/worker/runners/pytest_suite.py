"""Benchmarks in a pytest suite, run by the environment's own pytest."""

from __future__ import annotations

import functools
import inspect
import json
import os
import random
import sys
from pathlib import Path
from typing import Any, Callable

from .. import devices, failures
from ..case import PreparedCase, Skipped
from .pytest_plugin import Plugin, benchmark_options, uses_benchmark
from .pytest_session import Session

_LITERALS = (str, int, float, bool, type(None))
_preloaded_random: list[Any] = []


def discover(suite: dict[str, Any]) -> dict[str, Any]:
    """`tests`, of which the tracker makes entries; `broken`; and `notes` on what pytest left out."""
    try:
        session = _session(suite)
    except Exception as error:
        reason = _reason(error)
        modules = [os.path.relpath(path, suite["root"]) for path, _ in suite["chosen"]]
        return {"tests": [], "broken": dict.fromkeys(modules, reason), "notes": []}
    tests, broken, notes = [], {}, []
    for module in suite.get("only") or session.modules():
        try:
            tests += [_describe(item, module) for item in session.items(module).values() if uses_benchmark(item)]
        except Skipped as skip:
            notes.append(f"{module} is skipped: {skip}")
        except Exception as error:
            broken[module] = _reason(error)
    if deselected := sum(map(uses_benchmark, session.deselected)):
        notes.append(f"pytest's options deselect {deselected}, which --pytest-args \"-m '' -k ''\" undoes")
    return {"tests": tests, "broken": broken, "notes": notes}


def module_names(suite: dict[str, Any]) -> list[str]:
    """Without importing any."""
    return _session(suite).modules()


def preload(suite: dict[str, Any], case: dict[str, Any]) -> None:
    folder = Path.cwd()
    _session(suite).items(case["module"])
    _preloaded_random[:] = [random.getstate()]
    os.chdir(folder)


def run_case(suite: dict[str, Any], case: dict[str, Any], serve: Callable[[PreparedCase], None]) -> None:
    if _preloaded_random:
        random.setstate(_preloaded_random[0])  # a fork forgets the seed that a module has set
    session = _session(suite)
    item = session.items(case["module"]).get(case["node_id"])
    if item is None:
        raise Skipped("pytest doesn't collect the test at this commit")
    session.plugin.run(item, serve, case["peak"])


def _session(suite: dict[str, Any]) -> Session:
    return _started(json.dumps(suite))


@functools.lru_cache(maxsize=None)
def _started(arguments: str) -> Session:
    suite = json.loads(arguments)
    failures.source_roots.append(suite["root"])
    _set_import_path(suite)
    return Session(suite, Plugin())


def _set_import_path(suite: dict[str, Any]) -> None:
    """The side's tree takes the place of the commit's checkout, whose tests are not the ones to run."""

    def moved(entry: str) -> str:
        checkout = suite["replaces"]
        is_in_checkout = checkout and f"{entry}{os.sep}".startswith(f"{checkout}{os.sep}")
        return suite["root"] + entry[len(checkout) :] if is_in_checkout else entry

    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    os.environ["PYTHONPATH"] = os.pathsep.join([*suite["first_on_path"], *map(moved, inherited)])
    # The working folder is within reach as under `python -m pytest`, but hides nothing that is installed.
    sys.path[:] = [*suite["first_on_path"], *map(moved, sys.path), suite["folder"]]


def _reason(error: Exception) -> str:
    reply = failures.reply_for(error)
    if "error" not in reply:
        raise error
    return reply["error"]


def _describe(item: Any, module: str) -> dict[str, Any]:
    callspec: Any = getattr(item, "callspec", None)
    values = callspec.params if callspec else {}
    fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    functions = [getattr(item, "function", None), *(each.func for found in fixtures.values() for each in found)]
    definitions = [_definition(function) for function in functions]
    if getattr(item, "cls", None):  # it may inherit the test
        definitions.append((str(item.fspath), item.cls.__qualname__))
    group = benchmark_options(item).get("group")
    return {
        "node_id": item.nodeid,
        "module": module,
        "function": item.nodeid[: -len(f"[{callspec.id}]")] if callspec else item.nodeid,
        "params": _parameters(callspec) if callspec else {},
        "id_shows_values": all(_is_literal(value) and str(value) in callspec.id for value in values.values()),
        "definitions": definitions,
        "group": group and str(group),
        "may_use_device": devices.is_present() or devices.names_device(_parameters(callspec).values()),
    }


def _definition(function: Any) -> tuple[str, str]:
    original = inspect.unwrap(function)
    code = getattr(original, "__code__", None)
    return (code.co_filename, original.__qualname__) if code else ("", "")


def _parameters(callspec: Any) -> dict[str, str]:
    """As reprs. An object goes by its name or its place in the list, since its repr may hold an address."""
    labels = {}
    for name, value in callspec.params.items() if callspec else ():
        if _is_literal(value) or (type(value) in (tuple, list) and all(map(_is_literal, value))):
            labels[name] = repr(value)
        elif type(value).__name__ in ("device", "dtype"):
            labels[name] = repr(str(value))
        else:
            labels[name] = repr(str(getattr(value, "__name__", f"{name}{callspec.indices.get(name, '')}")))
    return labels


def _is_literal(value: object) -> bool:
    return type(value) in _LITERALS
