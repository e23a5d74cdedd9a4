"""What a commit's build and its benchmarks can see of the checkout, and of what came before."""

import os
import subprocess
from pathlib import Path

import pytest

from mlperf_track.measure.envs.programs import Outcome
from mlperf_track.model.errors import BuildError
from tests import toy

FLIT = {"req": {"pip+flit_core": []}}
READS_CHECKOUT = "import os\n\ndef track_size():\n    return os.path.getsize(os.environ['ASV_BUILD_DIR'] + '/docs/a')\n"


@pytest.mark.parametrize("own_command", [False, True])
def test_a_benchmark_finds_its_commits_files_through_asvs_variables(tmp_path, environment_of, own_command):
    commands = ["cp docs/a generated", "python -m flit_core.wheel --outdir {build_cache_dir}"]
    settings = {"matrix": FLIT, "build_command": commands} if own_command else {}
    revisions = [{"toy/__init__.py": "", "docs/a": "x" * 10}, {"docs/a": "x" * 20}]
    project = toy.project(tmp_path, revisions, READS_CHECKOUT, **settings)
    environment = environment_of(project)
    assert len(set(map(environment.content_key, project.hashes))) == 2
    for commit_hash, size in zip(project.hashes, (10, 20), strict=True):
        with environment.install(commit_hash) as installation:
            folder, cache, prefix = (Path(installation.env[f"ASV_{n}_DIR"]) for n in ("BUILD", "BUILD_CACHE", "ENV"))
            assert (folder / ("generated" if own_command else "docs/a")).stat().st_size == size
            assert (prefix / "project").resolve() == folder
            assert [path.suffix for path in cache.iterdir()] == [".whl"]


def test_an_editable_install_depends_on_every_file_and_keeps_nothing_of_the_last_commit(tmp_path, environment_of):
    install = """\
import os, pathlib, site, tempfile
packages, name = pathlib.Path(site.getsitepackages()[0]), pathlib.Path("examples/name").read_text()
(packages / "toy.pth").write_text(os.getcwd())
for folder in (packages, pathlib.Path.cwd(), pathlib.Path(tempfile.gettempdir())):
    assert not list(folder.glob("generated-*"))
    (folder / f"generated-{name}").mkdir()
"""
    revisions = [{"install.py": install, "toy.py": "", "examples/name": "a"}, {"examples/name": "b"}]
    project = toy.project(tmp_path, revisions, build_command=[], install_command="python install.py")
    environment = environment_of(project)
    first, second = project.hashes
    assert environment.content_key(first) != environment.content_key(second)
    for commit_hash, name in ((first, "a"), (second, "b"), (second, "b")):
        with environment.install(commit_hash) as installation:
            subprocess.run([installation.python, "-c", "import toy"], check=True, cwd="/", env=installation.env)
            assert [path.name for path in installation.checkout.glob("generated-*")] == [f"generated-{name}"]
            (installation.checkout / "generated-by-a-benchmark").touch()


def test_what_a_benchmark_or_a_killed_build_leaves_is_gone(tmp_path, environment_of, evaluate):
    project = toy.project(tmp_path, ["X = 1", "X = 2"])
    environment = environment_of(project)
    abandoned = environment.project.cache / "builds/.building-abc"
    abandoned.mkdir(parents=True)
    first, second = project.hashes
    with environment.preparing(second, 1), environment.install(first) as installation:
        package = installation.expected["toy"].root / "toy"
        (package / os.fsdecode(b"kernel-\xff.so")).touch()
    assert environment.prefer_slot(second) == 1
    assert evaluate(environment, second, "os.listdir(toy.__path__[0]), toy.X") == "['__init__.py'] 2"
    (package / "__init__.py").write_text("X = 3")
    assert evaluate(environment, second, "toy.X") == "2"
    assert not abandoned.exists()


def test_the_matrix_takes_pips_flags(index, tmp_path, environment_of, monkeypatch, caplog):
    for version in ("1.0", "2.0", "3.0rc1"):
        for name in ("alone", "early", "plain"):
            index.publish(name, version, requires=["absent"] if name == "alone" else [])
    flagged = {"pip+--no-deps alone": "1.0", "pip+early": "--pre --prefer-binary", "pip+plain 1.0 -U": ""}
    settings = {"repo": ".", "build_command": [], "mlperf_track": {"pins": "pins.txt"}, "matrix": {"req": flagged}}
    project = toy.project(tmp_path, [{"pins.txt": ""}], **settings)
    own_config = project.repo / "asv.conf.json"
    own_config.write_text(project.config.read_text())
    monkeypatch.setenv("ASV_RUNNER_PATH", str(tmp_path))
    with environment_of(toy.Project(project.repo, project.repo, [])).install(project.hashes[0]) as installation:
        assert [installation.dependencies[name] for name in ("alone", "early", "plain")] == ["1.0", "3.0rc1", "1.0"]
    assert "--prefer-binary" in caplog.text and "ASV_RUNNER_PATH" in caplog.text


@pytest.mark.parametrize(
    "outcome",
    [
        Outcome(1, "", full_disk=Path("/")),
        Outcome(1, "OSError: [Errno 30] Read-only file system: 'build'"),
        Outcome(1, "cc1plus: out of memory allocating 65536 bytes\nerror: command failed"),
        Outcome(1, "error: [Errno 2] No such file or directory: 'gcc'"),
        Outcome(137, ""),
        Outcome(-15, "WARNING: Retrying after ReadTimeoutError", timed_out=True),
    ],
)
def test_a_fault_of_the_machine_is_no_result_of_the_commit(outcome):
    assert not isinstance(outcome.build_error("the build failed"), BuildError)


def test_source_that_a_compiler_quotes_is_no_fault_of_the_machine():
    output = 'a.c:7:5: error: expected a semicolon\n    7 |     fail("out of memory")'
    assert isinstance(Outcome(1, output).build_error("the build failed"), BuildError)
