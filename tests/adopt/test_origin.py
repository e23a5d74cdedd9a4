import json

import pytest

from mlperf_track.adopt.origin import installed_from, source_warning
from tests import toy


@pytest.fixture
def source_of(tmp_path, monkeypatch):
    """Puts an installer's record of us ahead of the real one."""
    info = tmp_path / "site" / "mlperf_track-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: mlperf-track\nVersion: 1\n")
    monkeypatch.syspath_prepend(info.parent)

    def source(record):
        if record:
            (info / "direct_url.json").write_text(json.dumps(record))
        return installed_from(tmp_path / "repo")

    return source


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (None, ""),
        ({"url": "https://me:secret@example.org/a.whl"}, "https://example.org/a.whl"),
        ({"url": "https://example.org/a.git", "vcs_info": {"commit_id": "abc"}}, "git+https://example.org/a.git@abc"),
        ({"url": "ssh://git@example.org/a.git", "vcs_info": {"commit_id": "abc"}}, "git+https://example.org/a@abc"),
    ],
)
def test_a_remote_source(source_of, record, expected):
    assert source_of(record) == expected


def test_a_local_source_counts_only_where_a_runner_can_reach_it(source_of, tmp_path):
    assert source_of({"url": (tmp_path / "repo/my tools/a.whl").as_uri()}) == "./my tools/a.whl"
    assert source_of({"url": (tmp_path / "a.whl").as_uri()}) == ""
    (head,) = toy.library(tmp_path / "clone", [""])
    assert source_of({"url": (tmp_path / "clone").as_uri()}) == ""
    toy.git(tmp_path / "clone", "remote", "add", "origin", "git@example.org:a.git")
    assert source_of({"url": (tmp_path / "clone").as_uri()}) == f"git+https://example.org/a@{head}"
    assert "isn't pushed" in source_warning(f"git+https://example.org/a@{head}", tmp_path)
    toy.git(tmp_path / "clone", "update-ref", "refs/remotes/origin/main", head)
    assert "If that source is private, commit a wheel" in source_warning(f"git+https://example.org/a@{head}", tmp_path)


def test_a_wheel_must_be_one_that_can_be_committed(tmp_path):
    root = tmp_path / "repo"
    toy.library(root, [{".gitignore": "ignored.whl", "a.whl": "", "ignored.whl": ""}])
    toy.git(root, "rm", "--cached", "ignored.whl")
    (tmp_path / "outside.whl").touch()
    assert source_warning("./a.whl", root) == ""
    for source in ("./ignored.whl", "./absent.whl", "../outside.whl", ""):
        assert "commit a wheel" in source_warning(source, root)
