import json
import signal
import time

import psutil

from mlperf_track.store.results import ResultStore
from tests import toy
from tests.measure.cluster.diary import Diary
from tests.package_index import serving
from tests.processes import is_running, wait_until

TRACKING = "import toy\n\ndef track_cost():\n    return toy.VALUE\n\ntrack_cost.unit = 'seconds'\n"


def test_workers_measure_from_their_own_folders_and_only_the_client_stores(cluster, tmp_path):
    diary = Diary(tmp_path, [1, 2, 3, 4])
    diary.project.track("run", "main", "--scheduler", cluster.address)

    ran = {(entry["commit"], entry["case"]): entry["worker"] for entry in diary.entries()}
    assert len(diary.entries()) == 8
    assert set(ran.values()) == {"ann", "bob"}
    assert diary.stored() == sorted(
        (commit, case, ran[commit, case], value)
        for value, commit in enumerate(diary.project.hashes, 1)
        for case in "ab"
    )
    for entry in diary.entries():
        assert entry["file"].startswith(str(cluster.root / entry["worker"]))
    results = diary.project.folder / "results"
    assert json.loads((results / "ann/machine.json").read_text())["cpu"] == "Test CPU"
    (facts,) = ResultStore(results).facts(diary.project.hashes[0])
    assert facts.system["cpu"] == "Test CPU"
    assert not list(diary.project.folder.rglob("pyvenv.cfg"))
    assert not list(cluster.root.rglob("machine.json"))

    environ = diary.entries()[0]["environ"]
    assert not {"MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED"} & environ.keys(), "the nanny's settings would move timings"
    assert environ["MKL_NUM_THREADS"] == "3"

    diary.project.track("run", "main", "--scheduler", cluster.address)
    assert len(diary.entries()) == 8


def test_a_walk_confirms_what_a_local_one_would(cluster, tmp_path):
    project = toy.project(tmp_path, [f"VALUE = {value}" for value in (1, 1, 2, 2)], TRACKING)
    changes = project.json("walk", "--samples", "2", "--scheduler", cluster.address)["changes"]
    assert [(c["commit"], c["kind"], c["status"]) for c in changes] == [(project.hashes[2], "regression", "confirmed")]
    assert (project.folder / "html/index.html").is_file()
    assert not list(project.folder.rglob("pyvenv.cfg")), "the client must build nothing"

    # A host that only compared has no run to put it in a lane.
    records = project.folder / "results/comparisons.jsonl"
    records.write_text(records.read_text().replace('"ann"', '"cy"').replace('"bob"', '"cy"'))
    assert [change["status"] for change in project.json("detect")["changes"]] == ["confirmed"]
    records.write_text(records.read_text().replace("Test CPU", "Other CPU"))
    assert "confirmed" not in [change["status"] for change in project.json("detect")["changes"]]


def test_one_job_at_a_time_with_two_clients_and_ctrl_c_stops_it(cluster, tmp_path):
    first, second = Diary(tmp_path / "first", [1, 2, 3]), Diary(tmp_path / "second")
    first.hold("b")
    with first.start("run", "main", "--scheduler", cluster.address) as client:
        try:
            first.wait_for("b", 2)
            wait_until(lambda: len(first.stored()) == 2)  # each case arrives while its job goes on
            waiting = second.start("run", "-b", "track_a", "--scheduler", cluster.address)
            assert "Discovering" in waiting.stderr.readline()
            time.sleep(3)
            assert waiting.poll() is None
            assert not list(second.project.folder.glob("results/benchmarks.json"))
            assert sorted(entry["worker"] for entry in first.entries("b")) == ["ann", "bob"]
        finally:
            client.send_signal(signal.SIGINT)
        assert client.wait() == 130
        assert "Traceback" not in client.stderr.read()
    wait_until(lambda: not any(is_running(entry["pid"]) for entry in first.entries("b")), 30)
    waiting.communicate()
    assert waiting.returncode == 0
    assert len(second.stored()) == 1
    assert len(first.entries()) == 4


def test_one_commit_is_shared_out_by_benchmark(cluster, tmp_path):
    diary = Diary(tmp_path)
    diary.project.track("run", "--scheduler", cluster.address)
    assert sorted(machine for _, _, machine, _ in diary.stored()) == ["ann", "bob"]


def test_a_history_of_pins_is_bisected(cluster, tmp_path):
    """The config's own repository, as `init` writes it."""
    suite = "import six\n\ndef track_minor():\n    return int(six.__version__.split('.')[1])\n"
    config = {"version": 1, "repo": ".", "build_command": [], "mlperf_track": {"pins": "benchmarks/pins.txt"}}
    files = {"asv.conf.json": json.dumps(config), "benchmarks/__init__.py": "", "benchmarks/suite.py": suite}
    repo = tmp_path / "stack"
    hashes = toy.library(repo, [files | {"benchmarks/pins.txt": f"six==1.{minor}.0"} for minor in (15, 15, 17)])
    found = toy.Project(repo, repo, hashes).json("bisect", "main~2..main", "--scheduler", cluster.address)
    assert [culprit["commit"] for culprit in found["culprits"]] == hashes[2:]


def test_releases_get_the_same_packages_on_every_worker(empty_cluster, tmp_path, monkeypatch):
    """The two workers' indexes differ, and the client's has neither version of the dependency."""
    with serving(monkeypatch) as old, serving(monkeypatch) as new, serving(monkeypatch) as ours:
        for index in (old, new, ours):
            for day, version in enumerate(("1.0", "2.0", "3.0"), 1):
                index.publish("toy", version, "from helper import VERSION as VALUE", requires=["helper"], day=day)
        old.publish("helper", "1.0")
        for version in ("1.0", "2.0"):
            new.publish("helper", version)
        suite = "import toy\n\ndef track_a():\n    return float(toy.VALUE)\n"
        project = toy.project(tmp_path, [""], suite, mlperf_track={"pins": "pins.txt"})
        (project.folder / "pins.txt").write_text("helper\n")
        options = "--releases", "toy", "--scheduler", empty_cluster.address

        empty_cluster.add_worker("old", "--no-nanny", env={"UV_DEFAULT_INDEX": old.url})
        empty_cluster.wait()
        project.track("run", "1.0", *options)
        empty_cluster.kill("old")
        empty_cluster.add_worker("new", "--no-nanny", env={"UV_DEFAULT_INDEX": new.url})
        empty_cluster.wait()
        project.track("run", *options)

    files = list(project.folder.glob("results-toy/*/*-*.json"))
    assert sorted(path.parent.name for path in files) == ["new", "new", "old"], "an equal machine's result is kept"
    assert [json.loads(path.read_text())["results"]["suite.track_a"][0] for path in files] == [[1.0]] * 3


def test_nothing_listens_beyond_loopback(cluster):
    families = [psutil.Process(process.pid) for process in cluster.processes.values()]
    processes = [*families, *(child for parent in families for child in parent.children(recursive=True))]
    listening = {c.laddr.ip for process in processes for c in process.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
