"""Follow a process from its start: the code that runs, the modules' attributes that are read, and what goes unseen."""

from __future__ import annotations

import _posixsubprocess
import inspect
import os
import sys
from collections import defaultdict
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, Dict, Iterator, Tuple

from . import hooks
from .bytecode import wants_only_a_signature
from .files import FileUse
from .places import OWN, Origin, Places, namespace_of

Site = Tuple[str, int]  # the file and line of a statement that runs when its module is imported
Code = Tuple[CodeType, Dict[str, Any]]  # with its globals

_STARTS_PROCESS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty", "os.exec"}
_SETS_HOOK = {"sys.settrace", "sys.setprofile", "sys.monitoring.register_callback"}
_USES_FILE = {"open", "os.listdir", "os.scandir"}
_WATCHED = _STARTS_PROCESS | _SETS_HOOK | _USES_FILE
_ASK_THE_SYSTEM = ("platform", "ctypes.util", "uuid", "multiprocessing.resource_tracker")  # by running a program
# They follow calls from function to function, without making them.
_COMPILERS = {
    "/torch/_dynamo/convert_frame.py": ("_compile", "torch.compile"),
    "/numba/core/bytecode.py": ("from_function", "numba"),
    "/triton/runtime/jit.py": ("run", "Triton"),
    "/tensorflow/python/autograph/pyct/transpiler.py": ("transform_function", "tf.function"),
}
_COMPILER_FUNCTIONS = {function for function, _ in _COMPILERS.values()}


