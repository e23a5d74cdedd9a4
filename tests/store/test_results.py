import json
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlperf_track.model.benchmarks import Benchmark, Case, Commit, Measurement, RunFacts, State, Testbed
from mlperf_track.model.comparisons import Comparison, Round, Verdict
from mlperf_track.model.errors import TrackError
from mlperf_track.model.explanations import Difference, Explanation, FunctionChange
from mlperf_track.store.results import ResultStore
from tests import toy
from tests.stored import MACHINE, Folder, columns, commit_hash, contents, entry

BOX = Testbed(MACHINE | {"machine": "box"}, "virtualenv-py3.11", "3.11")
COMMIT = Commit(commit_hash(0), toy.EPOCH)
PLAIN = Benchmark(entry("suite.time_a"))
SIZED = Benchmark(entry("suite.time_b", params=[["1", "2", "3"]], param_names=["size"]))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "a project")


@pytest.fixture
def store(folder):
    return ResultStore(folder.results)


def save(store, benchmark, value, index=0, commit=COMMIT, testbed=BOX):
    samples = tuple(value * factor for factor in (0.98, 0.99, 1, 1.01, 1.02))
    measurement = Measurement(benchmark.cases()[index], State.MEASURED, value, samples, 1)
    store.save_measurements(testbed, commit, benchmark, [measurement])


def values(store, *benchmarks):
    return {case.label: one.value for case, one in store.measurements(BOX, COMMIT.hash, benchmarks).items()}


def result_file(store):
    return store.folder / "box" / f"{COMMIT.hash[:8]}-{BOX.env_name}.json"


def comparison(number):
    return Comparison(Case("a"), "base", "head", Verdict.SAME, measured_at=number)


text = st.text(max_size=8) | st.sampled_from(["NaN", "-Infinity", "<script>|", "', '"])
seconds = st.floats(1e-9, 1e4)


@st.composite
def measured_benchmarks(draw):
    axes = draw(st.lists(st.lists(text, min_size=1, max_size=3, unique=True), max_size=2))
    benchmark = Benchmark(entry(f"time_{draw(text)}", params=axes, param_names=["p"] * len(axes), version=draw(text)))
    measurements = []
    for case in draw(st.lists(st.sampled_from(benchmark.cases()), min_size=1, unique=True)):
        state = draw(st.sampled_from([State.MEASURED, State.FAILED, State.SKIPPED]))
        if state is State.MEASURED:
            samples = draw(st.just(()) | st.tuples(*[seconds] * 8))
            measurements.append(Measurement(case, state, draw(st.floats(-1e300, 1e300)), samples, len(samples) or None))
        else:
            measurements.append(Measurement(case, state, reason=draw(text)))
    return benchmark, measurements


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(measured_benchmarks())
def test_measurements_round_trip_case_by_case(example):
    benchmark, measurements = example
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch))
        store = ResultStore(folder.results)
        for measurement in measurements:
            store.save_measurements(BOX, COMMIT, benchmark, [measurement])
        assert store.measurements(BOX, COMMIT.hash, [benchmark]) == {one.case: one for one in measurements}
        lane = folder.lane()
    column_of = {series.case: column for column, series in enumerate(lane.series)}
    for one in measurements:
        column = column_of[one.case]
        assert (lane.states[0, column], lane.series[column].reason) == (one.state, one.reason)
        assert one.value is None or lane.values[0, column] == one.value


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(text, st.floats(allow_nan=False), st.sampled_from(Verdict), st.dictionaries(text, text, max_size=2))
def test_records_round_trip(words, number, verdict, packages):
    case = Case(words, (words,))
    compared = Comparison(case, "a", "b", verdict, number, interval=(number, math.inf), rounds=(Round(1.0, number),))
    functions, dependencies = (FunctionChange(words, words, None, number),), (Difference(words, None, words),)
    explained = Explanation(case, "a", "b", functions, dependencies=dependencies, source_commits=(COMMIT,))
    facts = RunFacts(COMMIT.hash, "box", "env", 1, packages, calibration=number)
    with tempfile.TemporaryDirectory() as scratch:
        store = ResultStore(Path(scratch))
        store.save_comparisons([compared])
        store.save_explanations([explained])
        store.save_facts(facts)
        assert (store.comparisons(), store.explanations(), store.facts(COMMIT.hash)) == (
            [compared],
            [explained],
            [facts],
        )


