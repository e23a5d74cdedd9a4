"""Packages served from loopback: which one carries a change, and which commit is behind a release."""

import json

import pytest

from mlperf_track.explain.tags import release_tag
from mlperf_track.history.git import Repository
from mlperf_track.model.errors import TrackError
from tests import toy
from tests.blame.library import BACKEND, PYPROJECT

# Values that no clock disturbs keep the many comparisons short.
SUITE = """
    import toy

    def track_seconds(): return toy.seconds()
    track_seconds.unit = "seconds"
"""


def taking(seconds):
    return f"def seconds(): return {seconds}\n"


def release(project, index, version, fork, source):
    """Tag a commit of its own on a release branch, and publish it."""
    toy.git(project.repo, "checkout", "-q", "-b", f"release/{version}", fork)
    (project.repo / "toy/__init__.py").write_text(f"# {version}\n{source}")
    toy.git(project.repo, "commit", "-qam", f"Release {version}")
    toy.git(project.repo, "tag", "-a", "-m", version, f"v{version}")
    index.publish("toy", version, source, day=len(index.wheels) + 1)
    return toy.git(project.repo, "rev-parse", "HEAD")


def with_releases(root, levels):
    first = {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, "toy/__init__.py": taking(1)}
    settings = {"source_repos": {"Toy": "../library"}, "pins": "pins.txt"}
    project = toy.project(root, [first, *map(taking, levels)], SUITE, mlperf_track=settings)
    (project.folder / "pins.txt").touch()  # with pins, an environment needs none of asv's tools from the index
    return project


def test_a_slower_release_leads_to_its_commit_though_both_tags_are_on_release_branches(tmp_path, index):
    project = with_releases(tmp_path, [1, 1, 2, 2, 2])
    release(project, index, "1.0", project.hashes[1], taking(1))
    release(project, index, "1.1", project.hashes[4], taking(2))
    (result,) = project.json("explain", "1.1", "--releases", "toy")["results"]
    assert result["dependencies"] == [{"name": "toy", "before": "1.0", "after": "1.1", "speedup": None}]
    assert result["source_commits"] == [{"commit": project.hashes[3], "subject": "Change 3"}]


def test_a_fix_that_only_the_older_release_branch_got_is_named(tmp_path, index):
    project = with_releases(tmp_path, [1])
    fix = release(project, index, "1.0", project.hashes[0], taking(0.5))
    release(project, index, "1.1", project.hashes[1], taking(1))
    (result,) = project.json("explain", "1.1", "--releases", "toy", "--source-repo", project.repo)["results"]
    assert [each["commit"] for each in result["source_commits"]] == [fix]
    assert f"{fix[:8]} is on the branch of v1.0 only: v1.1 lacks it." in result["notes"]


def test_the_package_that_carries_a_change_of_pins_is_measured_alone(tmp_path, index):
    for version in (1, 2):
        index.publish("engine", str(version), f"SECONDS = {version}")
        index.publish("idle", str(version))
    index.publish("toy", "1", "import engine\n" + taking("engine.SECONDS"))
    config = {"version": 1, "repo": ".", "build_command": [], "mlperf_track": {"pins": "pins.txt"}}
    suite = {"benchmarks/__init__.py": "", "benchmarks/suite.py": SUITE.replace("\n    ", "\n")}
    old, new = ({"pins.txt": f"toy==1\nengine=={version}\nidle=={version}\n"} for version in (1, 2))
    repo = tmp_path / "stack"
    project = toy.Project(repo, repo, toy.library(repo, [{"asv.conf.json": json.dumps(config), **suite, **old}, new]))
    (result,) = project.json("explain", "HEAD")["results"]
    assert {each["name"]: each["speedup"] for each in result["dependencies"]} == {"engine": 0.5, "idle": 1}
    assert "Moved alone, engine carries the change." in result["notes"]


def test_tags_are_found_however_they_are_spelled(tmp_path):
    toy.library(tmp_path / "repo", [""])
    tags = {"1.0.0": "v1.0", "1.1": "release-1_1", "2.0": "my_lib/v2.0.0", "3.0+cpu": "3.0"}
    tags |= {"2025.9.0": "v2025.09.0", "5.1": "py-5.1", "6.0.1": "rel_6_0_1", "7.0rc1": "my-lib==7.0.0-rc.1"}
    for tag in (*tags.values(), "2.0", "v1.0rc1", "other-4.0", "rs-5.1", "v14.0", "v3.4.0", "nightly"):
        toy.git(tmp_path / "repo", "tag", tag)
    repository = Repository(tmp_path / "repo", tmp_path / "cache")
    assert {version: release_tag(repository, "my-lib", version) for version in tags} == tags
    with pytest.raises(TrackError, match=r"no tag for version 4\.0"):
        release_tag(repository, "my-lib", "4.0")
