"""Which files a pytest side gets from the working tree and which from the commit, and what makes a version."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from mlperf_track.measure.environments import ExpectedModule, Installation
from mlperf_track.measure.runners.pytest_files import SuiteFiles
from mlperf_track.measure.runners.pytest_versions import Versions
from mlperf_track.measure.sampling import measure
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import select
from mlperf_track.model.benchmarks import Selection, State
from tests.sides import suite_in, write

TEST = """
import pathlib, subprocess, sys
import {library} as library, {helper} as helper

def test_it(benchmark):
    assert (library.ORIGIN, helper.ORIGIN) == ("commit", "working tree")
    subprocess.run([sys.executable, "-S", "-c", {child!r}], check=True)
    assert pathlib.Path("untracked/data.txt").read_text() == "data"
    for name in ("untracked/data.txt", "untracked/new.txt", "notes.txt", "new.txt"):
        pathlib.Path(name).write_text("written")
    pathlib.Path(__file__).with_name("new.txt").touch()
    benchmark.pedantic(int)
"""


def git(folder, *arguments):
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts}


@pytest.mark.parametrize(
    ("library", "helper", "test", "path", "installed", "more"),
    [
        ("toy/__init__.py", "perf/common.py", "perf/test_a.py", "perf", True, {"conftest.py": "import toy"}),
        ("src/toy/__init__.py", "speed/common.py", "speed/test_a.py", "speed", True, {"pytest.ini": "pythonpath=src"}),
        ("toy.py", "tests/common.py", "benchmarks/test_a.py", "benchmarks/test_a.py", True, {"conftest.py": ""}),
        (
            *("src/toy/helpers.py", "src/toy/tests/common.py", "src/toy/tests/test_a.py", "src", True),
            {"conftest.py": "import toy", "src/toy/__init__.py": "", "src/toy/tests/__init__.py": ""},
        ),
        (
            *("toy/core.py", "toy/tests/common.py", "toy/tests/test_a.py", ".", True),
            {"toy/__init__.py": "", "toy/tests/__init__.py": "", "pytest.ini": "addopts=--import-mode=importlib"},
        ),
        ("model.py", "helpers.py", "test_a.py", ".", False, {}),
        ("helpers.py", "bench_data.py", "test_a.py", "test_a.py", False, {"train.py": "import os, helpers"}),
        ("model.py", "perf/common.py", "perf/test_a.py", "perf", False, {}),
        ("perf/model.py", "perf/helpers.py", "perf/test_a.py", "perf", False, {}),
    ],
)
def test_the_code_is_the_commits_and_the_suite_the_working_trees(
    tmp_path, library, helper, test, path, installed, more
):
    def module(file):
        is_beside = Path(file).parent == Path(test).parent and f"{Path(file).parent}/__init__.py" not in more
        dotted = file.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        return Path(file).stem if is_beside else dotted

    more = {name: f"[pytest]\n{text}" if name == "pytest.ini" else text for name, text in more.items()}
    child = f"import sys; sys.path.append('perf'); import {module(library)} as it; assert it.ORIGIN == 'commit'"
    committed = {library: "ORIGIN = 'commit'", helper: "ORIGIN = 'commit'", test: "", "notes.txt": "", **more}
    repo, checkout, packages = write(tmp_path / "repo", committed), tmp_path / "checkout", tmp_path / "packages"
    git(repo, "init")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "First")
    git(tmp_path, "clone", "repo", "checkout")
    shipped = {name.removeprefix("src/"): text for name, text in committed.items() if "toy" in name}
    write(packages, shipped)
    text = TEST.format(library=module(library), helper=module(helper), child=child)
    edited = "ORIGIN = 'working tree'"
    write(repo, {library: edited, helper: edited, test: text, "untracked/data.txt": "data"})
    before = contents(repo)

    root = packages if installed else checkout
    expected = {"toy": ExpectedModule(root, {})} if installed else {}
    env = {**os.environ, "PYTHONPATH": str(root)}
    suite = suite_in(repo, pytest=(path,))
    with Side(Installation(Path(sys.executable), env, {}, expected, checkout, not installed), suite) as side:
        listing = side.discover()
        assert listing.broken == {}
        (target,) = select(listing.benchmarks, Selection(), "quick")
        measured = measure(side, target)
    assert (target.case.label, measured.state, measured.reason) == (f"{test}::test_it", State.MEASURED, "")
    assert contents(repo) == before


def test_a_cluster_gets_conftest_files_settings_and_helpers(tmp_path):
    needed = ["conftest.py", "pyproject.toml", "perf/conftest.py", "perf/a/test_a.py", "perf/data.csv", "tests/util.py"]
    write(tmp_path, dict.fromkeys([*needed, "toy/__init__.py", "tests/big.bin"], ""))
    runner = suite_in(tmp_path, pytest=("perf/a/test_a.py",)).runner
    assert runner.files() == sorted(tmp_path / name for name in needed)


def test_a_plugin_that_the_suite_imports_is_asked_for(tmp_path):
    write(tmp_path, {"perf/test_a.py": "from pytest_codspeed import BenchmarkFixture  # or pytest_benchmark"})
    assert SuiteFiles(suite_in(tmp_path, pytest=("perf",)).runner.config).plugins_imported() == ["pytest-codspeed"]


SOURCES = {
    "common.py": "def make(): return 10\ndef unused(): return 20",
    "conftest.py": "@pytest.fixture\ndef data(): return 30",
    "test_a.py": """
from common import make
SIZE = 40
OTHER = 50
set_threads(60)
class TestIt:
    @pytest.mark.parametrize("n", [70])
    def test_it(self, benchmark, data, n):
        benchmark(make, SIZE, 80)  # 90
    def test_other(self): return 95
""",
}


@pytest.mark.parametrize("id_shows_values", [True, False])
def test_a_version_changes_with_what_the_test_uses_and_nothing_else(tmp_path, id_shows_values):
    def version(old=""):
        write(tmp_path, {name: text.replace(old, "1") if old else text for name, text in SOURCES.items()})
        definitions = ((str(tmp_path / "test_a.py"), "TestIt.test_it"), (str(tmp_path / "conftest.py"), "data"))
        return Versions(tmp_path.glob("*.py")).of(definitions, id_shows_values)

    matter = {number for number in (10, 20, 30, 40, 50, 60, 70, 80, 90, 95) if version(str(number)) != version()}
    assert matter == {10, 30, 40, 60, 80} | (set() if id_shows_values else {70})
