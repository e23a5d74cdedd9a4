import subprocess

import pytest

from mlperf_track.measure.cluster import connection
from mlperf_track.measure.session import Options, open_sessions
from mlperf_track.model.errors import TrackError
from mlperf_track.project import open_project
from tests import dask_cluster, toy
from tests.measure.cluster.diary import Diary
from tests.processes import is_running, wait_until


def error_of(project, address):
    with pytest.raises(TrackError) as caught, open_sessions(open_project(project.config), Options(scheduler=address)):
        pass
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "WORKER_SECONDS", 0)
    return toy.project(tmp_path, [toy.sleeping(work=0)])


def test_a_lost_job_goes_on_elsewhere_from_where_it_was(empty_cluster, tmp_path):
    diary = Diary(tmp_path)
    diary.hold("b")
    empty_cluster.add_worker("ann", "--no-nanny")
    with diary.start("run", "--scheduler", empty_cluster.wait().address) as client:
        try:
            held = diary.wait_for("b")
            empty_cluster.add_worker("late", "--no-nanny")
            empty_cluster.wait().kill("ann")
            wait_until(lambda: not is_running(held["pid"]), 30)
        finally:
            diary.release("b")
        _, messages = client.communicate()
    assert client.returncode == 0, messages
    assert messages.count("Lost the job") == 1
    assert [(entry["case"], entry["worker"]) for entry in diary.entries()] == [
        ("a", "ann"),
        ("b", "ann"),
        ("b", "late"),
    ]
    assert [row[1:3] for row in diary.stored()] == [("a", "ann"), ("b", "late")]


def test_a_job_is_retried_only_once(empty_cluster, tmp_path):
    diary = Diary(tmp_path)
    diary.hold("b")
    for name in ("ann", "bob", "cy"):
        empty_cluster.add_worker(name, "--no-nanny")
    with diary.start("run", "-b", "track_b", "--scheduler", empty_cluster.wait().address) as client:
        try:
            for attempt in (1, 2):
                empty_cluster.kill(diary.wait_for("b", attempt)["worker"])
        finally:
            diary.release("b")
        _, messages = client.communicate()
    assert client.returncode == 2
    assert messages.splitlines()[-1].startswith(f"error: lost the job for {diary.project.hashes[0][:8]}")
    assert len(diary.entries()) == 2
    assert diary.stored() == []


def test_a_lost_scheduler_is_one_line_and_keeps_the_results(empty_cluster, tmp_path):
    diary = Diary(tmp_path)
    diary.hold("b")
    empty_cluster.add_worker("ann", "--no-nanny")
    with diary.start("run", "--scheduler", empty_cluster.wait().address) as client:
        try:
            held = diary.wait_for("b")
            wait_until(diary.stored)
            empty_cluster.kill("scheduler")
            wait_until(lambda: not is_running(held["pid"]), 60)
        finally:
            diary.release("b")
        _, messages = client.communicate()
    assert client.returncode == 2
    assert messages.splitlines()[-1].startswith("error: lost the scheduler")
    assert "Traceback" not in messages
    assert len(diary.stored()) == 1


def test_each_kind_of_hardware_gets_a_whole_series(empty_cluster, tmp_path):
    diary = Diary(tmp_path)
    for name in ("fast", "slow"):
        empty_cluster.add_worker(name, "--no-nanny", cpu=f"A {name} CPU")
    done = diary.project.track("run", "--scheduler", empty_cluster.wait().address)
    assert "hardware differs" in done.stderr
    assert [row[1:3] for row in diary.stored()] == [("a", "fast"), ("a", "slow"), ("b", "fast"), ("b", "slow")]


def test_unusable_workers_are_named(empty_cluster, project, tmp_path):
    assert "has no workers: start one with `dask worker" in error_of(project, empty_cluster.wait().address)

    record = tmp_path / "other" / "mlperf_track-9.9.dist-info" / "METADATA"
    record.parent.mkdir(parents=True)
    record.write_text("Name: mlperf-track\nVersion: 9.9\n")
    empty_cluster.add_worker("newer", "--no-nanny", env={"PYTHONPATH": str(tmp_path / "other")})
    assert "it has mlperf-track 9.9" in error_of(project, empty_cluster.wait().address)

    empty_cluster.kill("newer")
    (tmp_path / "other" / "sitecustomize.py").write_text("import sys\nsys.modules['mlperf_track'] = None\n")
    empty_cluster.add_worker("bare", "--no-nanny", env={"PYTHONPATH": str(tmp_path / "other")})
    assert "it has no mlperf-track" in error_of(project, empty_cluster.wait().address)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "ftp://127.0.0.1:{port}", "127.0.0.1:port"])
def test_an_unreachable_scheduler_is_one_line(project, monkeypatch, address):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    address = address.format(port=dask_cluster.free_port())
    assert error_of(project, address).startswith(f"cannot reach a Dask scheduler at {address}: ")


def test_an_empty_address_starts_no_cluster(project):
    assert "needs an address" in error_of(project, "")


def test_the_missing_extra_is_named(project, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['distributed'] = None\n")
    done = project.track("run", "--scheduler", "tcp://127.0.0.1:1", env={"PYTHONPATH": str(tmp_path)}, code=2)
    assert done.stderr == "error: --scheduler needs the `dask` extra: pip install 'dask[distributed]'\n"


def test_tls_as_the_manual_sets_it_up(tmp_path):
    certificate = tmp_path / "dask.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=dask -keyout dask.pem -out dask.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    names = ("CA_FILE", "SCHEDULER__CERT", "WORKER__CERT", "CLIENT__CERT")
    env = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(certificate) for name in names}
    env["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] = "True"
    diary = Diary(tmp_path)
    with dask_cluster.running(tmp_path / "cluster", protocol="tls", env=env) as cluster:
        cluster.add_worker("ann", "--no-nanny")
        diary.project.track("run", "--scheduler", cluster.wait().address, env=env)
        assert "cannot reach" in error_of(diary.project, cluster.address)
    assert len(diary.stored()) == 2
