import json
import logging
import os
import shutil

import pytest

from mlperf_track.model.errors import BuildError, TrackError
from tests import toy

SETUP = """\
from setuptools import Extension, find_packages, setup
setup(name="toy", version="1", packages=find_packages(), ext_modules=[Extension("toy.native", ["csrc/native.c"])])
"""
NATIVE = """\
#include <Python.h>
#include "answer.h"
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "ANSWER", ANSWER);
    return module;
}
"""


@pytest.fixture
def builds(caplog):
    caplog.set_level(logging.INFO, "mlperf_track")
    return lambda: sum(message.startswith("Building ") for message in caplog.messages)


def test_one_build_for_each_content_and_no_stale_bytecode(tmp_path, environment_of, evaluate, builds, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "library"))
    sources = ["X = 1", "X = 2"]
    revisions = [*({"toy/__init__.py": text} for text in sources), {"docs/index.md": "", "README.md": ""}]
    project = toy.project(tmp_path, [*revisions, {"pyproject.toml": "[broken"}])
    environment = environment_of(project)
    first, second, documented, broken = project.hashes

    def value_at(commit_hash):
        with environment.install(commit_hash) as installation:  # as if installed within one second
            os.utime(installation.expected["toy"].root / "toy/__init__.py", (toy.EPOCH, toy.EPOCH))
        return evaluate(environment, commit_hash, "toy.X, os.environ['ASV_COMMIT']")

    for commit_hash, value in ((first, 1), (second, 2), (first, 1), (documented, 2)):
        assert value_at(commit_hash) == f"{value} {commit_hash}"
    assert builds() == 2
    with pytest.raises(BuildError, match=r"pyproject\.toml"):
        value_at(broken)
    assert value_at(first).startswith("1")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_compiled_parts_are_reused_until_their_sources_change(tmp_path, environment_of, evaluate, builds):
    start = {"pyproject.toml": "", "setup.py": SETUP, "csrc/native.c": NATIVE, "csrc/answer.h": "#define ANSWER 1"}
    revisions = [
        {**start, "toy/__init__.py": "from toy.native import ANSWER\nX = 'a'"},
        {"toy/__init__.py": "from toy.native import ANSWER\nfrom toy.new import X", "toy/new/__init__.py": "X = 'b'"},
        {"csrc/answer.h": "#define ANSWER 2"},
    ]
    project = toy.project(tmp_path, revisions)
    environment = environment_of(project)
    seen = [(evaluate(environment, commit, "toy.X, toy.ANSWER"), builds()) for commit in project.hashes]
    assert seen == [("a 1", 1), ("b 1", 1), ("b 2", 2)]


def test_the_configs_commands_matrix_subfolder_and_submodule(tmp_path, environment_of, evaluate):
    toy.library(tmp_path / "vendored", [{"__init__.py": "X = 'vendored'"}])
    settings = {
        "repo_subdir": "python",
        "matrix": {"req": {"pip+flit_core": []}, "env": {"BUILT": "b"}, "env_nobuild": {"RUN": "r"}},
        "build_command": [
            "python -c \"import os; open('toy/built.py', 'w').write('B = %r' % os.environ['BUILT'])\"",
            "return-code=3 python -c 'raise SystemExit(3)'",
            "python -m flit_core.wheel --outdir {build_cache_dir}",
        ],
        "install_command": ["in-dir={env_dir} python -m pip install --no-index {wheel_file}"],
        "uninstall_command": ["python -c \"open('{conf_dir}/uninstalled', 'w')\""],
    }
    files = {"python/pyproject.toml": toy.PYPROJECT, "python/toy/__init__.py": "from toy import built, vendored"}
    project = toy.project(tmp_path, [files], **settings)
    add = ["-c", "protocol.file.allow=always", "submodule", "add", "../vendored", "python/toy/vendored"]
    toy.git(project.repo, *add)
    toy.git(project.repo, "commit", "-m", "Vendor")
    environment = environment_of(project)

    with environment.install(project.hashes[0]) as installation:
        assert "toy/built.py" in installation.expected["toy"].files
    head = toy.git(project.repo, "rev-parse", "HEAD")
    assert evaluate(environment, head, "toy.built.B, toy.vendored.X, os.environ['RUN']") == "b vendored r"
    assert (project.folder / "uninstalled").exists()


