import json
import os

import pytest

from mlperf_track.model.benchmarks import State
from mlperf_track.model.units import Direction
from tests.cli.test_import import imported
from tests.stored import Folder, columns, commit_hash, contents

PREAMBLE = """\
2024-03-01T10:00:00+01:00
Running ./bench
Run on (2 X 2596.13 MHz CPU s)
CPU Caches:
  L1 Data 32 KiB (x2)
Load Average: 2.86, 2.89, 2.22
***WARNING*** Library was built as DEBUG. Timings may be affected.
"""
HEADER = (
    "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,error_message"
)
TABLE = f"""\
{HEADER},"Rows"
"BM_copy/64",100176,164.5,71.8948,ns,8.9019e+08,,"a, ""b""\",,,64
"BM_copy_BigO",,1.84616,1.10227,N,,,,,,
"BM_copy_RMS",,0.00848096,0.000416034,,,,,,,
"BM_reduce_mean",335,21.5,21.788,us,,,,,,
"BM_rep",12260,8,5,ms,,,,,,
"BM_rep",12260,20,5,ms,,,,,,
"BM_rep",12260,7,5,ms,,,,,,
"BM_rep_mean",3,11.6667,5,ms,,,,,,
"BM_rep_median",3,8,5,ms,,,,,,
"BM_rep_stddev",3,7.23418,0,ms,,,,,,
"BM_rep_cv",3,0.620073,0,,,,,,,
"BM_only_mean",3,2.5,2,s,,,,,,
"BM_only_median",3,2,2,s,,,,,,
"BM_only_stddev",3,0.25,0,s,,,,,,
"BM_error",,,,,,,,true,"no GPU, sorry"
"BM_skip",,,,,,,,false,"not today"
"Twice<int>",636900,20,10,ns,,,,,,
"Twice<int>",2355,3000,2940.4,ns,,,,,,
"""
VALUES = {
    "BM_copy/64": 164.5e-9,
    "BM_copy/64 [bytes_per_second]": 8.9019e8,
    "BM_copy/64 [Rows]": 64,
    "BM_reduce_mean": 21.5e-6,
    "BM_rep": 0.008,
    "BM_only": 2,
    "BM_error": None,
    "Twice<int>": 20e-9,
    "Twice<int> #2": 3000e-9,
}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def row(name, time, unit="ns", aggregate=None, **fields):
    kind = {"run_type": "aggregate", "aggregate_name": aggregate} if aggregate else {"run_type": "iteration"}
    names = {"name": f"{name}_{aggregate}" if aggregate else name, "run_name": name, "family_index": 0}
    return names | kind | {"threads": 1, "iterations": 3, "real_time": time, "cpu_time": 1, "time_unit": unit} | fields


def google_json(rows, day=1, **context):
    caches = [{"type": "Data", "level": 1, "size": 32768, "num_sharing": 1}]
    about = {"date": f"2024-03-{day:02}T10:00:00+01:00", "host_name": "box", "num_cpus": 2, "caches": caches}
    return {"context": about | context, "benchmarks": rows}


def only_values(folder):
    return {name: value for name, (value,) in columns(folder.lane()).items()}


def as_spreadsheet(text):
    """With semicolons, decimal commas, padded lines and no needless quotes."""
    lines = [line.replace('"', "").replace(", ", " ").replace(",", ";").replace(".", ",") for line in text.splitlines()]
    padded = "".join(line + ";" * (10 - line.count(";")) + "\r\n" for line in [*lines, ""])
    return padded.replace("true", "WAHR").replace("false", "FALSCH").encode("utf-8-sig")


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        PREAMBLE + TABLE,
        as_spreadsheet(PREAMBLE + TABLE),
        TABLE.replace('"BM_skip"', 'Loading, please wait\n"B"'),
    ],
    ids=["bare", "preamble", "spreadsheet", "the program's own output"],
)
def test_csv(folder, content):
    report = imported(folder, content)
    assert only_values(folder) == pytest.approx(VALUES)
    assert report["left_out"]["its benchmark skipped itself"] == 1
    assert any("BM_error failed: no GPU" in warning for warning in report["warnings"])


