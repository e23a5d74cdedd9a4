"""Damaged variants of every kind of file that we parse. Used by a quick test and by tests/perf/store_fuzz.py."""

import contextlib
import json
import math
import shutil

from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.analysis.triage import apply_triage
from mlperf_track.analysis.unpaired import compare_stored
from mlperf_track.model.benchmarks import Benchmark, Case, Commit, Measurement, RunFacts, Selection, State, Testbed
from mlperf_track.model.changes import Change, Status
from mlperf_track.model.comparisons import Comparison, Verdict
from mlperf_track.model.errors import TrackError
from mlperf_track.model.explanations import Explanation
from mlperf_track.model.units import Kind
from mlperf_track.project import open_project
from mlperf_track.store.importers.importing import import_files
from mlperf_track.store.triage import Mute, add_entry
from tests.stored import MACHINE, Folder, commit_hash, data_js, data_js_entry, entry, pytest_benchmark_file

ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 1e308, -1e308, 5e-324, 10**400, math.nan, math.inf),
    *("", "NaN", "..", "a/b", "\0", "\ud800", "(", "é" * 300, "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"),
    *([], [[]], [None], ["a"], [1, 2], [["a", "a"]], {}, {"a": 1}, {"result": None}),
]
ODD_BYTES = [b"", b"\0", b"\xff", b'"', b"\\", b"\n", b"[", b"}", b",", b"NaN", b"-", b"=", b"9" * 5000, b"[" * 5000]
BOX = Testbed(MACHINE | {"machine": "box"}, "virtualenv-py3.11", "3.11")
SIZED = Benchmark(entry("time_a", params=[["1", "2"]], param_names=["size"], ops=[1, 10]))
TRIAGE = f"""version = 1
[[accept]]
commit = "{commit_hash(1)}"
since = "{commit_hash(0)}"
benchmarks = {{ "time_a(1)" = 10.5 }}
[[mute]]
bench = "b$"
[[exclude]]
commit = "{commit_hash(5)}"
machine = "box"
"""


def sample_project(path):
    """A folder with one valid file of each kind."""
    folder = Folder(path, threshold="5%", higher_is_better={"x": True}, renames={"time_old": "time_a(1)"})
    store = folder.project().store
    store.save_benchmarks([SIZED])
    _save_run(store)
    store.save_facts(RunFacts(commit_hash(1), "box", BOX.env_name, 1, {"six": "1"}, {"gpu": "A"}, calibration=0.1))
    store.save_comparisons([Comparison(Case("time_a"), "a", "b", Verdict.SAME, interval=(0.9, 1.1))])
    store.save_explanations([Explanation(Case("time_a"), "a", "b")])
    old = folder.run(0, {})
    rows = {"time_old": 1.0, "time_b": {"result": [1], "params": [["1"]], "stats": [{"q_25": 1, "ci_99": [0, 2]}]}}
    old.write_text(json.dumps(json.loads(old.read_text()) | {"version": 1, "results": rows, "started_at": {}}))
    (path / "triage.toml").write_text(TRIAGE)
    (path / "data.js").write_text(data_js({"CPU": [data_js_entry(0, [("a", 2, "iter/sec"), ("b", 2, "ms")])]}))
    (path / "pytest.json").write_text(json.dumps(pytest_benchmark_file(0, {"a": 1.0})))
    shutil.rmtree(folder.results / ".mlperf-track")
    return sorted(file.relative_to(path) for file in path.rglob("[!.]*") if file.is_file())


def _save_run(store, number=1):
    first, second = SIZED.cases()
    measurements = [Measurement(first, State.MEASURED, 1, (1,) * 8, 1), Measurement(second, State.FAILED, reason="No")]
    store.save_measurements(BOX, Commit(commit_hash(number), 2_000_000_000), SIZED, measurements)


def damaged(data, rng):
    """With one value replaced or removed, or with a few bytes changed."""
    start = data.find(b"{")
    try:
        content = json.loads(data[start:])
    except ValueError:
        content = None
    if content is None or rng.random() < 0.25:
        at = rng.randrange(len(data))
        return data[:at] + rng.choice(ODD_BYTES) + data[at + rng.choice([0, 1, 5, len(data)]) :]
    parent, key = rng.choice(list(_places(content)))
    old = parent.pop(key)
    if isinstance(parent, dict):
        parent[rng.choice([key] * 8 + [value for value in ODD_VALUES if isinstance(value, str)][::2])] = old
        parent[key] = rng.choice(ODD_VALUES)
        if rng.random() < 0.15:
            del parent[key]
    elif rng.random() < 0.85:
        parent.insert(key, rng.choice(ODD_VALUES))
    return data[:start] + json.dumps(content).encode()


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def try_variant(sample, name, scratch, rng):
    """Damage one file in a copy of the sample, then read and write through it. Says whether that was refused."""
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(sample, scratch)
    (scratch / name).write_bytes(damaged((sample / name).read_bytes(), rng))
    with contextlib.suppress(TrackError, OSError):  # the command shows these as one line
        project = open_project(scratch / "asv.conf.json")
        if name.name != "asv.conf.json":  # a damaged config can name any folder, so nothing is read or written there
            _use(project, scratch / name)
        return False
    return True


def _use(project, path):
    if path.name in ("data.js", "pytest.json"):
        import_files(project.store.folder, [path])
        compare_stored(project, str(path), str(path), Selection(), 0.05)
    timeline = load_timeline(project)
    assert timeline.values_read == sum((lane.states > 0).sum() for lane in timeline.lanes) + sum(
        timeline.left_out.values()
    )
    if path.name == "triage.toml":
        lane = timeline.lanes[0]
        change = Change(
            SIZED.cases()[0], lane.id, lane.commits[-1], lane.commits[0], Kind.CHANGED, Status.CANDIDATE, 1, 2, ""
        )
        apply_triage(project, timeline, [change])
        add_entry(project.config, "mute", Mute("c"))
    elif project.store.folder in path.parents:
        for number in (0, 1):
            project.store.measurements(BOX, commit_hash(number), [SIZED])
            _save_run(project.store, number)
        project.store.save_benchmarks([SIZED])