@pytest.mark.parametrize(
    ("code", "timeout", "is_commits_fault", "message"),
    [
        ("raise ValueError('no good')", 60, True, "ValueError: no good"),
        ("import time; time.sleep(60)", 0.3, True, "longer than install_timeout"),
        ("import os; raise OSError(28, os.strerror(28))", 60, False, "No space left"),
    ],
)
def test_a_failure_is_blamed_on_whoever_caused_it(tmp_path, environment_of, code, timeout, is_commits_fault, message):
    project = toy.project(tmp_path, [""], build_command=[f'python -c "{code}"'], install_timeout=timeout)
    with pytest.raises(TrackError, match=message) as raised, environment_of(project).install(project.hashes[0]):
        pass
    assert isinstance(raised.value, BuildError) == is_commits_fault


def test_a_library_with_pins_is_built_and_moves_what_it_forces(index, tmp_path, environment_of, caplog):
    def needing(requirement):
        metadata = f"Metadata-Version: 2.1\nName: toy\nVersion: 1.0\nRequires-Dist: {requirement}\n"
        return {"METADATA": metadata}

    # The commits carry their own build backend, as this index has none.
    backend = """\
import zipfile

def build_wheel(folder, *_):
    with zipfile.ZipFile(f"{folder}/toy-1.0-py3-none-any.whl", "w") as wheel:
        wheel.write("METADATA", "toy-1.0.dist-info/METADATA")
        wheel.writestr("toy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("toy-1.0.dist-info/RECORD", "")
    return "toy-1.0-py3-none-any.whl"
"""
    for day, version in enumerate("123", start=1):
        index.publish("tensors", version, day=day)
        index.publish("other", version)
    start = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
        "backend.py": backend,
        "pins.txt": "tensors==2\nother==1\n",
        "asv.conf.json": json.dumps({"version": 1, "repo": ".", "mlperf_track": {"pins": "pins.txt"}}),
    }
    needs = ["tensors<2", "tensors>=9", f"tensors @ git+{(tmp_path / 'tensors').as_uri()}"]
    repo = tmp_path / "library"
    project = toy.Project(repo, repo, toy.library(repo, [start | needing("tensors"), *map(needing, needs)]))
    environment = environment_of(project)

    found = []
    for commit_hash in project.hashes:
        with environment.install(commit_hash) as installation:
            found.append([installation.dependencies[name] for name in ("toy", "tensors", "other")])
    assert found == [["1.0", "2", "1"], ["1.0", "1", "1"], ["1.0", "1", "1"], ["1.0", "1", "1"]]
    assert "'tensors>=9' names no release: using tensors==1" in caplog.text

    (repo / "pyproject.toml").write_text(start["pyproject.toml"].replace('"backend"', '"absent"'))
    toy.git(repo, "commit", "--all", "-m", "Change what the backend itself never opens")
    with pytest.raises(BuildError, match="absent"), environment.install(toy.git(repo, "rev-parse", "HEAD")):
        pass


def test_a_script_that_a_commit_lacks_is_its_fault_and_a_build_needs_no_wheel(tmp_path, environment_of, evaluate):
    script = "#!/bin/sh\necho 'X = 5' > \"$1/toy.py\"\n"
    install = "python -c \"import shutil, site; shutil.copy('{build_cache_dir}/toy.py', site.getsitepackages()[0])\""
    project = toy.project(tmp_path, [""], build_command="./make.sh {build_cache_dir}", install_command=install)
    (project.repo / "make.sh").write_text(script)
    (project.repo / "make.sh").chmod(0o755)
    environment = environment_of(project)
    with pytest.raises(BuildError, match=r"the commit has no make\.sh"):
        evaluate(environment, project.hashes[0], "toy.X")
    assert evaluate(environment, environment.project.repository.snapshot().hash, "toy.X") == "5"