def test_numpy_numbers_are_stored_as_numbers(store):
    store.save_comparisons([replace(comparison(np.int64(1)), speedup=np.float64(2), adjacent=np.True_)])
    assert store.comparisons() == [replace(comparison(1), speedup=2.0, adjacent=True)]


def test_stock_asv_runs_compares_and_publishes_on_what_we_wrote(tmp_path):
    folder = Folder(tmp_path, commits=2)
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks" / "__init__.py").touch()
    (tmp_path / "benchmarks" / "suite.py").write_text("def track_count():\n    return 7\n")
    testbed = replace(BOX, env_name="existing-py" + sys.executable.replace(os.sep, "_"))
    store = ResultStore(folder.results)
    store.save_benchmarks([SIZED])
    for number, value in enumerate((1.0, 2.0)):
        commit = Commit(folder.hashes[number], toy.EPOCH)
        save(store, SIZED, value, 0, commit, testbed)
        store.save_measurements(testbed, commit, SIZED, [Measurement(SIZED.cases()[1], State.FAILED, reason="Boom")])
        store.save_facts(RunFacts(commit.hash, "box", testbed.env_name, 0))

    compared = folder.asv("compare", "--machine", "box", *folder.hashes).stdout
    assert any(line.startswith("| +") and "2.00" in line and "time_b(1)" in line for line in compared.splitlines())
    published = folder.asv("publish")
    assert "Skipping" not in published.stdout + published.stderr
    assert list((tmp_path / "html" / "graphs").rglob("suite.time_b.json"))
    folder.asv("machine", "--machine", "box", *(f"--{key}={value}" for key, value in MACHINE.items()))
    folder.asv("run", "--machine", "box", "-E", f"existing:{sys.executable}", "--set-commit-hash", folder.hashes[1])

    newest = next(lane for lane in folder.timeline().lanes if len(lane.commits) == 2)
    assert columns(newest)["suite.time_b(1)"] == [1.0, 2.0]
    assert columns(newest)["suite.track_count"] == [None, 7]


def test_a_run_with_other_parameters_keeps_the_stored_cases(store):
    larger = Benchmark(entry(SIZED.name, params=[["3", "4"]], param_names=["size"]))
    save(store, SIZED, 1.0)
    save(store, larger, 4.0, 1)
    assert values(store, SIZED, larger) == {"suite.time_b(1)": 1.0, "suite.time_b(4)": 4.0}


@pytest.mark.parametrize("again", [PLAIN, Benchmark(entry(PLAIN.name, version="v2"))], ids=["same", "edited"])
def test_a_replaced_value_is_set_aside(store, again):
    save(store, PLAIN, 1.0)
    save(store, again, 2.0)
    assert values(store, again) == {PLAIN.name: 2.0}
    assert json.loads(result_file(store).with_suffix(".replaced.jsonl").read_text())["row"]["result"] == [1.0]


def test_another_version_does_not_count_as_measured(store):
    save(store, PLAIN, 1.0)
    assert values(store, Benchmark(entry(PLAIN.name, version="v2"))) == {}


def test_one_host_name_with_two_cpus_keeps_both_runs(folder, store):
    save(store, PLAIN, 1.0)
    save(store, PLAIN, 2.0, testbed=replace(BOX, machine={**BOX.machine, "cpu": "Slow CPU"}))
    assert sorted(lane.values.item() for lane in folder.timeline().lanes) == [1.0, 2.0]


def test_two_commits_with_one_short_hash_keep_their_own_results(folder, store):
    twin = Commit(COMMIT.hash[:8] + "0" * 32, toy.EPOCH + 1)
    save(store, PLAIN, 1.0)
    assert store.measurements(BOX, twin.hash, [PLAIN]) == {}
    save(store, PLAIN, 2.0, commit=twin)
    assert columns(folder.lane()) == {PLAIN.name: [1.0, 2.0]}


def test_a_version_1_file_is_added_to(folder, store):
    content = json.loads(folder.run(0, {}).read_text()) | {"version": 1, "results": {"suite.time_old": 3.0}}
    result_file(store).write_text(json.dumps(content))
    save(store, PLAIN, 1.0)
    assert columns(folder.lane()) == {PLAIN.name: [1.0], "suite.time_old": [3.0]}


@pytest.mark.parametrize("damage", [b"", b'{"commit_hash": "ab', b"\xff\xfe\x00", b"[]"])
def test_a_damaged_file_is_kept_before_it_is_replaced(store, damage, caplog):
    save(store, PLAIN, 1.0)
    result_file(store).write_bytes(damage)
    save(store, PLAIN, 2.0)
    assert [path.read_bytes() for path in store.folder.glob("box/*.damaged")] == [damage]
    assert values(store, PLAIN) == {PLAIN.name: 2.0}
    assert result_file(store).name in caplog.text


