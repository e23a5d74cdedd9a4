"""What importing the library does beyond defining its names. No record of its values would show that."""

import builtins
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from mlperf_track.reach.definitions import Definitions
from mlperf_track.reach.statements import Statement
from mlperf_track.reach.traces import ImportState, Site, Value

Name = tuple[str, str]  # a file, and one of its globals

# These make or inspect values, and change nothing but their arguments.
_INERT = (
    *("abc", "_collections_abc", "builtins", "collections", "contextlib", "contextvars", "_contextvars", "copy"),
    *("dataclasses", "enum", "functools", "_functools", "inspect", "itertools", "math", "numbers", "operator"),
    *("_operator", "re", "string", "textwrap", "types", "typing", "typing_extensions", "weakref", "_weakrefset"),
    *("importlib._bootstrap", "_frozen_importlib", "importlib.util.find_spec", "logging.getLogger", "posixpath"),
    *("os.getenv", "os.environ.get", "os.__getitem__", "os.path", "packaging.version", "sys.version_info"),
    *("threading.Lock", "threading.RLock", "threading.local", "warnings.warn", "_warnings.warn"),
    *("torch.no_grad", "torch.enable_grad", "torch.inference_mode", "torch.utils._contextlib"),  # as decorators
    *("torch.autograd.grad_mode.__init__", "torch.autograd.grad_mode.__new__"),
)
_NOT_INERT = ("register", "open", "exec", "eval", "print", "input", "__import__", "chdir")  # even from those modules


def is_inert(name: str) -> bool:
    return f"{name}.".startswith(tuple(f"{each}." for each in _INERT)) and name.rpartition(".")[2] not in _NOT_INERT


class Effects:
    def __init__(self, state: ImportState, modules: Mapping[str, Definitions]) -> None:
        self._state = state
        self._modules = modules
        self._sites: defaultdict[str, dict[int, Site]] = defaultdict(dict)
        for site in state.sites:
            self._sites[site.file][site.line] = site
        self.reads: set[Name] = set()  # by the statements that have an effect
        self.in_order: list[tuple[str, str]] = []  # what to call each effect, and a digest of it
        loaded = {file for site in state.sites for file in site.loads}
        for file in state.modules:
            if file not in loaded:
                self._add_file(file)

    @cached_property
    def classes(self) -> set[str]:
        """Those that an effect may have handed to another package, from which a case can get them unnamed."""
        values = (self._state.modules.get(file, {}).get(name) for file, name in self.reads)
        found = {cls for value in values if value for cls in value.classes}
        waiting = list(found)
        while waiting:
            for members in self._state.classes.get(waiting.pop(), ()):
                within = {cls for value in members.values() if not value.is_method for cls in value.classes}
                waiting += within - found
                found |= within
        return found

    def reads_of(self, file: str, statement: Statement) -> set[Name]:
        reads = {read for site in self._sites_at(file, statement.enclosing_lines) for read in site.reads}
        if statement.imported is not None:
            reads = {read for read in reads if read[1] == statement.imported}
        return reads | {(file, name) for name in statement.reads}

    def _add_file(self, file: str) -> None:
        started = set()
        for statement in self._modules[file].statements:
            sites = list(self._sites_at(file, statement.lines))
            outside = sorted({name for site in sites for name in site.outside if not is_inert(name)})
            for site in (site for site in sites if site.line not in started):
                started.add(site.line)
                for other in site.loads:
                    self._add_file(other)
                if statement.imported is not None and outside:
                    self.in_order.append((f"an import in {file}", " ".join(outside)))
            if statement.imported is None and (statement.acts or outside or self._handles_outside(file, statement)):
                self.in_order.append((f"{file}:{statement.lines[0]}", f"{file} {statement.digest} {statement.members}"))
                self._add_reads(file, statement)

    def _add_reads(self, file: str, statement: Statement) -> None:
        """A name that is bound again has lost the value that was read, so what that came from counts too."""
        new = self.reads_of(file, statement) - self.reads
        self.reads |= new | {(file, name) for name in statement.binds if not statement.owner}
        module = self._modules[file]
        lost = {name for own, name in new if own == file and len(module.bindings.get(("", name), ())) > 1}
        for other in module.statements if lost else ():
            if not other.owner and other.binds & lost:
                self._add_reads(file, other)

    def _handles_outside(self, file: str, statement: Statement) -> bool:
        members = self._state.classes.get(statement.owner, [])
        scopes = [*members, self._state.modules[file]]
        for name, *attributes in statement.handles:
            values = [scope[name] for scope in scopes if name in scope]
            full_names = [each for value in values for each in self._outside_names(value, attributes)]
            if not values and hasattr(builtins, name):
                full_names = [f"builtins.{name}"]
            is_deleted = not values and len(self._modules[file].bindings.get(("", name), ())) > 1
            if is_deleted or not all(map(is_inert, full_names)):
                return True
        return False

    def _outside_names(self, value: Value, attributes: list[str]) -> Iterator[str]:
        """What a dotted name stands for in other packages, through the library's modules and classes."""
        module = self._state.modules.get(value.source)
        if value.source and module is None:
            yield ".".join([value.source, *attributes])
        elif attributes:
            classes = (members for cls in value.classes for members in self._state.classes.get(cls, ()))
            for scope in classes if module is None else [module]:
                if attributes[0] in scope:
                    yield from self._outside_names(scope[attributes[0]], attributes[1:])

    def _sites_at(self, file: str, lines: range) -> Iterator[Site]:
        sites = self._sites[file]
        return (sites[line] for line in lines if line in sites)
