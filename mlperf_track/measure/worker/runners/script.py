"""A script's statements, run one after the other as under `python FILE`."""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import io
import os
import sys
import time
import types
from pathlib import Path
from typing import Any, Callable, Iterator

from .. import devices, failures, forking, garbage, memory, orphans
from ..case import SAMPLE_SECONDS, Call, PreparedCase, Skipped
from ..private_tree import PrivateTree
from . import script_tree

REPEAT_SECONDS = 0.1  # of calls in each pass, for `%timeit`
_FUTURE_FLAGS = __future__.annotations.compiler_flag  # the one feature that is still optional


class WaitsForInput(BaseException):
    """No Exception, so that a loop which asks again can't swallow it."""


class _NoInput(io.RawIOBase):
    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, _: Any) -> int:
        raise WaitsForInput


def run_case(suite: dict[str, Any], case: dict[str, Any], serve: Callable[[PreparedCase], None]) -> None:
    """The case is ready at the statement `case["start"]`, and each `run` does one more."""
    if suite["memory"]:
        forking.forget_inherited_peak()
    orphans.adopt()
    with PrivateTree(suite["tree"]):
        script = ScriptCase(suite, _become_main(suite))
        for _ in range(case["start"]):
            script.run()
        serve(script)


def _become_main(suite: dict[str, Any]) -> dict[str, Any]:
    """pickle and multiprocessing look for the script's functions in `__main__`, and in its file."""
    file = Path(suite["file"])
    os.chdir(suite["start_in"])
    main = types.ModuleType("__main__", ast.get_docstring(ast.parse(suite["source"]), clean=False))
    vars(main).update(__file__=str(file), __cached__=None, __builtins__=sys.modules["builtins"])
    sys.modules[f"{__package__}.launcher"], sys.modules["__main__"] = sys.modules["__main__"], main
    sys.argv = [os.path.relpath(file)]
    sys.path.insert(0, str(file.parent))
    sys.stdin = io.TextIOWrapper(io.BufferedReader(_NoInput()))
    os.environ.setdefault("MPLBACKEND", "agg")  # a plot's window would wait to be closed
    failures.source_roots.append(suite["root"])
    return vars(main)


class ScriptCase(PreparedCase):
    def __init__(self, suite: dict[str, Any], namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._file = suite["file"]
        tree = ast.parse(suite["source"])
        self._flags = compile(tree, self._file, "exec", dont_inherit=True).co_flags & _FUTURE_FLAGS
        nodes = iter(script_tree.top_level(tree))
        self._steps = [{**step, "nodes": [next(nodes) for _ in range(step["nodes"])]} for step in suite["statements"]]
        self._wants_peaks = suite["memory"]
        self._position = 0
        self._has_exited = False
        self._call: Call | None = None
        self.names_device = suite["names_device"]

    def fresh_call(self) -> Call:
        if self._call is None:
            self._call = self._prepare(self._steps[self._position])
        return self._call

    def run(self) -> dict[str, Any]:
        """Time the next statement."""
        step = self._steps[self._position]
        self.fresh_call()
        if self._wants_peaks:
            _forget_host_peak()
        seconds, free = self.sample(1)
        reading = {"value": seconds, "free": free}
        if step["repeats"]:
            reading = self._repeated(step["most_calls"], first_call=free or seconds)
        self._position, self._call = self._position + 1, None
        peaks = _peaks() if self._wants_peaks else {}
        return {"time": reading, "peaks": peaks, "peak_bytes": memory.peak_host_bytes()}

    def output(self) -> Any:
        """The statement's value, or what it bound, or else what it printed."""
        step = self._steps[self._position]
        *above, last = step["nodes"]
        with contextlib.redirect_stdout(io.StringIO()) as printed, self._as_script():
            if step["repeats"]:
                return _or_printed(self.fresh_call()(), printed)
            if statements := above if isinstance(last, ast.Expr) else step["nodes"]:
                exec(script_tree.as_module(statements, self._file, self._flags), self._namespace)
            result = compile(ast.Expression(script_tree.result_of(last)), self._file, "eval", dont_inherit=True)
            return _or_printed(eval(result, self._namespace), printed)
        return printed.getvalue() or None  # it ended the script

    def _prepare(self, step: dict[str, Any]) -> Call:
        if self._has_exited:
            raise Skipped("the script exits before this statement")
        call: Call
        if step["repeats"]:
            call = types.FunctionType(script_tree.as_function(step["nodes"], self._file, self._flags), self._namespace)
        else:
            call = functools.partial(self._execute, script_tree.as_module(step["nodes"], self._file, self._flags))
        if not step["is_import"]:
            garbage.collect_if_near()
        return call

    def sample(self, number: int) -> tuple[float, float | None]:
        try:
            return super().sample(number)
        except WaitsForInput as wait:
            raise _input_error(wait) from None

    @property
    def clock(self) -> Callable[[], float]:
        return devices.synchronised_time  # any statement may be the one that starts a device

    def _execute(self, code: types.CodeType) -> None:
        with self._as_script():
            exec(code, self._namespace)

    @contextlib.contextmanager
    def _as_script(self) -> Iterator[None]:
        try:
            yield
        except SystemExit as request:
            forking.end_if_forked(int(bool(request.code)))
            if request.code not in (None, 0):
                error = RuntimeError(f"the script called sys.exit({request.code!r})")
                raise error.with_traceback(request.__traceback__) from None
            self._has_exited = True

    def _repeated(self, most_calls: int | None, first_call: float) -> dict[str, Any]:
        deadline = time.perf_counter() + REPEAT_SECONDS
        calls, number, timed = 0, 1, 0.0
        free: float | None = 0.0
        left = (most_calls or sys.maxsize) - 1
        while not calls or (calls < left and time.perf_counter() < deadline):
            number = min(number, left - calls)
            seconds, seconds_free = self.sample(number)
            calls, timed = calls + number, timed + seconds * number
            free = None if free is None or seconds_free is None else free + seconds_free * number
            number *= 2 if seconds * number < SAMPLE_SECONDS else 1
        return {"value": timed / calls, "free": free and free / calls, "calls": calls, "first_call": first_call}


def _forget_host_peak() -> None:
    with contextlib.suppress(OSError):  # only Linux can; elsewhere the peak is that of the script so far
        Path("/proc/self/clear_refs").write_text("5")


def _peaks() -> dict[str, int | str]:
    try:
        return {"host": memory.peak_host_bytes(), "device": memory.peak_device_bytes()}
    except Skipped as skip:
        return {"host": memory.peak_host_bytes(), "device": str(skip)}


def _input_error(wait: WaitsForInput) -> Exception:
    return EOFError("the script waits for input, and gets none when it is measured").with_traceback(wait.__traceback__)


def _or_printed(value: Any, printed: io.StringIO) -> Any:
    return printed.getvalue() or None if value is None else value
