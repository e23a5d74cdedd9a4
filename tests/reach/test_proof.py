"""Each change, with exactly the cases that it reaches: none that it affects is skipped, and others are."""

import pytest

from tests.reach.folders import Versions

LIBRARY = {
    "lib/__init__.py": """
        from lib import data, shapes, tables
        from lib.core import *
    """,
    "lib/core.py": '''
        import itertools

        from lib.settings import BASE

        __all__ = ["documented", "later", "optional", "scaled", "total", "unused", "worker"]
        SIZE = 2 * BASE
        _calls = itertools.count(1)

        def total(values=(1, 2)):
            return sum(values)

        def scaled():
            return SIZE

        def documented():
            """One."""

        def unused():
            return 0

        def worker():
            return 1

        def later():
            if next(_calls) % 10**9 == 0:
                _Compactor().compact()

        class _Compactor:
            def compact(self):
                return _rarely()

        def _rarely():
            return 2

        def optional():
            try:
                import lib.fast
            except ImportError:
                return 0
            return 1
    ''',
    "lib/settings.py": "BASE = 3\n",
    "lib/shapes.py": """
        import dataclasses
        import enum

        class Shape:
            sides = 0

            def area(self):
                return self.sides

        class Square(Shape):
            pass

        @dataclasses.dataclass
        class Point:
            x: int = 1

        class Colour(enum.Enum):
            RED = 1

        class Visitor:
            def visit(self, kind):
                return getattr(self, "on_" + kind, lambda: 0)()
    """,
    "lib/tables.py": """
        HANDLERS = {"plain": lambda: 1}

        def register(function):
            HANDLERS[function.__name__] = function
            return function

        def count():
            return len(HANDLERS) + HANDLERS["plain"]()
    """,
    "lib/data.py": """
        import ctypes
        import os

        HERE = os.path.dirname(__file__)

        def read():
            with open(f"{HERE}/files/a.txt") as file:
                return len(file.read())

        def read_natively():
            return ctypes.CDLL(None).open(f"{HERE}/files/b.txt".encode(), 0)

        def plugins():
            return len(os.listdir(f"{HERE}/plugins"))

        def exists():
            return os.path.exists(f"{HERE}/files/c.txt")
    """,
    **{f"lib/files/{name}.txt": name for name in "abcd"},
    "lib/plugins/one.py": "",
    "lib/elsewhere.py": "def never():\n    return 0\n",
}
SUITE = """
    import dis, inspect, pickle, subprocess, sys, threading
    import lib

    def time_total(): lib.total()
    def time_later(): lib.later()
    def track_scaled(): return lib.scaled()
    def track_docstring(): return len(lib.documented.__doc__)
    def track_source(): return len(inspect.getsource(lib.tables.count))
    def track_bytecode(): return len(list(dis.get_instructions(getattr(lib, "wor" + "ker"))))
    def track_optional(): return lib.optional()
    def track_square(): return lib.shapes.Square().area()
    def track_point(): return lib.shapes.Point().x
    def track_colour(): return len(lib.shapes.Colour)
    def track_visit(): return lib.shapes.Visitor().visit("new")
    def track_pickle(): return pickle.loads(b"clib.shapes\\nSquare\\n)R.").sides
    def track_table(): return lib.tables.count()
    def track_names(): return len(dir(lib.settings))
    def track_read(): return lib.data.read()
    def track_native(): return lib.data.read_natively()
    def track_plugins(): return lib.data.plugins()
    def track_exists(): return int(lib.data.exists())
    def track_child(): return subprocess.call([sys.executable, "-c", "import lib.elsewhere"])
    def peakmem_memory(): pass

    def track_thread():
        thread = threading.Thread(target=getattr(lib, "wor" + "ker"))
        thread.start()
        thread.join()
        return 0

    def track_tracer():
        sys.settrace(lambda *_: None)
        return 0

    class Cached:
        def setup_cache(self): return lib.scaled()
        def track_cached(self, value): return value
"""
BLIND = {"child", "memory", "tracer"}  # which every change to imported code reaches
ALL = None
CORE, SHAPES, TABLES = "lib/core.py", "lib/shapes.py", "lib/tables.py"
WRAPPER = "def twice(function):\n    return lambda: [function(), function()]\n\n@twice\ndef total"

