import shutil

import pytest

from mlperf_track.history.checkout import check_out
from mlperf_track.history.git import Repository
from mlperf_track.measure.cluster import objects, shipment
from mlperf_track.model.errors import TrackError
from mlperf_track.project import open_project
from tests import toy


def deliver(project, wanted, folder):
    """Returns the worker's repository, and the number of bytes sent."""
    packed, store = shipment.pack(project), objects.ObjectStore(folder / "history")
    folder.mkdir(exist_ok=True)
    if not (folder / "files").exists():
        shipment.unpack(packed, folder / "files")
    pieces = list(objects.missing_objects(project.repository, wanted, store.tips()))
    for piece in pieces:
        store.add_piece(piece, "client")
    store.add_tips(wanted)
    repository = Repository(shipment.moved(packed.repository, folder / "files"), folder / "history")
    return repository, sum(len(piece.content) for piece in pieces)


def test_a_worker_builds_from_its_own_copy_and_gets_each_object_once(tmp_path, monkeypatch):
    monkeypatch.setattr(objects, "PIECE_BYTES", 100)
    made = toy.project(tmp_path / "client", [f"VALUE = {number}" for number in range(4)])
    toy.git(made.repo, "tag", "--annotate", "-m", "First", "v1", made.hashes[0])
    project, tag = open_project(made.config), toy.git(made.repo, "rev-parse", "v1")
    before = sorted(made.repo.rglob("*"))

    sizes = [deliver(project, wanted, tmp_path / "worker")[1] for wanted in ([made.hashes[2], tag], made.hashes[:2])]
    repository, last = deliver(project, made.hashes, tmp_path / "worker")
    assert sizes[0] > last > sizes[1] == 0
    assert sorted(made.repo.rglob("*")) == before

    shutil.rmtree(tmp_path / "client")
    check_out(repository, made.hashes[3], tmp_path / "build")
    assert (tmp_path / "build/toy/__init__.py").read_text().endswith("VALUE = 3")
    assert toy.git(tmp_path / "build", "describe").startswith("v1-3-")


def test_a_shallow_clone_travels_and_is_kept_apart_from_a_full_one(tmp_path):
    made = toy.project(tmp_path, ["", "", ""], repo="../clone")
    toy.git(tmp_path, "clone", "--quiet", "--depth", "2", made.repo.as_uri(), "clone")
    repository, _ = deliver(open_project(made.config), made.hashes[-1:], tmp_path / "worker")
    assert [commit.hash for commit in repository.commits()] == made.hashes[1:]
    shallow = shipment.pack(open_project(made.config))
    toy.git(tmp_path / "clone", "fetch", "--quiet", "--unshallow")
    assert shipment.pack(open_project(made.config)).history != shallow.history


def test_what_builds_and_benchmarks_read_is_sent_and_outputs_are_not(tmp_path, monkeypatch):
    settings = {"build_command": ["sh {conf_dir}/tools/build.sh"], "mlperf_track": {"pins": "../pins.txt"}}
    made = toy.project(tmp_path, [""], env_dir="benchmarks/env", **settings)
    sent = {"project/tools/build.sh", "pins.txt", "project/uv.toml", "project/benchmarks/data/words.txt"}
    for name in (*sent, "project/secret", "project/benchmarks/env/big", "project/benchmarks/__pycache__/a.pyc"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text")
    project = open_project(made.config)
    packed = shipment.pack(project)
    suite = {"project/benchmarks/__init__.py", "project/benchmarks/suite.py"}
    assert {str(path.relative_to(tmp_path)) for path in packed.files} == sent | suite

    (tmp_path / "pins.txt").write_text("other")
    assert shipment.pack(project).name != packed.name
    monkeypatch.setattr(shipment, "MAX_BYTES", 10)
    with pytest.raises(TrackError, match="too large to send"):
        shipment.pack(project)
