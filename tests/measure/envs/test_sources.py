import pytest

from mlperf_track.history.git import TreeEntry
from mlperf_track.measure.envs.reuse import Donor, NeedsBuild, plan_patch
from mlperf_track.measure.envs.sources import read_sources

FIND = "[tool.setuptools.packages.find]\n"


def sources(files, subdir=".", commands=""):
    """An entry's content stands in for its hash. `->` starts a symbolic link."""
    tree = {path: TreeEntry("120000" if text[:2] == "->" else "100644", text) for path, text in files.items()}
    return read_sources(tree, lambda entry: entry.hash.removeprefix("->"), subdir, commands)


@pytest.mark.parametrize(
    ("changed", "others", "counts"),
    [
        ("README.md", {"setup.py": "open('README.md')"}, False),
        ("docs/conf.py", {}, False),
        ("GUIDE.md", {"CONTRIBUTING.md": "->GUIDE.md"}, False),
        ("GUIDE.md", {"toy/prompt.md": "->../GUIDE.md"}, True),
        (".github/workflows/ci.yml", {}, False),
        ("tests/test_a.py", {"pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = ["tests"]'}, False),
        ("tests/test_a.py", {"pyproject.toml": FIND + 'exclude = ["test*"]'}, False),
        ("toy/prompts/system.md", {}, True),
        ("toy/tests/test_a.py", {}, True),
        ("version.txt", {}, True),
        ("unheard-of/file", {}, True),
        ("tests/test_a.py", {"tests/__init__.py": ""}, True),
        ("examples/a.py", {"pyproject.toml": FIND}, True),
        ("examples/a.py", {"setup.py": "setup(packages=find_namespace_packages())"}, True),
        ("docs/table.csv", {"setup.py": "generate(Path('docs') / 'table.csv')"}, True),
        ("docs/a", {"pyproject.toml": '[tool.hatch.build.force-include]\n"docs/a" = "toy/a"'}, True),
        ("README.md", {"pyproject.toml": '[tool.poetry]\ninclude = ["*.md"]'}, True),
        ("docs/a", {"setup.cfg": "[options]\npackage_dir =\n    toy.docs = docs"}, True),
        ("docs/a", {"toy/data": "->../docs"}, True),
        ("docs/a", {"CMakeLists.txt": "install(DIRECTORY docs DESTINATION toy)"}, True),
        ("docs/a", {"pyproject.toml": '[build-system]\nbuild-backend = "unheard_of"'}, True),
    ],
)
def test_which_changes_can_reach_the_installation(changed, others, counts):
    before, after = (sources({"toy/__init__.py": "", **others, changed: text}) for text in "ab")
    assert (before.key != after.key) == counts


def test_a_subfolder_build_counts_what_lies_beside_it():
    def key(path, text, commands=""):
        return sources({"python/setup.py": "", path: text}, "python", commands).key

    assert key("core/lib.c", "a") != key("core/lib.c", "b")
    assert key("docs/a.md", "a") == key("docs/a.md", "b")
    assert key("docs/a.md", "a", "make -C ../docs") != key("docs/a.md", "b", "make -C ../docs")


BUILT = {
    "setup.py": "run('tools/generate.py'); cythonize('src/toy/fast.py')",
    "src/toy/__init__.py": "",
    "src/toy/a.py": "",
    "src/toy/fast.py": "",
    "src/toy/kernel.h": "",
    "src/toy/table.json": "",
    "tools/helper.py": "",
    "recipes/run.yaml": "",
}


def patch_for(changes):
    shipped = {path: path.removeprefix("src/") for path in BUILT if path.startswith("src/")}
    donor = Donor(sources(BUILT).files, shipped, ["toy/fast.cpython-311.so"])
    patch = plan_patch(donor, sources({path: text for path, text in (BUILT | changes).items() if text is not None}))
    return {name: entry and entry.hash for name, entry in patch.items()}


def test_python_files_are_patched_into_a_compiled_wheel():
    changes = {"src/toy/a.py": None, "src/toy/b.py": "new", "src/toy/__init__.py": "edit", "recipes/run.yaml": "edit"}
    assert patch_for(changes) == {"toy/a.py": None, "toy/b.py": "new", "toy/__init__.py": "edit"}


@pytest.mark.parametrize(
    "path",
    [
        "setup.py",
        "version.txt",
        "src/toy/kernel.h",
        "src/toy/new.cpp",
        "src/toy/table.json",
        "src/toy/fast.py",
        "src/toy/no_package/a.py",
        "tools/helper.py",
        "second/__init__.py",
    ],
)
def test_what_may_feed_the_compiler_needs_a_build(path):
    with pytest.raises(NeedsBuild):
        patch_for({path: "edit"})
