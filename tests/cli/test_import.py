import json

import numpy as np
import pytest

from mlperf_track.model.benchmarks import Benchmark
from mlperf_track.model.units import Direction
from tests.stored import Folder, columns, commit_hash, contents, data_js, data_js_entry, entry, pytest_benchmark_file

LOWER, HIGHER = Direction.LOWER_IS_BETTER, Direction.HIGHER_IS_BETTER
NAME = "tests/test_a.py::test_one[größe-1]"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "my project")


def imported(folder, *contents, options=(), code=0):
    paths = [folder.path / f"file {number}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        text = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    result = folder.cli("import", *paths, "--format", "json", *options, code=code)
    if code:
        return result.stderr
    report = json.loads(result.stdout)
    assert report["values_read"] == report["added"] + report["already_stored"] + sum(report["left_out"].values())
    return report


def rates(*values):
    return data_js({"CPU": [data_js_entry(number, [(NAME, value, "iter/sec")]) for number, value in enumerate(values)]})


@pytest.mark.parametrize(
    ("tool", "value", "unit", "expected"),
    [
        ("pytest", 250, "iter/sec", (0.004, "seconds", LOWER)),
        ("cargo", 250, "ns/iter", (2.5e-7, "seconds", LOWER)),
        ("go", 250, "ns/op\t 32 B/op", (2.5e-7, "seconds", LOWER)),
        ("go", 32, "allocs/op", (32, "allocs/op", LOWER)),
        ("go", 32, "MB/s", (32, "MB/s", HIGHER)),
        ("catch2", 1.5, "us", (1.5e-6, "seconds", LOWER)),
        ("benchmarkjs", 250, "ops/sec", (250, "ops/sec", HIGHER)),
        ("customBiggerIsBetter", "0.9", "Percent", (0.9, "Percent", HIGHER)),
        ("customBiggerIsBetter", 9, "seconds", (9, "s", HIGHER)),
        ("customSmallerIsBetter", 0, "errors/s", (0, "errors/s", LOWER)),
    ],
)
def test_units_and_directions(folder, tool, value, unit, expected):
    imported(folder, data_js({"Suite": [data_js_entry(0, [("a", value, unit)], tool)]}))
    lane = folder.lane()
    assert (lane.values.item(), lane.series[0].unit, lane.series[0].direction) == expected
    assert (lane.commits[0].subject, lane.commits[0].author) == ("Change 0", "Zoë")


def test_a_fall_in_iterations_per_second_is_a_regression(folder):
    imported(folder, rates(*[100, 100.1] * 6, *[50, 50.1] * 6))
    assert [(change["kind"], change["commit"]) for change in folder.changes()] == [("regression", commit_hash(12))]


def test_suites_stay_apart_whatever_their_names(folder):
    names = ["CPU", "GPU", "a/b", "a:b", "..", "基准" * 80]
    imported(folder, data_js({name: [data_js_entry(0, [("version", 1, "ms")], "go")] for name in names}))
    assert len(folder.timeline().lanes) == len(names)
    assert json.loads((folder.results / "benchmarks.json").read_text())["version"] == 2


def test_pytest_benchmark_runs_from_changing_hosts_are_one_series(folder):
    files = [pytest_benchmark_file(number, {NAME: number + 1.0}) for number in range(3)]
    files[1]["machine_info"]["node"] = "another"
    imported(folder, *reversed(files))
    lane = folder.lane()
    assert (columns(lane), lane.series[0].unit) == ({NAME: [1, 2, 3]}, "seconds")
    assert (lane.low[0, 0], lane.high[0, 0]) == pytest.approx((0.99, 1.01))


def test_runs_of_no_commit_are_placed_by_time_or_at_the_given_commit(tmp_path, caplog):
    folder = Folder(tmp_path, commits=1)
    files = [
        pytest_benchmark_file(number, {NAME: number + 1.0}, commit_info={"id": "unversioned"}) for number in range(2)
    ]
    assert "--commit" in imported(folder, *files)["warnings"][0]
    assert columns(folder.lane()) == {NAME: [1, 2]}
    imported(folder, files[0], options=["--commit", "main"])
    assert folder.hashes[0] in [commit.hash for commit in folder.lane().commits]


def test_importing_again_changes_nothing_and_a_longer_file_adds_its_new_runs(folder):
    other = pytest_benchmark_file(0, {NAME: 1.0})
    imported(folder, rates(1, 2), other)
    before = contents(folder.results)
    assert imported(folder, rates(1, 2), other)["already_stored"] == 3
    assert contents(folder.results) == before
    assert imported(folder, rates(1, 2, 4))["added"] == 1


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_newest_run_of_a_commit_is_shown_and_the_other_kept(folder, order):
    files = [data_js({"CPU": [data_js_entry(0, [("a", 7 + n, "s")], "go", date=1000 + n)]}) for n in order]
    for file in files:
        imported(folder, file)
    before = contents(folder.results)
    assert imported(folder, *files)["left_out"] == {"a newer run of the same commit is stored": 1}
    assert (columns(folder.lane()), contents(folder.results)) == ({"a": [8]}, before)
    (replaced,) = folder.results.glob("CPU/*.replaced.jsonl")
    assert json.loads(replaced.read_text())["row"]["result"] == [7]


def test_unusable_and_repeated_values_are_counted(folder):
    benches = [("a", None, "s"), ("b", "n/a", "s"), ("c", 1, "s"), ("c", 2, "s"), ("c", 9, "s"), ("c", 5, "B/op")]
    report = imported(folder, data_js({"CPU": [data_js_entry(0, benches, "go")]}))
    assert (report["values_read"], report["added"]) == (6, 2)
    assert columns(folder.lane()) == {"c": [2], "c [B/op]": [5]}


def test_a_file_as_windows_saves_it(folder):
    imported(folder, (rates(4) + ";\n").replace("\n", "\r\n").encode("utf-8-sig"))
    assert columns(folder.lane()) == {NAME: [0.25]}


def test_a_folder_stands_for_its_files(folder):
    saved = folder.path / ".benchmarks" / "Linux-CPython-3.11-64bit"
    saved.mkdir(parents=True)
    (saved / "0001.json").write_text(json.dumps(pytest_benchmark_file(0, {NAME: 1.0})))
    assert "1 added" in folder.cli("import", saved.parent).stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (rates(1)[:-20], "not valid JSON"),
        ("", "empty"),
        ({"entries": {"CPU": [{"commit": {}}]}}, "benches"),
        ({"results": []}, "neither pytest-benchmark"),
        ({"commit_hash": "a"}, "needs no import"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_one_bad_file_is_named_and_nothing_is_stored(folder, content, cause):
    error = imported(folder, rates(1), content, code=2)
    assert "file 1" in error and cause in error
    assert contents(folder.results) == {}


def test_imported_and_own_benchmarks_keep_each_others_entries(folder):
    folder.listing(entry("time_old"))
    imported(folder, rates(1))
    assert json.loads((folder.results / "benchmarks.json").read_text()).keys() == {"version", "time_old", NAME}
    folder.project().store.save_benchmarks([Benchmark(entry("time_new"))])
    assert json.loads((folder.results / "benchmarks.json").read_text()).keys() == {"version", "time_new", NAME}
    folder.listing(entry("time_new"))  # as `asv run` would
    assert [(series.unit, series.removed) for series in folder.lane().series] == [("seconds", False)]


def test_stock_asv_reads_imported_results(tmp_path):
    folder = Folder(tmp_path, commits=2)
    runs = [data_js_entry(0, [(NAME, 2 - n, "iter/sec")], commit={"id": name}) for n, name in enumerate(folder.hashes)]
    files = [
        pytest_benchmark_file(0, {NAME: n + 1.0}, commit_info={"id": name}) for n, name in enumerate(folder.hashes)
    ]
    imported(folder, data_js({"CPU suite": runs}), *files)
    for machine in ("CPU suite", "runner"):
        table = folder.asv("compare", "--machine", machine, *folder.hashes).stdout
        assert any(line.startswith("| +") and NAME in line for line in table.splitlines()), table
    folder.asv("publish")
    graphs = [path for path in (tmp_path / "html" / "graphs").rglob("*test_one*") if "summary" not in path.parts]
    assert sorted([value for _, value in json.loads(path.read_text())] for path in graphs) == [[0.5, 1.0], [1.0, 2.0]]


def go_runs(*runs, extra=None):
    """Each run is a list of `Encode`'s values in ns/op."""
    entries = [data_js_entry(n, [("Encode", value, "ns/op") for value in run], "go") for n, run in enumerate(runs)]
    for entry_ in entries if extra else ():
        for bench, text in zip(entry_["benches"], extra, strict=True):
            bench["extra"] = text
    return data_js({"Go": entries})


def nanoseconds(folder):
    found = columns(folder.lane())
    return {name: [value and round(value * 1e9) for value in values] for name, values in found.items()}


def test_two_cases_of_one_name_are_two_series(folder):
    imported(folder, go_runs(*[[5000, 50]] * 10, *[[5000, 150]] * 10))
    assert nanoseconds(folder) == {"Encode": [5000] * 20, "Encode #2": [50] * 10 + [150] * 10}
    (change,) = folder.changes()
    assert (change["benchmark"], change["commit"]) == ("Encode #2", commit_hash(10))
    assert change["after"] / change["before"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        pytest.param([[100, 104, 98]] * 8, [[100] * 8], id="repeats"),
        pytest.param([[400, 104, 98]] * 8, [[104] * 8], id="repeats, the first one cold"),
        pytest.param([[100, 150], [150, 100]] * 4, [[125] * 8], id="noisy repeats"),
        pytest.param([[5000, 5100, 4900, 50, 51, 49]], [[5000], [50]], id="two cases with repeats"),
        pytest.param([[100, 100]] * 2 + [[100, 300]] * 6, [[100] * 8, [100] * 2 + [300] * 6], id="alike at first"),
        pytest.param([[5000, 50, 52]], [[5000], [50], [52]], id="three cases"),
        pytest.param([[50], [5000, 50]], [[50, 50], [None, 5000]], id="one is added in front"),
        pytest.param([[5000, 50], [50]], [[5000, None], [50, 50]], id="the first is removed"),
        pytest.param([[5000, 50], [50, 5000]], [[5000, 5000], [50, 50]], id="they change places"),
        pytest.param([[5000, 50], [None, 50], [5000, 50]], [[5000, None, 5000], [50] * 3], id="one has no value"),
    ],
)
def test_repeats_are_told_from_cases_of_one_name(folder, runs, expected):
    imported(folder, go_runs(*runs))
    assert nanoseconds(folder) == dict(zip(["Encode", "Encode #2", "Encode #3"], expected, strict=False))


def test_go_with_several_numbers_of_processors(folder):
    imported(folder, go_runs([100, 90], extra=["9 times\n2 procs", "9 times\n4 procs"]))
    assert nanoseconds(folder) == {"Encode": [100], "Encode #2": [90]}


def test_importing_again_corrects_the_merged_values_of_an_older_version(folder):
    imported(folder, go_runs([2525], [2575]))  # the rows that the first release stored for the file below
    file = go_runs([5000, 50], [5000, 150])
    assert imported(folder, file)["added"] == 4
    assert nanoseconds(folder) == {"Encode": [5000, 5000], "Encode #2": [50, 150]}
    before = contents(folder.results)
    assert imported(folder, file)["already_stored"] == 4
    assert contents(folder.results) == before


def test_bytes_are_not_corrected_for_the_speed_of_a_run(folder):
    """The timings step together, and the bytes stray only in runs that are slow."""
    rng = np.random.default_rng(0)
    slowness = rng.choice([1, 1.5], 60) * np.repeat([1, 3], 30)
    entries = []
    for number, factor in enumerate(slowness):
        times = [(f"t{index}", 100 * factor * rng.normal(1, 0.01), "ns/op") for index in range(12)]
        sizes = [("stray", 8 * (factor == 4.5 and number % 4 == 0), "B/op"), ("grows", 64 << number // 40, "B/op")]
        entries.append(data_js_entry(number, [(name, float(value), unit) for name, value, unit in times + sizes], "go"))
    imported(folder, data_js({"Go": entries}))
    changes = [change for change in folder.changes() if change["unit"] == "B/op"]
    assert [(change["benchmark"], change["before"], change["after"]) for change in changes] == [("grows", 64, 128)]
