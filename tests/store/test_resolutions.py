import shutil

import pytest

from mlperf_track.project import open_project


@pytest.fixture
def project(tmp_path):
    (tmp_path / "asv.conf.json").write_text('{"version": 1}')
    return open_project(tmp_path)


def without_cache(project):
    shutil.rmtree(project.config.env_dir)
    return open_project(project.config.path)


def test_resolutions_outlive_the_cache_even_those_that_an_earlier_release_left_there(project):
    (project.cache / "resolutions").mkdir()
    (project.cache / "resolutions/old.txt").write_text("a==1\n")
    assert project.resolutions() == {"old": ["a==1"]}
    assert project.resolution("old", lambda: ["a==2"]) == ["a==1"]
    project.resolution("new", lambda: ["b @ git+https://example.org/b@abc"])
    later = without_cache(project)
    assert later.resolution("new", list) == ["b @ git+https://example.org/b@abc"]
    assert later.resolution("old", list) == ["a==1"]


@pytest.mark.parametrize(
    "line", ["a @ https://me:secret@example.org/a.whl", "a @ https://example.org/a?token=1", "a @ file:///a", "-e ../a"]
)
def test_secrets_and_local_paths_stay_out_of_the_results(project, line):
    project.resolution("key", lambda: ["b==1", line])
    assert project.resolution("key", list) == ["b==1", line]
    assert without_cache(project).resolutions() == {}
