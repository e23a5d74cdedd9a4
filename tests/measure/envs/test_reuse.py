"""One real build, and which changes to its sources it is proven to hold for."""

import shutil
import subprocess
import sys

import pytest

from mlperf_track.measure.environments import environments
from mlperf_track.measure.envs.building import Builder
from mlperf_track.project import open_project
from tests import toy

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs inotify and cc")

PYPROJECT = """\
[build-system]
requires = ["setuptools<80"]  # older than the one that is installed beside it

[project]
name = "toy"
version = "1"
readme = "README.md"
dependencies = []

[tool.setuptools]
packages = {find = {include = ["toy*"]}}
package-data = {toy = ["*.inl", "*.json"]}

[tool.ruff]
line-length = 100
"""
SETUP = """\
import glob, os, runpy, subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class Generating(build_ext):
    def run(self):
        subprocess.run(["cat", f"{self.build_lib}/toy/copied.json", "docs/table.md"], check=True)
        super().run()

runpy.run_path("toy/settings.py")
os.path.exists("examples/FAST"), os.path.getsize("toy/sized.json"), glob.glob("toy/ops/*.py")
native = Extension("toy.native", ["src/size.c"], include_dirs=["first", "tiles"])
setup(ext_modules=[native], cmdclass={"build_ext": Generating})
"""
NATIVE = """\
#include <Python.h>
#include "size.inl"
#include "../toy/shipped.inl"
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&definition); }
"""
EMPTY = (
    *("README.md", "docs/table.md", "docs/guide/a.md", "examples/a.py", "first/a.inl", "tiles/size.inl"),
    *("tests/toy/__init__.py", "toy/__init__.py", "toy/settings.py", "toy/shipped.inl", "toy/ops/__init__.py"),
    *("toy/copied.json", "toy/sized.json", "toy/plain.json", "toy/nn/__init__.py", "toy/nn/a.py"),
)


class Rebuilt(Exception):
    pass


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    files = {"pyproject.toml": PYPROJECT, "setup.py": SETUP, "src/size.c": NATIVE, **dict.fromkeys(EMPTY, "")}
    files["MANIFEST.in"] = "recursive-include toy NOTICE"  # setuptools then tries to list each file as a folder
    project = toy.project(tmp_path_factory.mktemp("reuse"), [files])
    [environment] = environments(open_project(project.config))
    return project, environment, environment.content_key(project.hashes[0])


@pytest.fixture
def changed(built, monkeypatch):
    """Commits changes, which must then do without a build."""
    project, environment, _ = built

    def refuse(*_):
        raise Rebuilt

    def commit(changes):
        toy.git(project.repo, "reset", "--hard", project.hashes[0])
        for name, text in changes.items():
            path = project.repo / name
            path.parent.mkdir(exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        toy.git(project.repo, "add", "--all")
        return environment.project.repository.snapshot().hash

    monkeypatch.setattr(Builder, "_build", refuse)
    return commit


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"tiles/size.inl": "//"}, id="included by the compiler"),
        pytest.param({"toy/shipped.inl": "//"}, id="shipped and included"),
        pytest.param({"toy/settings.py": "#"}, id="shipped and run by setup.py"),
        pytest.param({"toy/copied.json": "1"}, id="its copy is read by a child"),
        pytest.param({"docs/table.md": "1"}, id="a document read by a child"),
        pytest.param({"toy/sized.json": "1"}, id="its size is asked"),
        pytest.param({"examples/FAST": ""}, id="sought in vain"),
        pytest.param({"toy/ops/new.py": ""}, id="new in a listed folder"),
        pytest.param({"first/size.inl": ""}, id="hides a header"),
        pytest.param({"toy/nn/__init__.py": None}, id="no longer a package"),
        pytest.param({"toy/nn/loose/a.py": ""}, id="outside a package"),
        pytest.param({"pyproject.toml": PYPROJECT.replace("*.json", "*.txt")}, id="the backend's settings"),
        pytest.param({"pyproject.toml": PYPROJECT.replace("[]", '["not one"]')}, id="a broken requirement"),
    ],
)
def test_what_the_build_used_needs_a_new_one(built, changed, changes):
    with pytest.raises(Rebuilt):
        built[1].content_key(changed(changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"tests/toy/__init__.py": "raise SystemExit"},
        {"README.md": "new", "docs/guide/a.md": None, "docs/guide/b.md": "new", "examples/a.py": "new"},
        {"pyproject.toml": PYPROJECT.replace("100", "120") + "# a comment\n"},
    ],
)
def test_what_the_build_left_alone_changes_nothing(built, changed, changes):
    _, environment, key = built
    assert environment.content_key(changed(changes)) == key


def test_what_it_only_shipped_is_exchanged(built, changed):
    _, environment, key = built
    changes = {"toy/__init__.py": "from toy.nn.new import X", "toy/nn/new/__init__.py": "X = 2", "toy/nn/a.py": None}
    commit = changed({**changes, "toy/plain.json": "[3]", "pyproject.toml": PYPROJECT.replace("[]", '["six"]')})
    assert environment.content_key(commit) != key
    with environment.install(commit) as installation:
        package = installation.expected["toy"].root / "toy"
        assert ((package / "plain.json").read_text(), (package / "nn/a.py").exists()) == ("[3]", False)
        subprocess.run([installation.python, "-c", "import six, toy.native; assert toy.X == 2"], check=True, cwd="/")
