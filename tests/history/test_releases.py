import json
import logging

import pytest

from mlperf_track.model.errors import TrackError
from mlperf_track.project import open_project
from tests import package_index, toy


@pytest.fixture(params=[False, True], ids=["PEP 691", "PEP 503"])
def index(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with package_index.serving(monkeypatch, plain=request.param) as index:
        for day, version in enumerate(["1.0", "1.9", "1.10", "2.0.0"], start=1):
            index.publish("toy", version, day=day)
        yield index


def history(requirement="toy"):
    return {commit.name: commit.hash for commit in open_project(None, releases=requirement).repository.commits()}


def test_widening_a_backport_and_a_late_wheel_keep_every_hash(index, tmp_path, monkeypatch):
    narrow = history("Toy>=1.10")
    index.publish("toy", "1.10.1", day=20)
    index.publish("toy", "1.10", day=21, tag="py2.py3-none-any")
    wide = history()
    assert list(narrow) == ["1.10", "2.0.0"]
    assert list(wide) == ["1.0", "1.9", "1.10", "1.10.1", "2.0.0"]
    assert narrow.items() <= wide.items()
    assert open_project(None, releases="toy").repository.parents(wide["2.0.0"]) == [wide["1.10.1"]]

    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert history() == wide


def test_a_hash_is_that_of_a_parentless_commit_with_only_the_pin(index, tmp_path, monkeypatch):
    """Stored results depend on these hashes for ever, so they are worked out here by hand."""
    toy.git(tmp_path, "init", "-q", "by-hand")

    def git(*arguments, text):
        return toy.git(tmp_path / "by-hand", *arguments, stdin=text.encode())

    pin = git("hash-object", "-w", "--stdin", text="toy==1.9\n")
    tree = git("mktree", text=f"100644 blob {pin}\trequirements.txt\n")
    who = f"mlperf-track <> {0 if index.plain else 1704196800} +0000"
    text = f"tree {tree}\nauthor {who}\ncommitter {who}\n\ntoy 1.9\n"
    assert history()["1.9"] == git("hash-object", "-t", "commit", "--stdin", text=text)


def test_unusable_releases_are_left_out_and_named(index, caplog):
    index.publish("toy", "2.1rc1")
    index.publish("toy", "2.1", yanked="broken")
    index.publish("toy", "2.2", requires_python=">=4")
    index.publish("toy", "2.3", tag="cp27-cp27m-win32")
    with caplog.at_level(logging.INFO):
        assert list(history("toy>=2")) == ["2.0.0"]
    left_out = "2.1rc1 (prerelease); 2.1 (yanked); 2.2, 2.3 (for another Python or platform)"
    assert [message for message in caplog.messages if "Left out" in message] == [f"Left out of toy: {left_out}"]


def test_a_release_yanked_later_keeps_its_place_for_its_results(index):
    before = history()
    index.publish("toy", "1.9", yanked="broken")
    repository = open_project(None, releases="toy").repository
    assert [commit.name for commit in repository.commits()] == ["1.0", "1.10", "2.0.0"]
    assert repository.order(before.values()) == list(before.values())


def test_versions_are_refs(index):
    repository = open_project(None, releases="toy<2").repository
    assert [repository.resolve(ref).name for ref in ("v2", "1.9", "HEAD", "HEAD^")] == ["2.0.0", "1.9", "1.10", "1.9"]
    assert [commit.name for commit in repository.commits("1.0..1.10")] == ["1.9", "1.10"]
    with pytest.raises(TrackError, match="'3' is not a release of toy"):
        repository.resolve("3")


def test_an_unreachable_index_leaves_the_local_copy(index, caplog):
    known = history()
    index.stop()
    assert history() == known
    assert "Using the releases known so far" in caplog.text
    with pytest.raises(TrackError, match="cannot read the package index"):
        history("other")


@pytest.mark.parametrize(
    ("requirement", "message"),
    [
        ("tyo", "there is no package named 'tyo'"),
        ("toy>9", r"no usable release matches 'toy>9': its releases go from 1\.0 to 2\.0\.0"),
        ("--help", "is not a package name"),
        ("toy=1.0", "is not a package name"),
        ("../toy", "is not a package name"),
    ],
)
def test_a_bad_requirement_is_one_clear_line(index, requirement, message):
    with pytest.raises(TrackError, match=message):
        history(requirement)


def test_stock_asv_reads_the_generated_repository(index, tmp_path):
    from asv.config import Config
    from asv.repo import get_repo

    repository = open_project(None, releases="toy").repository
    (tmp_path / "stock.json").write_text(json.dumps({"version": 1, "repo": str(repository.path)}))
    stock = get_repo(Config.load(str(tmp_path / "stock.json")))
    hashes = history()
    assert stock.get_tags() == hashes
    assert stock.get_branch_commits("main")[::-1] == list(hashes.values())
    assert list(stock.get_revisions(set(hashes.values()))) == list(hashes.values())