def test_a_faulty_row_survives_a_write_beside_it(folder, store):
    folder.run(0, {"suite.time_odd": [["fast"], [], "v1"]})
    save(store, PLAIN, 1.0)
    assert json.loads(result_file(store).read_text())["results"]["suite.time_odd"] == [["fast"], [], "v1"]


@pytest.mark.parametrize("name", ["comparisons.jsonl", "benchmarks.json", "result"])
def test_a_newer_format_is_refused_by_name_and_left_alone(store, name):
    path = result_file(store) if name == "result" else store.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text('{"format": 9, "version": 9}')
    with pytest.raises(TrackError, match=f"{path.name}.*format version 9"):
        store.save_comparisons([comparison(1)])
        store.save_benchmarks([PLAIN])
        save(store, PLAIN, 1.0)
    assert path.read_text() == '{"format": 9, "version": 9}'


def test_a_torn_last_line_costs_only_itself(store, caplog):
    store.save_comparisons([comparison(1), comparison(2)])
    path = store.folder / "comparisons.jsonl"
    path.write_bytes(path.read_bytes()[:-30])
    store.save_comparisons([comparison(3)])
    assert store.comparisons() == [comparison(1), comparison(3)]
    assert "line 2 is damaged" in caplog.text


def test_two_branches_of_results_merge_in_git(store):
    def commit_on(branch, number):
        toy.git(store.folder, "checkout", "-q", *branch)
        store.save_comparisons([comparison(number)])
        save(store, Benchmark(entry(PLAIN.name, version=str(number))), 1.0, commit=Commit(commit_hash(number), 0))
        toy.git(store.folder, "add", ".")
        toy.git(store.folder, "commit", "-qm", "Results")

    toy.git(store.folder, "init", "-q")
    commit_on(["-b", "first"], 1)
    commit_on(["-b", "second"], 3)
    commit_on(["first"], 2)
    toy.git(store.folder, "merge", "-q", "--no-edit", "second")
    assert store.comparisons() == [comparison(1), comparison(2), comparison(3)]
    assert ".mlperf-track" not in toy.git(store.folder, "ls-files")


def test_a_machine_name_cannot_leave_the_folder(store):
    with pytest.raises(TrackError, match="can't name a file"):
        save(store, PLAIN, 1.0, testbed=replace(BOX, machine={"machine": "../outside"}))


WRITER = """
import resource, signal, sys
from pathlib import Path
from mlperf_track.model.benchmarks import *
from mlperf_track.store.results import ResultStore

folder, commit, name, limit, on_limit = sys.argv[1:]
signal.signal(signal.SIGXFSZ, getattr(signal, on_limit))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
benchmark = Benchmark({"name": name, "version": "v1", "params": [list("0123456789")]})
testbed = Testbed({"machine": "box"}, "virtualenv-py3.11", "3.11")
store = ResultStore(Path(folder))
for case in benchmark.cases():
    store.save_measurements(testbed, Commit(commit, 0), benchmark, [Measurement(case, State.MEASURED, 1)])
"""


def write_in_process(store, name, limit=2**30, on_limit="SIG_IGN"):
    command = [sys.executable, "-c", WRITER, store.folder, COMMIT.hash, name, str(limit), on_limit]
    return subprocess.run(command, capture_output=True, text=True)


def test_processes_that_write_one_commit_at_once_all_keep_their_results(folder, store):
    with ThreadPoolExecutor(4) as pool:
        ended = list(pool.map(lambda name: write_in_process(store, name), ["time_a", "time_b", "time_c", "time_d"]))
    assert [process.stderr for process in ended] == [""] * 4
    assert folder.lane().values.tolist() == [[1.0] * 40]


@pytest.mark.parametrize(
    ("on_limit", "message"), [("SIG_IGN", "File too large"), ("SIG_DFL", "")], ids=["full", "killed"]
)
def test_a_write_that_stops_halfway_leaves_the_old_file_whole(store, on_limit, message):
    save(store, PLAIN, 1.0)
    before = result_file(store).read_bytes()
    ended = write_in_process(store, "time_b", limit=len(before) // 2, on_limit=on_limit)
    assert ended.returncode != 0
    assert message in ended.stderr
    assert result_file(store).read_bytes() == before
    save(store, SIZED, 2.0)
    assert not [name for name in contents(store.folder) if name.endswith(".tmp")]
