"""Profile the timed call alone: its functions with cProfile, its operators with torch's profiler."""

from __future__ import annotations

import contextlib
import cProfile
import functools
import hashlib
import inspect
import re
import sys
import time
from pathlib import Path
from types import CodeType
from typing import Any, Callable, Iterator

from .case import Call
from .garbage import no_collection

OVERHEAD_CALLS = 100
OVERHEAD_TRIES = 3
# Python 3.12 inlines most of these, and a reader counts them as part of their function anyway.
_COMPREHENSIONS = re.compile(r"((\.<locals>)?\.<(listcomp|dictcomp|setcomp|genexpr)>)+(?=\.|$)")


def profile_functions(
    fresh_call: Callable[[], Call], clock: Call, number: int, cpu_time: bool, builtins: bool
) -> list[dict[str, Any]]:
    """One entry for each piece of Python code, per call. Built-in code counts towards the function that called it.

    With `builtins`, which costs more, each entry also says how much of its time each built-in took.
    """
    profiler = _profiler(cpu_time, builtins)
    for _ in range(number):
        call = fresh_call()
        with _as_timed(clock):
            profiler.enable()
            try:
                output = call()
                clock()
            finally:
                profiler.disable()
        del output
    overhead = call_overhead(cpu_time)  # measured now, at the machine's present pace
    return [_describe(entry, number, overhead) for entry in profiler.getstats() if isinstance(entry.code, CodeType)]


def profile_operators(fresh_call: Callable[[], Call], clock: Call) -> dict[str, tuple[float, int]]:
    """Each operator's own seconds and calls, and under "" the rest of the call. Empty unless torch is imported."""
    profiler = sys.modules.get("torch.autograd.profiler")
    if profiler is None:
        return {}
    cuda = sys.modules["torch"].cuda.is_initialized()
    renamed = "use_device" in inspect.signature(profiler.profile).parameters
    on_device = {"use_device": "cuda"} if renamed else {"use_cuda": True}
    call = fresh_call()
    with _as_timed(clock), profiler.profile(use_kineto=True, **(on_device if cuda else {})) as recording:
        start = time.perf_counter()
        call()
        clock()
        whole = time.perf_counter() - start
    operators = {}
    for event in recording.key_averages():
        if event.device_type == profiler.DeviceType.CPU:  # a kernel's time is in its operator's already
            device = getattr(event, "self_device_time_total", None)
            device = event.self_cuda_time_total if device is None else device
            operators[event.key] = (max(event.self_cpu_time_total, device) / 1e6, event.count)
    operators[""] = (max(0.0, whole - sum(seconds for seconds, _ in operators.values())), 1)
    return operators


def call_overhead(cpu_time: bool) -> float:
    """The seconds that cProfile adds to one call."""

    def nothing() -> None:
        pass

    def many_calls() -> float:
        start = time.perf_counter()
        for _ in range(OVERHEAD_CALLS):
            nothing()
        return time.perf_counter() - start

    plain = min(many_calls() for _ in range(OVERHEAD_TRIES))
    profiled = min(_profiler(cpu_time, builtins=False).runcall(many_calls) for _ in range(OVERHEAD_TRIES))
    return max(0.0, profiled - plain) / OVERHEAD_CALLS


def thread_counts() -> dict[str, str]:
    """As the frameworks that the case has imported report them."""
    counts = {}
    if hasattr(torch := sys.modules.get("torch"), "get_num_threads"):
        assert torch is not None
        counts["torch threads"] = torch.get_num_threads()
        counts["torch inter-op threads"] = torch.get_num_interop_threads()
    if hasattr(tensorflow := sys.modules.get("tensorflow"), "config"):
        assert tensorflow is not None
        counts["tensorflow threads"] = tensorflow.config.threading.get_intra_op_parallelism_threads()
        counts["tensorflow inter-op threads"] = tensorflow.config.threading.get_inter_op_parallelism_threads()
    return {name: str(count) for name, count in counts.items()}


