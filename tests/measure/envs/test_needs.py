import subprocess
from dataclasses import replace

import pytest

from mlperf_track.measure.environments import environments
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.model.settings import Settings
from mlperf_track.project import Project, open_project
from tests import toy

EXTRAS = """
dependencies = ["iniconfig"]

[project.optional-dependencies]
fast = ["toy[Small_Parts]", "no-such-package; python_version < '3'"]
small-parts = ["six"]
unused = ["no-such-package"]
"""


def environment_with(project, **settings):
    config = replace(open_project(project.config).config, path=None, asv={}, settings=Settings(**settings))
    [environment] = environments(Project(config))
    return environment


def output(installation, code):
    return subprocess.check_output([installation.python, "-c", code], env=installation.env, cwd="/", text=True).strip()


def test_a_repository_is_run_from_its_checkout_until_it_gains_a_build_file(tmp_path):
    start = {
        "pyproject.toml": "[tool.ruff]\nline-length = 100\n",
        "toy.py": "X = 1",
        "requirements.txt": "\ufeff# what train.py needs\r\n-r more/base.txt  # shared\r\n-e .\r\n",
        "more/base.txt": "six\n-c limits.txt\n",
        "more/limits.txt": "six==1.16.0\n",
    }
    later = [
        {"notes.txt": ""},
        {"requirements.txt": "-r gone.txt"},
        {"pyproject.toml": toy.PYPROJECT, "toy.py": "X = 2"},
    ]
    project = toy.project(tmp_path, [start, *later])
    first, noted, broken, packaged = project.hashes
    environment = environment_with(project, command="python train.py", env={"MODE": "fast"})
    assert environment.testbed.env_name.startswith("uv-") and environment.testbed.env_name.endswith("MODEfast")
    assert environment.content_key(first) != environment.content_key(noted)

    for _ in range(2):
        with environment.install(first) as installation:
            assert (installation.from_checkout, installation.dependencies["six"]) == (True, "1.16.0")
            assert installation.expected["toy"].root == installation.checkout
            assert output(installation, "import os, toy; print(toy.X, os.environ['MODE'])") == "1 fast"
            assert not (installation.checkout / "checkpoint").exists()
            (installation.checkout / "checkpoint").touch()
            (installation.checkout / "toy.py").write_text("X = 9")
    with pytest.raises(BuildError, match=r"no gone\.txt"), environment.install(broken):
        pass
    with environment.install(packaged) as installation:
        assert not installation.from_checkout and "six" not in installation.dependencies
        assert output(installation, "import toy; print(toy.X, 'site-packages' in toy.__file__)") == "2 True"


def test_extras_packages_and_files_are_added_to_the_librarys_own_dependencies(tmp_path, caplog):
    project = toy.project(tmp_path, [{"pyproject.toml": toy.PYPROJECT + EXTRAS, "toy/__init__.py": ""}])
    (project.folder / "dev.txt").write_text("--editable ../library[fast]\ntoy==7\nmdurl \\\n  --hash=sha256:00\n")
    (project.folder / "perf").mkdir()
    (project.folder / "perf" / "test_it.py").touch()
    added = {"with_packages": (".[absent]", "idna==3.7"), "with_requirements": ("dev.txt",)}
    environment = environment_with(project, pytest=("perf",), **added)
    with environment.install(project.hashes[0]) as installation:
        assert installation.dependencies.keys() >= {"iniconfig", "six", "mdurl", "pytest"}
        assert [installation.dependencies[name] for name in ("idna", "toy")] == ["3.7", "1.0"]
    assert "no extra 'absent'" in caplog.text
    assert "idna3.7" in environment.testbed.env_name


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"python": "3.99"}, "uv python install 3.99"),
        ({"with_packages": ("numpy scipy",)}, "not a requirement"),
        ({"with_requirements": ("absent.txt",)}, r"absent\.txt does not exist"),
        ({"with_requirements": ("loop.txt",)}, "includes itself"),
    ],
)
def test_a_mistaken_setting_is_no_fault_of_a_commit(tmp_path, settings, message):
    project = toy.project(tmp_path, [""])
    (project.folder / "loop.txt").write_text("-r ./loop.txt")
    with pytest.raises(TrackError, match=message) as raised:
        environment_with(project, **settings).content_key(project.hashes[0])
    assert not isinstance(raised.value, BuildError)
