import logging
import shutil

import pytest

from mlperf_track.model.errors import TrackError
from mlperf_track.project import open_project
from tests import toy


@pytest.fixture
def project(tmp_path):
    return toy.project(tmp_path, ["", ""])


def test_each_history_has_its_own_results_and_site(project, tmp_path):
    for parent in "ab":
        toy.library(tmp_path / parent / "toy", [""])
    histories = [{}, {"releases": "toy>=1"}, {"repo": str(tmp_path / "a/toy")}, {"repo": str(tmp_path / "b/toy")}]
    configs = [open_project(project.config, **history).config for history in histories]
    assert len({folder for config in configs for folder in (config.results_dir, config.html_dir)}) == 8
    assert configs[1].results_dir == open_project(project.config, releases="Toy").config.results_dir


def test_the_configs_own_repository_is_the_configs_project(project, tmp_path):
    (tmp_path / "link").symlink_to(project.repo)
    opened = open_project(project.config, repo=str(tmp_path / "link"))
    assert opened.config.results_dir == project.folder / "results"
    assert opened.cli_args == ["--config", str(project.config)]


def test_the_only_config_in_a_subfolder_is_used(project, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    with caplog.at_level(logging.INFO):
        assert open_project(None).config.path == project.config
    assert "Using project/asv.conf.json" in caplog.text

    shutil.copytree(project.folder, tmp_path / "second")
    assert open_project(None).config.path is None
    assert "--config" in caplog.text


@pytest.mark.parametrize("place", ["asv.conf.json", "asv_bench/asv.conf.json"])
def test_the_repositorys_config_is_found_from_a_folder_within_it(tmp_path, monkeypatch, place):
    config, inner = tmp_path / place, tmp_path / "src" / "toy"
    for folder in (config.parent, inner, tmp_path / ".git"):
        folder.mkdir(parents=True, exist_ok=True)
    config.write_text('{"version": 1, "repo": "."}')
    monkeypatch.chdir(inner)
    assert open_project(None).config.path == config

    (inner / "results").mkdir()
    (inner / "results" / "benchmarks.json").write_text('{"version": 2}')
    assert open_project(None).config.results_dir == inner / "results"


def test_a_url_is_cloned_then_fetched_and_outlives_its_remote(project, caplog):
    def tip():
        return open_project(project.config, repo=project.repo.as_uri()).repository.commits()[-1].subject

    assert tip() == "Change 1"
    toy.git(project.repo, "commit", "--allow-empty", "-m", "Newer")
    assert tip() == "Newer"
    shutil.rmtree(project.repo)
    assert tip() == "Newer"
    assert "Cannot fetch" in caplog.text


def test_an_unreachable_url_falls_back_on_the_clone_around_the_config(tmp_path):
    url = (tmp_path / "gone.git").as_uri()
    project = toy.project(tmp_path, [""], repo=url)
    assert open_project(project.config).find_repository() is None
    with pytest.raises(TrackError, match="cannot clone"):
        open_project(project.config).repository.commits()

    toy.git(project.repo, "remote", "add", "origin", url)
    project.folder.rename(project.repo / "asv_bench")
    assert open_project(project.repo / "asv_bench").repository.path == project.repo


def test_a_missing_branch_falls_back_on_head(tmp_path, caplog):
    project = toy.project(tmp_path, ["", ""], branches=["master"])
    assert [commit.hash for commit in open_project(project.config).repository.commits()] == project.hashes
    assert "'master' is not in" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [({"repo": "--upload-pack=x"}, "neither a folder nor a URL"), ({"repo": ".", "releases": "toy"}, "only one")],
)
def test_bad_options_are_named(project, options, message):
    with pytest.raises(TrackError, match=message):
        open_project(project.config, **options)
