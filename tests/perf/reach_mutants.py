"""Changes to sqlparse, one kind of dependence each, for `reach_mutations`.

A mutant is a dict of files, where None removes one. What sqlparse doesn't use itself is planted beside it, five times.
"""

import ast
import subprocess
import tempfile
from pathlib import Path

HIT = "__import__('hits').hit()"
COUNTED = f"def _counted(f):\n    def wrapper(*a, **k):\n        {HIT}\n        return f(*a, **k)\n    return wrapper\n"
LOOK_UP = f"def __getattribute__(self, name):\n    {HIT}\n    return object.__getattribute__(self, name)\n"
LAZY = "import importlib\ndef __getattr__(name): return importlib.import_module(f'{__name__}.{name}')\n"
FIVE = range(5)
PLANTED = "sqlparse/planted.py"
CORE = ("lexer", "engine/filter_stack", "engine/statement_splitter", "engine/grouping", "filters/reindent", "sql")
TEMPLATE = '''
from sqlparse.limits import LIMIT_{i}
DOUBLE_{i} = 2 * LIMIT_{i}
def _build_{i}(): return [{i}]
BUILT_{i} = _build_{i}()
class Descriptor{i}:
    def __get__(self, instance, owner): return {i}
class Holder{i}:
    value = Descriptor{i}()  # descriptor {i}
@dataclasses.dataclass
class Record{i}:
    first: int = {i}  # field {i}
class Kind{i}(enum.Enum):
    ONE = {i}  # member {i}
class Base{i}: pass
class Pickled{i}:
    size = {i}  # pickled {i}
def documented_{i}():
    """Number {i}."""
def sized_{i}(size={i}): return size
def compiled_{i}(): return "bytecode {i}"
'''
SETTINGS = (
    "sys.setswitchinterval(0.01)",
    "sys.setrecursionlimit(999)",
    "gc.disable()",
    "gc.set_threshold(5)",
    "os.umask(1)",
)
PACKAGES = ("six", "idna", "iniconfig", "mdurl", "pluggy")


def planted_files():
    opening = (
        "import dataclasses, enum, gc, os, sys\nTABLE = {}\ndef register(f):\n    TABLE[f.__name__] = f\n    return f\n"
    )
    files = {
        PLANTED: opening + "".join(TEMPLATE.format(i=i) for i in FIVE),
        "sqlparse/limits.py": "".join(f"LIMIT_{i} = {i}\n" for i in FIVE),
        "sqlparse/exports.py": f"__all__ = {[f'name_{i}' for i in FIVE]}\n" + "".join(f"name_{i} = 1\n" for i in FIVE),
        "sqlparse/starred.py": "from sqlparse.exports import *\n",
        "sqlparse/listed.py": "",
        "sqlparse/quoted.py": "".join(f"def quoted_{i}(): pass  # comment {i}\n" for i in FIVE),
        "sqlparse/lazy/__init__.py": LAZY,
        "sqlparse/native.so": _compiled(0),
    }
    for i in FIVE:
        files[f"sqlparse/lazy/part_{i}.py"] = f"VALUE = {i}\n"
        files[f"sqlparse/optional_{i}.py"] = ""
        files |= {f"sqlparse/{folder}/{i}.txt": str(i) for folder in ("read", "plugins", "flags")}
    return files


def _compiled(number):
    with tempfile.TemporaryDirectory() as folder:
        source = f"int number(void) {{ return {number}; }}".encode()
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", f"{folder}/out"], input=source, check=True)
        return Path(folder, "out").read_bytes()


