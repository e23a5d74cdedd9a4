"""Call a case under the tracer, and report what it used. `reach.traces.Trace` says what the fields mean."""

from __future__ import annotations

import gc
import inspect
import resource
import sys
import time
from collections import defaultdict
from types import CodeType
from typing import Any, Iterable

from ..case import PreparedCase
from .bytecode import global_chains, words_in
from .places import Origin, loaded_namespaces
from .tracer import Code, Tracer
from .usage import EVERY_NAME, Usage

SECONDS = 0.2  # of calls after the first
_CALL_FROM_NATIVE_THREADS = ("tensorflow", "jax")
_LOOK_AT_EVERYTHING = {
    *("__subclasses__", "__globals__", "f_globals", "get_objects", "get_type_hints"),
    *("ru_maxrss", "tracemalloc", "get_traced_memory", "memory_info", "memory_full_info", "getallocatedblocks"),
}


def of_case(tracer: Tracer, case: PreparedCase, repeat: bool) -> dict[str, Any]:
    """`repeat`: the case is a timing, which is called many times unless it forbids that."""
    tracer.begin_phase()
    children, imported = _children_work(), set(tracer.modules)
    if not repeat:
        case.run()
    elif case.allows_one_call:
        case.sample(1)
    else:
        case.sample(1)
        imported = set(tracer.modules)  # the first call's cost is no part of the verdict
        deadline = time.perf_counter() + SECONDS
        case.sample(1)
        while time.perf_counter() < deadline and not tracer.blind_spot:
            case.sample(1)
    tracer.has_children |= _children_work() != children  # native code can start one too
    has_native_threads = case.uses_device or any(name in sys.modules for name in _CALL_FROM_NATIVE_THREADS)
    if has_native_threads and not tracer.hooks.sees_native_threads:
        tracer.blind_spot = tracer.blind_spot or "its framework calls Python from threads that can't be traced"
    return report(tracer, tracer.ran_in_phase, tracer.modules.keys() - imported)


def report(tracer: Tracer, in_calls: dict[int, Code], timed_imports: Iterable[str] = ()) -> dict[str, Any]:
    tracer.stop()
    gc.disable()  # collections would be most of the cost, and this process is about to end
    places, files = tracer.places, tracer.files.result()
    loaded = {places.file_of(namespace): namespace for namespace in loaded_namespaces().values()}
    imported = {*tracer.modules, *filter(None, loaded)}
    # These don't tell which of their names are read.
    unwatched = {file for file, (module, _) in tracer.modules.items() if type(module) is not tracer.module_type}
    for file in unwatched | imported.intersection(files["read"]):
        tracer.attributes[file].add(EVERY_NAME)
    # What was read as text or bytecode may run elsewhere, and call on from there.
    usage = Usage(tracer, {**in_calls, **tracer.taken, **_functions_in(tracer, loaded, files["read"])})
    words = {word for code, _ in usage.code.values() for word in words_in(code) - _docstring_of(code)}
    others = (code for code in tracer.other_code.values() if code.co_name != "<module>")
    other_words = {word for code in others if places[code.co_filename] is not Origin.WORKER for word in words_in(code)}
    if looking := _LOOK_AT_EVERYTHING.intersection(w for code, _ in tracer.ran.values() for w in code.co_names):
        tracer.blind_spot = tracer.blind_spot or f"it uses {min(looking)}"
    return {
        **files,
        "functions": lines_by_file(tracer, [*usage.code.values(), *tracer.ran_for_imports.values()]),
        "names": {file: sorted(names) for file, names in usage.names.items()},
        "classes": usage.classes(),
        "words": sorted(words),
        "other_words": " ".join(["", *sorted(other_words), ""]),
        "imported": sorted(imported),
        "whole": sorted({*timed_imports, *(file for file, (module, _) in tracer.modules.items() if module is None)}),
        "unimported": sorted(usage.unimported),
        "entries": tracer.entries,
        "variables": {name: text for name, text in tracer.variables.items() if not name.startswith("PYTEST_")},
        "blind_spot": tracer.blind_spot,
        "has_children": tracer.has_children,
    }


def lines_by_file(tracer: Tracer, codes: Iterable[Code]) -> dict[str, list[int]]:
    lines = defaultdict(set)
    for code, _ in codes:
        if tracer.places[code.co_filename] is Origin.LIBRARY:
            lines[tracer.places.names[code.co_filename]].add(code.co_firstlineno)
    return {file: sorted(own) for file, own in lines.items()}


def _functions_in(tracer: Tracer, loaded: dict[str | None, dict[str, Any]], files: list[str]) -> dict[int, Code]:
    found = {}
    for file in (file for file in files if file in loaded and file in tracer.modules):
        waiting = [tracer.modules[file][1]]
        while waiting:
            code = waiting.pop()
            found[id(code)] = code, loaded[file]
            waiting += (inner for inner in code.co_consts if type(inner) is CodeType)
    return found


def _docstring_of(code: CodeType) -> set[str]:
    """A module or class body names `__doc__` to store its own."""
    is_read = code.co_flags & inspect.CO_OPTIMIZED or any("__doc__" in chain for chain in global_chains(code))
    return set() if is_read else {"__doc__"}


def _children_work() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