CHANGES = {
    "a body": ({CORE: ("sum(values)", "sum(values) + 1")}, {"total"}),
    "an unused body": ({CORE: ("return 0", "return 1")}, set()),
    "a new function": ({CORE: ("", "def new(): return 1\n")}, set()),
    "a new class": ({SHAPES: ("", "@dataclasses.dataclass\nclass Circle(Shape):\n    r: int = 0\n")}, set()),
    "a new method": ({SHAPES: ("sides = 0", "sides = 0\n    def girth(self): return 0")}, set()),
    "a default": ({CORE: ("(1, 2)", "(1, 2, 3)")}, {"total"}),
    "a decorator": ({CORE: ("def total", WRAPPER)}, {"total"}),
    "what a constant comes from": ({"lib/settings.py": "BASE = 4\n"}, {"scaled", "cached", "names"}),
    "a new global": ({"lib/settings.py": ("", "OTHER = 1\n")}, {"names"}),
    "a global that hides a builtin": ({CORE: ("", "def sum(values): return 0\n")}, {"total"}),
    "__all__": ({CORE: ('"scaled", ', "")}, {"scaled", "cached"}),
    "a base class": ({SHAPES: ("Square(Shape)", "Square")}, {"square", "pickle"}),
    "a class's constant": ({SHAPES: ("sides = 0", "sides = 1")}, {"square", "pickle"}),
    "an override": ({SHAPES: ("pass", "def area(self): return 4")}, {"square"}),
    "a dunder": ({SHAPES: ("pass", "def __init__(self): pass")}, {"square", "pickle"}),
    "a method found by a computed name": ({SHAPES: ("", "    def on_new(self): return 1\n")}, {"visit"}),
    "a field": ({SHAPES: ("x: int = 1", "x: int = 1\n    y: int = 2")}, {"point"}),
    "an enum": ({SHAPES: ("RED = 1", "RED = 1\n    BLUE = 2")}, {"colour"}),
    "a lambda": ({TABLES: ("lambda: 1", "lambda: 2")}, {"table", "source"}),
    "a registry": (
        {SHAPES: ("", "from lib.tables import register\n@register\ndef new(): pass\n")},
        {"table", "source"},
    ),
    "a docstring": ({CORE: ("One.", "Three.")}, {"docstring"}),
    "a thread's or compiler's function": ({CORE: ("return 1", "return -1")}, {"thread", "bytecode"}),
    "a later call's function": ({CORE: ("return 2", "return 3")}, {"later"}),
    "a patch": ({TABLES: ("", "import lib.core\nlib.core.SIZE = 1\n")}, ALL),
    "a side effect": ({TABLES: ("", "import gc\n_ = gc.disable()\n")}, ALL),
    "a side effect in a function": ({TABLES: ("", "import gc\ndef f(): gc.disable()\n_ = f()\n")}, ALL),
    "a side effect through a class": ({TABLES: ("", "import gc\nclass A: f = gc.disable\n_ = A.f()\n")}, ALL),
    "a side effect through a module": ({TABLES: ("", "from lib import data\n_ = data.os.umask(0)\n")}, ALL),
    "a broken import": ({TABLES: ("", "from lib.settings import ABSENT\n")}, ALL),
    "a module that is gone": ({"lib/settings.py": None}, ALL),
    "a module that becomes a package": ({"lib/settings.py": None, "lib/settings/__init__.py": "BASE = 3\n"}, {"names"}),
    "a syntax error": ({CORE: ("return 0", "nonlocal x")}, ALL),
    "compiled code": ({"lib/_native.so": "new"}, ALL),
}
FILE_CHANGES = {
    "comments and layout": ({CORE: ("def total(", "# Why.\n\n\ndef total( ")}, set()),
    "source that is read": ({TABLES: ("def count():", "def count():  # why")}, {"source"}),
    "a module that only a child imports": ({"lib/elsewhere.py": ("0", "1")}, {"child"}),
    "a module that was sought": ({"lib/fast.py": ""}, {"optional", "child"}),
    "a module in a listed folder": ({"lib/plugins/two.py": ""}, {"plugins", "child"}),
    "data": ({"lib/files/a.txt": "new"}, {"read"}),
    "data that native code reads": ({"lib/files/b.txt": "new"}, {"native"}),
    "a file that is tested for": ({"lib/files/c.txt": None}, {"exists", "child"}),
    "unread data": ({"lib/files/d.txt": "new"}, set()),
}


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    return Versions(tmp_path_factory.mktemp("proof"), LIBRARY, suite=SUITE)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_imported_code(versions, change):
    edits, expected = CHANGES[change]
    [reached] = versions.reached("base", versions.add(edits))
    if expected is ALL:
        assert len(reached) == len(versions.targets)
    else:
        assert reached == expected | BLIND


