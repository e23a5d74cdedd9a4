import hashlib
import json

import pytest

from mlperf_track.measure.envs.library import builds_library
from mlperf_track.measure.envs.requirements import parse_pins
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.project import open_project
from tests import toy

PINS = {"mlperf_track": {"pins": "pins.txt"}}


def pins_history(root, revisions):
    repo = root / "stack"
    config = json.dumps({"version": 1, "repo": ".", "build_command": [], **PINS})
    return toy.Project(repo, repo, toy.library(repo, [{"asv.conf.json": config}, *revisions]))


def packages(environment, commit_hash, **options):
    with environment.install(commit_hash, **options) as installation:
        return {name: its for name, its in installation.dependencies.items() if name not in ("asv-runner", "pympler")}


@pytest.fixture
def stack(index):
    for version in ("1", "2"):
        index.publish("hub", version)
        index.publish("other", version, requires=["deep"])
    index.publish("deep", "1")
    index.publish("toy", "1", requires=["hub<2", "legacy"], day=1)
    index.publish("toy", "2", requires=["hub"], day=2, files={"benchmarks/__init__.py": ""})
    index.publish("toy", "3", requires=["hub>9"], day=3)
    index.publish("legacy", "1")
    return index


def test_each_commit_gets_exactly_its_own_pins(stack, tmp_path, environment_of):
    texts = ["toy==1", "# Upgraded\ntoy==2", "toy==2  # only a comment differs\r\n", "toy==3"]
    project = pins_history(tmp_path, [{"pins.txt": text} for text in texts])
    without_pins, first, second, commented, impossible = project.hashes
    environment = environment_of(project)

    assert packages(environment, first) == {"hub": "1", "legacy": "1", "toy": "1"}
    assert packages(environment, second) == {"hub": "2", "toy": "2"}
    assert packages(environment, second, overrides={"hub": "1"}) == {"hub": "1", "toy": "2"}
    assert packages(environment, second, overrides={"hub": None}) == {"toy": "2"}
    assert environment.content_key(first) != environment.content_key(second) == environment.content_key(commented)
    with pytest.raises(BuildError, match=r"has no pins\.txt"):
        packages(environment, without_pins)
    with pytest.raises(BuildError, match="hub>9"):
        packages(environment, impossible)
    assert toy.git(project.repo, "status", "--porcelain") == "?? results/"


def test_a_release_moves_only_what_it_forces_and_keeps_its_set(stack, tmp_path, environment_of):
    project = toy.project(tmp_path, [""], **PINS)
    (project.folder / "pins.txt").write_text("toy==2\nhub==2\nother==1\n")
    environment = environment_of(project, releases="toy")
    first, second, _ = (commit.hash for commit in environment.project.repository.commits())
    assert packages(environment, second) == {"deep": "1", "hub": "2", "other": "1", "toy": "2"}

    stack.publish("deep", "2")
    old_set = {"deep": "1", "hub": "1", "legacy": "1", "other": "1", "toy": "1"}
    assert packages(environment, first) == old_set

    stack.publish("legacy", "2")
    assert packages(environment_of(project, releases="toy"), first, slot=1) == old_set


def test_two_slots_are_held_at_once_and_a_second_run_takes_a_spare(stack, tmp_path, environment_of):
    project = pins_history(tmp_path, [{"pins.txt": "toy==1"}, {"pins.txt": "toy==2"}])
    _, first, second = project.hashes
    environment = environment_of(project)
    assert environment.prefer_slot(second) is None
    with environment.install(first, 0) as old, environment.install(second, 1) as new:
        with environment_of(project).install(second, 0) as spare:
            assert len({old.python, new.python, spare.python}) == 3
        for installation, version in ((old, "1"), (new, "2")):
            expected = installation.expected["toy"]
            content = (expected.root / "toy/__init__.py").read_bytes()
            assert content == f"VERSION = '{version}'\n".encode()
            assert expected.files == {"toy/__init__.py": hashlib.sha256(content).hexdigest()}
        assert not (new.expected["toy"].root / "benchmarks").exists()
    assert (environment.prefer_slot(first), environment.prefer_slot(second)) == (0, 1)


def test_no_network_is_not_the_commits_fault(stack, tmp_path, environment_of):
    project = pins_history(tmp_path, [{"pins.txt": "toy==1"}, {"pins.txt": "toy==2"}])
    environment = environment_of(project)
    expected = packages(environment, project.hashes[1])
    stack.stop()
    with pytest.raises(TrackError) as raised:
        packages(environment, project.hashes[2])
    assert not isinstance(raised.value, BuildError)
    assert packages(environment, project.hashes[1], slot=1) == expected


def test_pins_as_people_save_them():
    text = "\ufeff# stack\r\n\r\n  torch==2.1 \\\r\n  --hash=sha256:ab  # why\r--find-links  wheels\r\nx @ file:///a#b"
    assert parse_pins(text) == ["torch==2.1", "--find-links wheels", "x @ file:///a#b"]
    with pytest.raises(TrackError, match="refers to other files"):
        parse_pins("-r base.txt")


@pytest.mark.parametrize(
    ("config", "has_pyproject", "expected"),
    [
        ({}, False, False),
        ({}, True, True),
        ({"build_command": []}, True, False),
        ({"build_command": [], "install_command": ["pip install ."]}, True, True),
    ],
)
def test_a_history_with_pins_is_a_library_only_if_it_installs_its_own_code(tmp_path, config, has_pyproject, expected):
    project = toy.project(tmp_path, [""], **PINS, **config)
    if not has_pyproject:
        toy.git(project.repo, "rm", "-q", "pyproject.toml")
        toy.git(project.repo, "commit", "-qm", "Keep only pins")
    assert builds_library(open_project(project.config)) is expected
