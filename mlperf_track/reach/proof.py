"""Whether a difference reaches what one process used. Each function gives the reason, or nothing if it doesn't.

Until a run touches something that differs, it does the same at both commits. So a trace at one speaks for the other.
"""

import posixpath
from dataclasses import dataclass

from mlperf_track.reach.contents import CHECKOUT, Contents
from mlperf_track.reach.difference import Difference, top_folder
from mlperf_track.reach.import_changes import ImportChanges
from mlperf_track.reach.traces import EVERY_NAME, Trace

_READ_DOCSTRINGS = {"__doc__", "getdoc", "pydoc", "doctest"}
_COMPUTE_NAMES = {
    *("getattr", "hasattr", "dir", "vars", "eval", "exec", "__dict__", "__getattribute__"),
    *("attrgetter", "methodcaller", "getmembers", "getattr_static", "resolve_name"),
}
_CALLED_NATIVELY = {
    *("keys", "items", "append", "extend", "send", "throw", "mro", "utcoffset", "dst"),
    *("read", "readinto", "readline", "write", "flush", "close", "fileno", "seek", "tell", "peek"),
}


@dataclass(frozen=True)
class Record:
    trace: Trace
    origin: Contents  # of the commit that was traced, whose line numbers it has
    blind_spot: str  # the trace's, or the case's own


def by_files(record: Record, difference: Difference) -> str:
    """All that can be told without importing the head. It is the whole proof unless `needs_imports`."""
    if "ASV_COMMIT" in record.trace.words:
        return "it asks which commit this is"
    reasons = (_by_file(record, difference, file) for file in difference.files)
    return next(filter(None, reasons), "")


def needs_imports(record: Record, difference: Difference) -> bool:
    pairs = map(difference.definitions, record.trace.imported.intersection(difference.files))
    return not all(both and both[0].defines_like(both[1]) for both in pairs)


def by_imports(record: Record, changes: ImportChanges) -> str:
    trace = record.trace
    if changes.why_all_are_reached:
        return changes.why_all_are_reached
    if changes.files is not None and not trace.imported <= changes.files:
        return "the library imports otherwise outside the case"
    for file, name in sorted(changes.names):
        used = trace.names.get(file, frozenset())
        if name in used or EVERY_NAME in used or (name == "__getattr__" and file in trace.imported):
            return f"it uses {name} of {file}"
    for (cls, name), is_method in sorted(changes.members.items()):
        if cls in trace.classes or name == "__subclasshook__":
            is_reached = not is_method or _is_named(trace, name) or _may_be_computed(trace, cls)
        else:
            is_reached = (cls, name) in changes.escaped and (not is_method or _is_named_in_part(trace, name))
        if is_reached:
            return f"it uses the class {cls}, whose {name} changed"
    return ""


def _is_named(trace: Trace, method: str) -> bool:
    is_pythons_own = method.startswith("__") or method in _CALLED_NATIVELY
    return is_pythons_own or method in trace.words or f" {method} " in trace.other_words


def _may_be_computed(trace: Trace, cls: str) -> bool:
    return trace.classes.get(cls, True) or not _COMPUTE_NAMES.isdisjoint(trace.words)


def _is_named_in_part(trace: Trace, method: str) -> bool:
    """As in `f"visit_{kind}"` or `f"{kind}_handler"`."""
    cuts = [position for position in range(1, len(method) - 1) if method[position] == "_"]
    parts = [*(method[: cut + 1] for cut in cuts), *(method[cut:] for cut in cuts)]
    return _is_named(trace, method) or not trace.words.isdisjoint(parts)


def _by_file(record: Record, difference: Difference, file: str) -> str:
    trace = record.trace
    if file in trace.read:
        return f"it reads {file}"
    if difference.is_new_data(file) and top_folder(file) in map(top_folder, _places_in(trace)):
        return f"native code may look for {file}"
    if any(_looks_for(trace, difference, path) for path in difference.comes_or_goes(file)):
        return f"it may look for {file}"
    if not file.endswith(".py"):
        return "" if trace.all_reads_seen else f"{file} changed, and reads by native code can't be watched here"
    is_of_interest = file in trace.imported or trace.has_children or _is_among(file, trace.unimported)
    if not is_of_interest or difference.is_same_code(file):
        return ""
    if trace.has_children:
        return "it starts another process, which may run any code"
    if file not in trace.imported or file in trace.whole:
        return f"a call may import {file}"
    return record.blind_spot or _by_functions(record, difference, file)


def _places_in(trace: Trace) -> frozenset[str]:
    return trace.imported | trace.read | trace.listed | trace.sought


def _looks_for(trace: Trace, difference: Difference, path: str) -> bool:
    module, folder = path.removesuffix(".py").removesuffix("/__init__"), posixpath.dirname(path)
    # What became of an imported module that is gone shows when the head is imported.
    is_moved = bool({f"{module}.py", f"{module}/__init__.py"} & trace.imported - difference.head.files.keys())
    is_sought = not (trace.sought.isdisjoint({path, module}) or is_moved)
    is_listed = not trace.listed.isdisjoint({path, CHECKOUT if folder == "." else folder})
    return is_sought or is_listed or trace.has_children


def _by_functions(record: Record, difference: Difference, file: str) -> str:
    trace = record.trace
    if file not in difference.head.files and not (trace.functions.get(file) or trace.names.get(file)):
        return ""
    both, traced = difference.definitions(file), difference.parser.definitions(record.origin, file)
    if both is None or traced is None:
        return f"{file} is gone, or isn't understood"
    before, after = both
    for key in traced.keys_at(trace.functions.get(file, ())):
        if before.digests.get(key) != after.digests.get(key):
            return f"it runs {key if before.digests.get(key) else 'a lambda'} of {file}"
    reads_docstrings = EVERY_NAME in trace.names.get(file, ()) or not _READ_DOCSTRINGS.isdisjoint(trace.words)
    return f"it may read the docstrings of {file}" if reads_docstrings and before.docstrings != after.docstrings else ""


def _is_among(file: str, modules: frozenset[str]) -> bool:
    """Or lies below one."""
    return any(f"/{module.replace('.', '/')}/" in f"/{file.removesuffix('.py')}/" for module in modules)