@pytest.mark.parametrize("change", FILE_CHANGES)
def test_a_change_to_a_file(versions, change):
    edits, expected = FILE_CHANGES[change]
    assert versions.reached("base", versions.add(edits)) == [expected]


def test_a_changed_body_needs_no_installation_of_the_head(versions):
    head = versions.add({CORE: ("return 0", "return 5")})
    assert versions.reached("base", head) == [BLIND]
    assert head not in versions.installed


def test_a_record_is_renewed_by_a_commit_that_reaches_the_case(versions):
    calls_it = versions.add({CORE: ("sum(values)", "sum(values) + unused()")})
    moves_it = versions.add({CORE: ("import itertools", "import itertools\n\n\n\n")}, onto=calls_it)
    changes_it = versions.add({CORE: ("return 0", "return 6")}, onto=moves_it)
    assert versions.reached("base", calls_it, moves_it, changes_it) == [BLIND | {"total"}, set(), BLIND | {"total"}]


def test_cases_that_share_a_process_are_traced_apart(tmp_path):
    library = "import functools\n@functools.cache\ndef table(): return 1\ndef other(): return 2\n"
    suite = """
        import importlib

        def call(name): return getattr(importlib.import_module("lib"), name)()
        def track_a(): return call("table")
        def track_b(): return call("table")
        def track_c(): return call("other")
        track_a.shares_process = track_b.shares_process = track_c.shares_process = True
    """
    versions = Versions(tmp_path, {"lib.py": library}, suite=suite)
    assert versions.reached("base", versions.add({"lib.py": ("return 1", "return 3")})) == [{"a", "b"}]


def test_a_class_that_was_handed_to_another_package_reaches_those_who_can_get_it_from_there(tmp_path):
    library = """
        import copyreg

        TIMES = 1

        class Plugin:
            size = 1
            def run(self, times=TIMES): return times

        copyreg.dispatch_table["plugin"] = Plugin
        def other(): return 2
    """
    suite = """
        import copyreg, lib

        def track_runs(): return copyreg.dispatch_table["plugin"]().run()
        def track_other(): return lib.other()
        def track_seeks(kind="start"): return int(hasattr(copyreg.dispatch_table["plugin"], f"upon_{kind}"))
    """
    versions = Versions(tmp_path, {"lib.py": library}, suite=suite)
    hook = versions.add({"lib.py": ("size = 1", "size = 1\n    def upon_start(self): pass")})
    assert "seeks" in (reached := versions.reached("base", hook)[0])
    assert "other" not in reached
    assert versions.reached("base", versions.add({"lib.py": ("TIMES = 1", "TIMES = 2")})) == [{"runs"}]
    assert versions.reached("base", versions.add({"lib.py": ("size = 1", "size = 2")})) == [{"runs", "other", "seeks"}]


def test_new_data_reaches_the_cases_that_touch_its_package(tmp_path):
    files = {"lib/__init__.py": "", "demos/a.py": "", "share/a.txt": ""}
    suite = """
        def track_lib(): return len(__import__("lib").__name__)
        def track_demo(): return len(__import__("demos.a").__name__)
    """
    versions = Versions(tmp_path, files, suite=suite)
    for folder, expected in {"lib": {"lib"}, "demos": {"demo"}, "share": {"lib", "demo"}}.items():
        assert versions.reached("base", versions.add({f"{folder}/new.txt": ""})) == [expected]
