import os

import pytest

from mlperf_track.history.checkout import check_out
from mlperf_track.history.git import Repository
from mlperf_track.model.errors import TrackError
from tests import toy


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "my library"


@pytest.fixture
def hashes(repo):
    return toy.library(repo, ["", "", "", ""])


@pytest.fixture
def repository(repo, hashes, tmp_path):
    return Repository(repo, tmp_path / "cache", "main", outputs=[repo / "results"])


def commit_on(repo, parent, subject, *others):
    parents = [argument for name in (parent, *others) for argument in ("-p", name)]
    return toy.git(repo, "commit-tree", *parents, "-m", subject, f"{parent}^{{tree}}")


def test_ranges_follow_first_parents_oldest_first(repo, hashes, repository):
    side = commit_on(repo, hashes[1], "side")
    merge = commit_on(repo, hashes[3], "merge", side)
    toy.git(repo, "update-ref", "refs/heads/main", merge)

    def listed(spec):
        assert repository.hashes(spec) == [commit.hash for commit in repository.commits(spec)]
        return repository.hashes(spec)

    assert listed(None) == listed("main") == [*hashes, merge]
    assert listed(f"{hashes[2][:8]}..") == listed(f"main ^{hashes[2]}") == [hashes[3], merge]
    assert listed("main~1^!") == [hashes[3]]
    assert listed("main..main") == []
    assert repository.parents(merge) == [hashes[3], side]
    assert repository.merge_base(side, hashes[3]) == hashes[1]


def test_a_commit_has_its_date_subject_and_tags(repo, hashes, repository):
    toy.git(repo, "tag", "-a", "v1,0", "-m", "annotated", hashes[1])
    toy.git(repo, "tag", "版", hashes[1])
    commit = repository.resolve("v1,0")
    assert (commit.hash, commit.date, commit.subject) == (hashes[1], toy.EPOCH + 3600, "Change 1")
    assert commit.tags == ("v1,0", "版")


@pytest.mark.parametrize("ref", ["nothing", "--all", "--output=written", "main\n--all", "", "$(touch written)", "@{u}"])
def test_a_bad_ref_is_named_and_never_an_option(repo, repository, ref):
    with pytest.raises(TrackError, match="is not a commit, branch or tag"):
        repository.resolve(ref)
    with pytest.raises(TrackError, match="is not a commit, branch or tag"):
        repository.commits(f"{ref}x..main")
    assert not (repo / "written").exists()


def test_lookup_leaves_out_what_is_unknown(hashes, repository):
    found = repository.lookup([hashes[0], hashes[1][:10], "f" * 40, "main", "--all"])
    assert {name: commit.hash for name, commit in found.items()} == {hashes[0]: hashes[0], hashes[1][:10]: hashes[1]}
    assert repository.lookup([]) == {}


def test_a_backport_sorts_with_its_release_branch_not_by_date(repo, hashes, repository):
    backport = commit_on(repo, hashes[1], "made long after main moved on")
    ordered = repository.order([hashes[3], backport, hashes[1], hashes[2]])
    assert ordered == [hashes[1], backport, hashes[2], hashes[3]]


def test_a_snapshot_holds_the_working_tree_and_changes_nothing(repo, hashes, repository, tmp_path):
    (repo / "toy/__init__.py").write_text("edited")
    (repo / "pyproject.toml").unlink()
    (repo / "-new file.py").write_text("new")
    (repo / "results").mkdir()
    (repo / "results/stored.json").write_text("{}")

    def everything():
        return {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}

    before = everything()
    snapshot = repository.snapshot()
    check_out(repository, snapshot.hash, tmp_path / "build")

    assert everything() == before
    assert repository.parents(snapshot.hash) == [hashes[3]]
    assert repository.changed_files("main", snapshot.hash) == ["-new file.py", "pyproject.toml", "toy/__init__.py"]
    assert (tmp_path / "build/toy/__init__.py").read_text() == "edited"
    assert repository.snapshot() == snapshot


def test_a_shallow_clone_says_what_to_fetch_and_can_be_built(repo, hashes, tmp_path):
    toy.git(repo, "tag", "v2")
    toy.git(tmp_path, "clone", "--depth=2", repo.as_uri(), "shallow")
    shallow = Repository(tmp_path / "shallow", tmp_path / "cache")
    with pytest.raises(TrackError, match="git fetch --unshallow"):
        shallow.resolve(hashes[0])
    check_out(shallow, hashes[3], tmp_path / "build")
    assert toy.git(tmp_path / "build", "describe", "--tags") == "v2"


def test_a_checkout_recovers_from_a_killed_git(hashes, repository, tmp_path):
    check_out(repository, hashes[0], tmp_path / "build")
    (tmp_path / "build/.git/index.lock").touch()
    check_out(repository, hashes[1], tmp_path / "build")
    assert "revision 1" in (tmp_path / "build/toy/__init__.py").read_text()


def test_a_git_hook_does_not_aim_the_checkout_at_the_users_repository(repo, hashes, repository, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    check_out(repository, hashes[0], tmp_path / "build")
    assert toy.git(repo, "rev-parse", "HEAD") == hashes[3]
    assert os.environ["GIT_DIR"] == str(repo / ".git")


def test_a_snapshot_holds_what_was_edited_in_a_submodule(repo, repository, tmp_path):
    toy.library(tmp_path / "vendored", [{"kernel.py": "old"}])
    toy.git(repo, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "vendored", "vendor")
    toy.git(repo, "commit", "-m", "Vendor")
    assert repository.changed_files("HEAD", repository.snapshot().hash) == []

    def snapshot_files():
        check_out(repository, repository.snapshot().hash, tmp_path / "build")
        return {path.name: path.read_text() for path in (tmp_path / "build/vendor").glob("*.py")}

    (repo / "vendor/kernel.py").write_text("edited")
    (repo / "vendor/new.py").write_text("new")
    assert snapshot_files() == {"kernel.py": "edited", "new.py": "new"}
    toy.git(repo / "vendor", "commit", "--all", "-m", "Never pushed")
    (repo / "vendor/new.py").unlink()
    assert snapshot_files() == {"kernel.py": "edited"}
    check_out(repository, repository.resolve("main").hash, tmp_path / "build", fresh=True)
    assert list((tmp_path / "build/vendor").iterdir()) == []  # ready for the submodule's clone


def test_a_folder_inside_a_repository_is_not_one(repo, hashes, tmp_path):
    with pytest.raises(TrackError, match="cannot open the repository"):
        Repository(repo / "toy", tmp_path / "cache")
