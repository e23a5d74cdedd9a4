import json

import pytest

from mlperf_track.model.errors import TrackError
from mlperf_track.store.config import load_config

CLEAN = {"version": 1, "project": "Ωmega", "repo": "../my library", "mlperf_track": {"threshold": "10%"}}


def load(folder, content):
    path = folder / "asv.conf.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return load_config(path)


def test_paths_start_at_the_config(tmp_path):
    config = load(tmp_path, CLEAN | {"results_dir": ".asv/結果\u3000a"})
    assert config.repo == str(tmp_path.parent / "my library")
    assert config.results_dir == tmp_path / ".asv" / "結果\u3000a"
    assert config.settings.threshold == 0.1


@pytest.mark.parametrize("url", ["https://example.org/a.git", "git@example.org:a/b.git", "example.org:a.git"])
def test_a_url_stays_as_written(tmp_path, url):
    assert load(tmp_path, {"repo": url}).repo == url


def test_a_folder_with_a_colon_is_no_url(tmp_path):
    (tmp_path / "a:b").mkdir()
    assert load(tmp_path, {"repo": "a:b"}).repo == str(tmp_path / "a:b")


def test_a_config_as_people_save_it_equals_the_clean_one(tmp_path):
    text = """// ours
    {version: 1, /* the name */ "project": "Ωmega", 'repo': "../my library",
     "mlperf_track": {"threshold": "10%",},}
    """
    assert load(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig")) == load(tmp_path, CLEAN)


def test_the_working_directory_is_searched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (load_config(None).path, load_config(None).results_dir) == (None, tmp_path / "results")
    (tmp_path / "asv.conf.jsonc").write_text("{}")
    assert load_config(None).path == tmp_path / "asv.conf.jsonc"
    (tmp_path / "asv.conf.json").write_text("{}")
    with pytest.raises(TrackError, match="choose one with --config"):
        load_config(None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"mlperf_track": {"treshold": 0.1}}, "'treshold'.*did you mean 'threshold'"),
        ({"mlperf_track": {"threshold": 5}}, "ambiguous"),
        ({"mlperf_track": {"threshold": True}}, "must be positive"),
        ({"mlperf_track": {"higher_is_better": {"a": "yes"}}}, "bool.*higher_is_better"),
        ({"mlperf_track": {"higher_is_better": {"(": True}}}, "not a regular expression"),
        ({"mlperf_track": {"renames": {"a": "b", "b": "a"}}}, "in a circle"),
        ({"mlperf_track": []}, "'mlperf_track' must be an object"),
        ({"branches": "main"}, "'branches' must be a list"),
        ({"pythons": [3.10]}, "'pythons' must be a list of strings"),
        ({"results_dir": 3}, "'results_dir' must be a string"),
        ({"results_dir": "out\results"}, "control character"),
        ({"version": 2}, "format version 2"),
        (b'{\n"repo": "a"\n"project": "b"}', "line 3"),
        (b"", "can't be read"),
        (b"[]", "no JSON object"),
        ("{}".encode("utf-16"), "not UTF-8"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(b" " * 2**21, "over the limit", id="large"),
    ],
)
def test_a_fault_is_named_in_one_line(tmp_path, content, message):
    with pytest.raises(TrackError, match=message) as raised:
        load(tmp_path, content)
    assert "asv.conf.json" in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("key", "hint"), [("result_dir", "'results_dir'"), ("mlperf-track", "'mlperf_track'"), ("threshold", "move it")]
)
def test_a_mistyped_top_level_key_is_named(tmp_path, caplog, key, hint):
    load(tmp_path, {key: "x"})
    assert hint in caplog.text


def test_keys_of_other_plugins_pass_quietly(tmp_path, caplog):
    load(tmp_path, {"pixi_features": ["a"]})
    assert not caplog.text