class Tracer:
    def __init__(self, roots: dict[str, str], files: list[str], mirror: str | None = None) -> None:
        self.places = Places(roots, files)
        self.files = FileUse(self.places, mirror)
        self.ran: dict[int, Code] = {}  # of the library and the suite, other than to import the library
        self.ran_in_phase: dict[int, Code] = {}
        self.ran_for_imports: dict[int, Code] = {}
        self.taken: dict[int, Code] = {}  # whose bytecode was read
        self.other_code: dict[tuple[str, int], CodeType] = {}
        self.attributes: defaultdict[str, set[str]] = defaultdict(set)  # that were asked of each library module
        self.modules: dict[str, tuple[ModuleType | None, CodeType]] = {}  # by file, in the order of importing
        self.entries: list[str] = []  # the library's modules that were imported other than by one of them
        self.variables: dict[str, str] = {}  # that had been set by the first of those
        self.blind_spot = ""  # why code may have mattered without running here
        self.has_children = False
        self.is_active = True
        self._initial_variables = dict(os.environ)
        self.module_type = self._watched_module_type()
        self.hooks = hooks.start(self._on_start)
        self._hook_processes()
        sys.addaudithook(self._audit)

    def begin_phase(self) -> None:
        self.ran_in_phase = {}
        self.hooks.restart()

    def stop(self) -> None:
        if not self.hooks.is_intact:
            self.blind_spot = self.blind_spot or "its tracing was interrupted"
        self.is_active = False
        self.hooks.stop()

    def resume(self) -> None:
        self.is_active = True
        self.hooks = hooks.start(self._on_start)

    def _on_start(self, frame: FrameType) -> bool:
        code = frame.f_code
        origin = self.places[code.co_filename]
        if origin not in OWN or (code.co_filename[:1] == "<" and self._is_generated_elsewhere(frame)):
            return self.on_other_code(code, frame)
        if id(code) in self.ran_in_phase:
            return True
        if origin is Origin.LIBRARY and code.co_name == "<module>":
            self._on_import(code, frame)
        site = self.site_of(frame)
        if site is None:
            self.ran[id(code)] = self.ran_in_phase[id(code)] = code, frame.f_globals
        elif code.co_flags & inspect.CO_OPTIMIZED:  # else it is the module or a class body
            self.on_call_for_import(site, (code, frame.f_globals))
        return site is None

    def _is_generated_elsewhere(self, frame: FrameType) -> bool:
        """Such as the methods of another package's dataclass."""
        return "__file__" in frame.f_globals and self.places.origin_of(frame.f_globals) not in OWN

    def on_other_code(self, code: CodeType, frame: FrameType) -> bool:
        self.other_code[code.co_filename, code.co_firstlineno] = code
        if code.co_name in _COMPILER_FUNCTIONS:
            for path, (function, compiler) in _COMPILERS.items():
                if code.co_name == function and code.co_filename.endswith(path):
                    self.blind_spot = f"{compiler} reads code without running it"
                    self.hooks.stop()  # compiling under a tracer takes several times as long
        return True

    def on_call_for_import(self, site: Site, code: Code) -> None:
        self.ran_for_imports[id(code[0])] = code

    def on_attribute_for_import(self, site: Site, file: str, name: str) -> None:
        """What comes of it shows in the state that the imports leave."""

    def on_import_for_import(self, site: Site, file: str) -> None:
        """Likewise."""

    def _on_import(self, code: CodeType, frame: FrameType) -> None:
        name = frame.f_globals.get("__name__", "")
        module = sys.modules.get(name)
        is_imported = namespace_of(module) is frame.f_globals and type(module) is ModuleType
        if is_imported:
            module.__class__ = self.module_type
        file = self.places.names[code.co_filename]
        self.modules[file] = module if is_imported else None, code
        if site := self.site_of(frame.f_back, through_imports=True):
            self.on_import_for_import(site, file)
        elif is_imported:
            if not self.entries:
                self.variables = dict(os.environ.items() - self._initial_variables.items())
            self.entries.append(name)

    def site_of(self, start: FrameType | None, through_imports: bool = False) -> Site | None:
        """The statement of a library module or class body for whose sake this frame runs, if any."""
        site = None
        for frame in _callers(start):
            code = frame.f_code
            if code.co_flags & inspect.CO_OPTIMIZED:
                site = None
            elif self.places[code.co_filename] is Origin.LIBRARY:
                site = site or (self.places.names[code.co_filename], frame.f_lineno)
                if code.co_name == "<module>":
                    return site
            elif code.co_name == "<module>" and not code.co_filename.startswith("<") and not through_imports:
                return None
        return None

    def _watched_module_type(self) -> type[ModuleType]:
        def __getattribute__(module: ModuleType, name: str) -> Any:
            file = self.places.file_of(namespace_of(module)) if self.is_active else None
            if file is not None and name not in self.attributes[file]:
                self._on_attribute(file, name, sys._getframe(1))
            return ModuleType.__getattribute__(module, name)

        return type("module", (ModuleType,), {"__getattribute__": __getattribute__, "__slots__": ()})

    def _on_attribute(self, file: str, name: str, caller: FrameType) -> None:
        # What another package or a compiled module takes for itself doesn't show in the library's state.
        is_compiled_import = caller.f_code.co_name == "_call_with_frames_removed"
        stays_in_sight = self.places[caller.f_code.co_filename] is not Origin.PACKAGE and not is_compiled_import
        site = self.site_of(caller) if stays_in_sight else None
        if site is None:
            self.attributes[file].add(name)
        else:
            self.on_attribute_for_import(site, file, name)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "object.__getattr__":
            if arguments[1] == "__code__" and self.is_active:
                self._on_code_read(arguments[0], sys._getframe(1))
        elif event in _WATCHED and self.is_active:
            caller = sys._getframe(1)
            if event in _USES_FILE:
                self.files.audit(event, arguments[0], caller)
            elif event in _STARTS_PROCESS:
                self._on_process(caller)
            elif self.places[caller.f_code.co_filename] is not Origin.WORKER and not _starts_thread(event, caller):
                self.blind_spot = self.blind_spot or "it installs a tracer or profiler of its own"

    def _on_code_read(self, function: object, caller: FrameType) -> None:
        """Whoever takes a function's bytecode may compile it."""
        if type(function) is FunctionType and self.places.origin_of(function.__globals__) in OWN:
            reader = self.places[caller.f_code.co_filename]
            is_plumbing = reader in (Origin.WORKER, Origin.STANDARD) and caller.f_globals["__name__"] != "dis"
            if not (is_plumbing or wants_only_a_signature(caller.f_code)):
                self.taken[id(function.__code__)] = function.__code__, function.__globals__

    def _hook_processes(self) -> None:
        """multiprocessing starts a Python with no audit event."""
        fork_exec: Any = _posixsubprocess.fork_exec

        def hooked(*arguments: Any) -> Any:
            self._on_process(sys._getframe(1))
            return fork_exec(*arguments)

        _posixsubprocess.fork_exec = hooked

    def _on_process(self, caller: FrameType) -> None:
        if self.places[caller.f_code.co_filename] is Origin.WORKER:
            self.files.collect()
            return
        for frame in _callers(caller):
            if self.places[frame.f_code.co_filename] in OWN:
                break
            if frame.f_code.co_name == "<module>" and self.places[frame.f_code.co_filename] is not Origin.WORKER:
                return  # another package looks at the machine while it is imported
            if frame.f_globals.get("__name__") in _ASK_THE_SYSTEM:
                return
        self.has_children = True


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _starts_thread(event: str, caller: FrameType) -> bool:
    """Before Python 3.12, each new thread installs our hook."""
    return event == "sys.settrace" and sys.version_info < (3, 12) and caller.f_code.co_name == "_bootstrap_inner"