class Mutants:
    """Each public method yields the mutants of one kind. The first few that a case really meets are tried."""

    def __init__(self, files, random):
        self._files, self._random = files, random
        own = files.keys() - planted_files().keys()
        self._trees = {name: ast.parse(files[name]) for name in sorted(own) if name.endswith(".py")}

    def _nodes(self, kind, modules=None):
        files = [f"sqlparse/{module}.py" for module in modules] if modules else self._trees
        found = [(file, node) for file in files for node in ast.walk(self._trees[file]) if isinstance(node, kind)]
        return self._random.sample(found, len(found))

    def _changed(self, file, node, opening="", **fields):
        before = {name: getattr(node, name) for name in fields}
        vars(node).update(fields)
        text = opening + ast.unparse(self._trees[file])
        vars(node).update(before)
        return {file: text}

    def _with_member(self, file, cls, source):
        return self._changed(file, cls, body=[*cls.body, *ast.parse(source).body])

    def _each(self, file, old, new):
        for i in FIVE:
            name, before, after = (text.format(i=i) for text in (file, old, new))
            assert before in self._files[name]
            yield {name: self._files[name].replace(before, after) if before else self._files[name] + after}

    def body(self, modules=None):
        for file, node in self._nodes(ast.FunctionDef, modules):
            yield self._changed(file, node, body=[*ast.parse(HIT).body, *node.body])

    def decorator(self):
        for file, node in self._nodes(ast.FunctionDef):
            yield self._changed(file, node, COUNTED, decorator_list=[*node.decorator_list, ast.Name("_counted")])

    def base_class(self):
        mixin = "class _Counting:\n    " + LOOK_UP.replace("\n    ", "\n        ")
        for file, node in self._nodes(ast.ClassDef):
            yield self._changed(file, node, mixin, bases=[*node.bases, ast.Name("_Counting")])

    def metaclass(self):
        meta = f"class _Meta(type):\n    def __call__(c, *a, **k): return {HIT} or super().__call__(*a, **k)\n"
        for file, node in self._nodes(ast.ClassDef):
            yield self._changed(file, node, meta, keywords=[ast.keyword("metaclass", ast.Name("_Meta"))])

    def init_subclass(self):
        hook = f"def __init_subclass__(cls):\n    cls.__del__ = lambda self: {HIT}\n"
        bases = {base.id for _, node in self._nodes(ast.ClassDef) for base in node.bases if isinstance(base, ast.Name)}
        for file, node in self._nodes(ast.ClassDef):
            if node.name in bases:
                yield self._with_member(
                    file, node, hook.replace("__del__ = lambda self:", "__bool__ = lambda self: not")
                )
                yield self._with_member(file, node, hook)

    def slots(self):
        for file, node in self._nodes(ast.ClassDef, ("lexer", "filters/reindent", "filters/tokens", *CORE[1:3])):
            yield self._with_member(file, node, "__slots__ = ()")

    def new_override(self):
        for file, node in self._nodes(ast.ClassDef, ["sql"]):
            name = self._random.choice(["flatten", "get_sublists", "token_next_by", "match"])
            yield self._with_member(
                file, node, f"def {name}(s, *a, **k):\n    {HIT}\n    return super().{name}(*a, **k)"
            )

    def new_dunder(self):
        return (self._with_member(file, node, LOOK_UP) for file, node in self._nodes(ast.ClassDef))

    def removed_method(self):
        for file, node in self._nodes(ast.ClassDef):
            if methods := [each for each in node.body[1:] if isinstance(each, ast.FunctionDef)]:
                method = self._random.choice(methods)
                yield self._changed(file, node, body=[each for each in node.body if each is not method])

    def computed_name(self):
        [(file, node)] = self._nodes(ast.ClassDef, ["filters/reindent"])
        for name in ("statement", "identifier", "comparison", "operation", "typedliteral", "over", "having"):
            yield self._with_member(file, node, f"def _process_{name}(s, x):\n    {HIT}\n    s._process_default(x)")

    def hidden_builtin(self):
        for file, node in self._nodes(ast.Name):
            if node.id in ("len", "isinstance", "list", "enumerate", "any", "getattr", "range"):
                function = f"def {node.id}(*a):\n    {HIT}\n    return __import__('builtins').{node.id}(*a)\n"
                yield {file: self._files[file] + function}

    def changed_import(self):
        for file, node in self._nodes(ast.ImportFrom):
            if node.module == "sqlparse.utils" or len(node.names) > 1:
                first, other = node.names[0], node.names[-1].name if len(node.names) > 1 else "consume"
                yield self._changed(file, node, names=[ast.alias(other, first.asname or first.name), *node.names[1:]])

    def patch(self):
        """Through a decorator, so that no statement shows it."""
        for _, node in self._nodes(ast.FunctionDef, ["engine/grouping"]):
            if node.name.startswith("group_"):
                apply = f"def _apply(f):\n    grouping.{node.name} = _counted(grouping.{node.name})\n"
                text = f"from sqlparse.engine import grouping\n{COUNTED}{apply}@_apply\ndef _nothing(): pass\n"
                yield {PLANTED: self._files[PLANTED] + text}

    def constant(self):
        return self._each("sqlparse/limits.py", "LIMIT_{i} = {i}", "LIMIT_{i} = 9")

    def default(self):
        return self._each(PLANTED, "size={i}", "size=9")

    def function_at_import(self):
        return self._each(PLANTED, "return [{i}]", "return [9]")

    def descriptor(self):
        return self._each(PLANTED, "Descriptor{i}()  #", "property(lambda self: 9)  #")

    def field(self):
        return self._each(PLANTED, "# field {i}", "\n    second: int = 0")

    def annotation(self):
        return self._each(PLANTED, "int = {i}  # field", "float = {i}  #")

    def enum(self):
        return self._each(PLANTED, "# member {i}", "\n    TWO = 9")

    def star_import(self):
        return self._each("sqlparse/exports.py", "'name_{i}'", "'__name__'")

    def lazy_import(self):
        return self._each("sqlparse/lazy/part_{i}.py", "{i}", "9")

    def listed_names(self):
        return self._each("sqlparse/listed.py", "", "def new_{i}(): pass\n")

    def subclasses(self):
        return self._each(PLANTED, "", "class New(Base{i}): pass\n")

    def registry(self):
        return self._each(PLANTED, "", "@register\ndef new_{i}(): pass\n")

    def side_effect(self):
        return ({PLANTED: f"{self._files[PLANTED]}_ = {setting}\n"} for setting in SETTINGS)

    def docstring(self):
        return self._each(PLANTED, "Number {i}.", "Other.")

    def source(self):
        return self._each("sqlparse/quoted.py", "comment {i}", "other")

    def bytecode(self):
        return self._each(PLANTED, '"bytecode {i}"', '"other"')

    def pickle(self):
        return self._each(PLANTED, "{i}  # pickled", "9  #")

    def data_read(self):
        return self._each("sqlparse/read/{i}.txt", "{i}", "9")

    def data_listed(self):
        return ({f"sqlparse/plugins/{i}.txt": None} for i in FIVE)

    def data_tested(self):
        return ({f"sqlparse/flags/{i}.txt": None} for i in FIVE)

    def new_module(self):
        return ({f"sqlparse/optional_{i + 5}.py": ""} for i in FIVE)

    def deleted_module(self):
        return ({f"sqlparse/optional_{i}.py": None} for i in FIVE)

    def version(self):
        return self._each("pyproject.toml", 'version = "1.0"', 'version = "2.{i}"')

    def dependency(self):
        return ({"pyproject.toml": f'{self._files["pyproject.toml"]}dependencies = ["{name}"]\n'} for name in PACKAGES)

    def compiled_code(self):
        return ({"sqlparse/native.so": _compiled(i + 1)} for i in FIVE)

    def memory(self):
        return self._each(PLANTED, "", "BALLAST_{i} = [0.5] * 10**6\n")