@pytest.mark.parametrize("before", ["", "Loading the model\n"])
def test_json(folder, before):
    rows = [
        row("BM_copy/64", 164.5, bytes_per_second=8.9019e8, Rows=64, label="a"),
        {"name": "BM_copy_RMS", "run_name": "BM_copy", "run_type": "aggregate", "aggregate_name": "RMS", "rms": 0.1},
        row("BM_reduce_mean", 21.5, "us"),
        *(row("BM_rep", time, "ms") for time in (8, 20, 7)),
        row("BM_rep", 11.7, "ms", "mean"),
        *(row("BM_only", time, "s", kind) for kind, time in {"mean": 2.5, "median": 2, "cv": 0.1}.items()),
        row("BM_error", 0, error_occurred=True, error_message="no GPU"),
        row("BM_skip", 0, skipped=True, skip_message="not today"),
        row("BM_nan", float("nan")),
        row("Twice<int>", 20),
        row("Twice<int>", 3000, family_index=1),
    ]
    imported(folder, before + json.dumps(google_json(rows), indent=2))
    assert only_values(folder) == pytest.approx(VALUES)
    lane = folder.lane()
    directions = {series.case.label: series.direction for series in lane.series}
    assert directions["BM_rep"] is Direction.LOWER_IS_BETTER
    assert directions["BM_copy/64 [bytes_per_second]"] is Direction.HIGHER_IS_BETTER
    assert directions["BM_copy/64 [Rows]"] is Direction.UNKNOWN
    assert lane.states[0, list(directions).index("BM_error")] == State.FAILED


def test_two_cases_of_one_name_with_repetitions(folder):
    def case(time):
        kinds = {"": 9, "_mean": 2, "_median": 2, "_stddev": 2}
        return f"BM,9,{time},1,s,,,,,\n" + "".join(f"BM{kind},{n},{time},1,s,,,,,\n" for kind, n in kinds.items())

    imported(folder, f"{HEADER}\n{case(2)}{case(3)}")
    assert only_values(folder) == {"BM": 2, "BM #2": 3}


def test_hosts_formats_and_units_continue_one_series(folder):
    files = [
        google_json([row("BM", 2000)], 2, host_name="one", mhz_per_cpu=3001),
        google_json([row("BM", 3, "us")], 3, host_name="two", mhz_per_cpu=2450),
    ]
    imported(folder, *files, f"{PREAMBLE}{HEADER}\nBM,5,0.001,1,ms,,,,,\n")
    assert columns(folder.lane()) == {"BM": pytest.approx([1e-6, 2e-6, 3e-6])}


def test_the_commit_comes_from_the_option_or_the_context(tmp_path):
    folder = Folder(tmp_path, commits=2)
    file = google_json([row("BM", 1)], git_commit=folder.hashes[0][:10])
    assert not imported(folder, file)["warnings"]
    imported(folder, file, options=["--commit", "main"])
    assert [commit.hash for commit in folder.lane().commits] == folder.hashes


def test_appended_runs_keep_their_own_context(folder):
    runs = [f"{PREAMBLE}commit: {commit_hash(n)}\n{HEADER}\nBM,5,{n + 1},1,s,,,,,\n" for n in range(2)]
    imported(folder, runs[0] + runs[1].replace("03-01", "03-02"))
    assert columns(folder.lane()) == {"BM": [1, 2]}


def test_a_copy_of_a_file_with_no_date_changes_nothing(folder):
    saved = folder.path / "saved"
    saved.mkdir()
    (saved / "other.csv").write_text("name,age\nZoë,3\n")
    (saved / "run.csv").write_text(TABLE)
    assert "the time that the file was saved" in folder.cli("import", saved).stderr
    before = contents(folder.results)
    os.utime(saved / "run.csv", (2e9, 2e9))
    assert f"{len(VALUES)} already stored" in folder.cli("import", saved).stdout
    assert contents(folder.results) == before


def test_two_files_are_compared_without_an_import(folder):
    (folder.path / "a.csv").write_text(f"{PREAMBLE}{HEADER}\nBM,5,1,1,s,,,,,\n")
    (folder.path / "b.json").write_text(json.dumps(google_json([row("BM", 2000, "ms")], 2)))
    output = folder.cli("compare", folder.path / "a.csv", folder.path / "b.json", "--format", "json").stdout
    assert [(result["before"], result["after"]) for result in json.loads(output)["results"]] == [(1, 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'{HEADER}\nBM,5,"1,234",1,ns,,,,,', "1,234 in line 2"),
        (f"{HEADER}\nBM,5,1,1,ns,,,,,".replace(",", ";").replace("5;1;1", "5;1.234;1,5"), "1.234 in line 2"),
        (f"{HEADER}\nBM,5,1,1,ns,,,,,".replace(",", ";").replace("5;1;1", "1.000.000;1.234;1"), "1.234 in line 2"),
        (f"{HEADER}\nBM,5,1,5,1,5,ns,,,,,", "time unit '1'"),
        (f'{HEADER}\n"BM,5,1,1,ns,,,,,', "not valid CSV"),
        ("name,real_time\nBM,5", "time_unit"),
        ("Benchmark      Time      CPU   Iterations\nBM  5 ns  5 ns  9", "--benchmark_out"),
        (json.dumps(google_json([row("BM", 1)]))[:-3], "not valid JSON"),
    ],
)
def test_an_unclear_file_is_refused(folder, content, cause):
    assert cause in imported(folder, content, code=2)
    assert contents(folder.results) == {}
