"""Where releases come from, and that their hashes survive a change of that."""

import json
import os
import shutil
from itertools import repeat

import pytest

from mlperf_track.measure.environments import environments
from mlperf_track.model.errors import TrackError
from mlperf_track.project import open_project
from tests import package_index


@pytest.fixture
def indexes(monkeypatch, tmp_path):
    """A dated and an undated one, which no setting names yet."""
    monkeypatch.chdir(tmp_path)
    with package_index.serving(monkeypatch) as main, package_index.serving(monkeypatch, plain=True) as other:
        for name in [name for name in os.environ if name.startswith("PIP_")] + ["UV_DEFAULT_INDEX"]:
            monkeypatch.delenv(name)
        (tmp_path / "pip.conf").write_text(f"[install]\nindex_url = {main.url}\nextra-index-url = {main.url}\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        for day, version in enumerate(["1.0", "2.0"], start=1):
            main.publish("toy", version, day=day)
        for version in ("2.0+cpu", "3.0+cpu"):
            other.publish("toy", version)
        yield main, other


def history():
    return {commit.name: commit.hash for commit in open_project(None, releases="toy").repository.commits()}


def installed(version):
    project = open_project(None, releases="toy")
    with environments(project)[0].install(project.repository.resolve(version).hash) as installation:
        return installation.dependencies["toy"]


def test_pips_settings_count_unless_uv_has_its_own(indexes, monkeypatch, tmp_path):
    main, other = indexes
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert (list(history()), installed("1.0")) == (["1.0", "2.0"], "1.0")
    monkeypatch.setenv("PIP_INDEX_URL", other.url)
    assert (list(history()), installed("3.0")) == (["1.0", "2.0", "3.0"], "3.0+cpu")
    monkeypatch.setenv("UV_DEFAULT_INDEX", main.url)
    assert list(history()) == ["1.0", "2.0"]


def test_the_pins_options_count_and_a_refusal_or_a_hiccup_stops_nothing(indexes, tmp_path):
    main, other = indexes
    (tmp_path / "links").mkdir()
    (tmp_path / "links/toy-2.5-py3-none-any.whl").write_bytes(package_index.wheel_bytes("toy", "2.5", {}))
    (tmp_path / "pins.txt").write_text(f"-i {main.url}  # ours\n--extra-index-url={other.url}\n-f {tmp_path}/links\n")
    (tmp_path / "asv.conf.json").write_text(json.dumps({"version": 1, "mlperf_track": {"pins": "pins.txt"}}))
    main.refusals, other.refusals = iter([503]), repeat(403)
    assert (list(history()), installed("1.0")) == (["1.0", "2.0", "2.5"], "1.0")
    main.refusals = repeat(403)
    with pytest.raises(TrackError, match="HTTP 403"):
        open_project(None, releases="absent").repository.commits()


def test_a_release_with_results_keeps_its_hash_on_another_index(indexes, monkeypatch):
    main, other = indexes
    monkeypatch.setenv("PIP_INDEX_URL", main.url)
    project = open_project(None, releases="toy")
    measured = project.repository.resolve("2.0")
    (project.store.folder / "machine").mkdir(parents=True)
    result = {"commit_hash": measured.hash, "date": measured.date * 1000}
    (project.store.folder / f"machine/{measured.hash[:8]}-uv.json").write_text(json.dumps(result))
    shutil.rmtree(project.cache)
    monkeypatch.setenv("PIP_INDEX_URL", other.url)
    assert history()["2.0"] == measured.hash


def test_strict_git_settings_leave_the_order_of_releases(indexes, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", indexes[0].url)
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'safe.bareRepository=explicit' 'core.useReplaceRefs=false'")
    monkeypatch.setenv("GIT_NO_REPLACE_OBJECTS", "1")
    assert (list(history()), installed("1.0")) == (["1.0", "2.0"], "1.0")