def import_roots() -> list[str]:
    return [str(Path(entry).resolve()) for entry in sys.path]


def _profiler(cpu_time: bool, builtins: bool) -> cProfile.Profile:
    if cpu_time:
        return cProfile.Profile(time.thread_time_ns, 1e-9, builtins=builtins)
    return cProfile.Profile(builtins=builtins)


@contextlib.contextmanager
def _as_timed(clock: Call) -> Iterator[None]:
    """Like timeit: no garbage collection, and a clock that may first wait for a device."""
    with no_collection():
        clock()
        yield


def _describe(entry: Any, number: int, overhead: float) -> dict[str, Any]:
    """A call's overhead falls half on the caller and half on the function called."""
    callees = entry.calls or ()
    builtins = [callee for callee in callees if isinstance(callee.code, str)]
    ends = entry.callcount + sum(callee.callcount for callee in (*callees, *builtins))
    native: dict[str, float] = {}
    for callee in builtins:
        name = _builtin_name(callee.code)
        native[name] = native.get(name, 0.0) + max(0.0, callee.inlinetime - callee.callcount * overhead / 2) / number
    return {
        **identity(entry.code, entry.code.co_filename),
        "own": (entry.inlinetime + sum(callee.inlinetime for callee in builtins)) / number,
        "overhead": ends * overhead / 2 / number,
        "total": entry.totaltime / number,
        "calls": entry.callcount / number,
        "native": native,
    }


@functools.lru_cache(maxsize=None)
def identity(code: CodeType, filename: str) -> dict[str, Any]:
    """Code objects of different files can be equal, so the cache needs the file's name too."""
    qualified = getattr(code, "co_qualname", None)
    qualified = qualified or qualified_names(filename).get((code.co_firstlineno, code.co_name), code.co_name)
    name = _COMPREHENSIONS.sub("", qualified)
    inner = code.co_name != name.rpartition(".")[2]
    return {"file": relative_path(filename), "name": name, "inner": inner, "code": _digest(code)}


@functools.lru_cache(maxsize=None)
def qualified_names(filename: str) -> dict[tuple[int, str], str]:
    """By first line and plain name. Code objects carry their qualified names only from Python 3.11 on."""
    try:
        pending = [(compile(Path(filename).read_bytes(), filename, "exec", dont_inherit=True), "")]
    except (OSError, SyntaxError, ValueError):
        return {}
    names = {}
    while pending:
        outer, prefix = pending.pop()
        for code in outer.co_consts:
            if isinstance(code, CodeType):
                name = names[code.co_firstlineno, code.co_name] = prefix + code.co_name
                pending.append((code, name + (".<locals>." if code.co_flags & inspect.CO_NEWLOCALS else ".")))
    return names


@functools.lru_cache(maxsize=None)
def relative_path(filename: str) -> str:
    """From the import root on, which is the same in every environment."""
    if filename.startswith("<"):
        return re.sub(r"[\W_]*\d[\da-fx]*", "", filename)  # generated code is numbered as it comes
    path = Path(filename).resolve()
    roots = import_roots()
    root = next((folder for folder in path.parents if str(folder) in roots), None)
    root = root or next((folder for folder in path.parents if not (folder / "__init__.py").exists()), path.parent)
    return path.relative_to(root).as_posix()


def _digest(code: CodeType) -> str:
    """Of what the code does: not of its name, its place or its comments."""

    def constant(value: object) -> object:
        if isinstance(value, CodeType):
            return _digest(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value

    parts = code.co_code, code.co_names, [constant(value) for value in code.co_consts]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@functools.lru_cache(maxsize=None)
def _builtin_name(label: str) -> str:
    """`<method 'join' of 'str' objects>` is `str.join`, and `<built-in method time.sleep>` is `time.sleep`."""
    method = re.fullmatch(r"<method '(.+)' of '(.+)' objects>", label)
    name = f"{method[2]}.{method[1]}" if method else re.sub(r"^<(built-in \w+ |function )?| at 0x\w+|>$", "", label)
    return re.sub(r"^builtins\.", "", name)
