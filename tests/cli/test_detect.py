import json

import numpy as np
import pytest

from mlperf_track.report.text import GITHUB_LIMIT
from tests.stored import Folder, entry

CONTRACT = {"benchmark", "commit", "previous_commit", "tags", "kind", "status", "before", "after", "unit"}


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path, commits=60)
    folder.listing(entry("suite.time_a"))
    return folder


def report(folder, *arguments):
    return json.loads(folder.cli("detect", *arguments, "--format", "json").stdout, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("fields", "after", "kind", "shown"),
    [
        ({"unit": "ops/s"}, 200, "improvement", "100 ops/s → 200 ops/s  2.00× better"),
        ({"unit": "ops/s"}, 50, "regression", "100 ops/s → 50.0 ops/s  2.00× worse"),
        ({"unit": "seconds"}, 200, "regression", "0.0100 ops/s → 0.00500 ops/s  2.00× slower"),
        ({"unit": "bytes"}, 150, "regression", "100 B → 150 B  1.50× worse"),
        ({"unit": "points"}, 0, "changed", "higher_is_better"),
        ({"unit": "points", "higher_is_better": True}, -5, "regression", "100 points → -5.00 points"),
    ],
)
def test_direction_belongs_to_the_unit(folder, fields, after, kind, shown):
    folder.listing(entry("suite.track_a", **fields))
    folder.history(noise=0, track_a=[100] * 4 + [after] * 4)
    (change,) = report(folder)["changes"]
    assert change.keys() >= CONTRACT
    assert (change["commit"], change["kind"], change["before"], change["after"]) == (folder.hash(4), kind, 100, after)
    assert shown in folder.cli("detect", "--fail-on-regression", code=int(kind == "regression")).stdout


@pytest.mark.parametrize(("values", "warns"), [([1, 8], True), ([1, 1, 8, 8, 8], True), ([1] * 6, False)])
def test_a_history_too_short_to_show_a_change_says_so(folder, values, warns):
    folder.history(time_a=values)
    assert ("Too few values to tell" in folder.cli("detect").stderr) is warns


def test_the_commit_before_a_change_is_not_worded_as_its_start(folder):
    folder.history(time_a=[1] * 10 + [2] * 10)
    before = folder.hash(9)[:8]
    assert f"last at the old level: {before}" in folder.cli("detect").stdout
    assert f"Last at the old level: {before}." in folder.cli("detect", "--format", "markdown").stdout


def test_plateaus_are_one_regression_with_its_range(folder):
    folder.history(time_a=[1] * 10 + [1.04] * 10 + [1.08] * 10)
    (change,) = report(folder)["changes"]
    assert (change["previous_commit"], change["commit"], change["drift"]) == (folder.hash(9), folder.hash(20), True)
    assert change["after"] / change["before"] == pytest.approx(1.08, abs=0.005)


def test_two_samples_with_a_cold_first_one_are_no_change(folder):
    rng = np.random.default_rng(0)
    for number in range(60):
        samples = [rng.uniform(1.2, 3), rng.normal(1, 0.01)]
        path = folder.run(number, {"suite.time_a": [[np.median(samples)], [], "v1", [samples]]})
        path.write_text(path.read_text().replace('"version"]', '"version", "samples"]'))
    found = report(folder)
    assert (found["changes"], found["values"]["shown"]) == ([], 60)
    assert [noisy["benchmark"] for noisy in found["too_noisy"]] == ["suite.time_a"]


def test_unmeasured_commits_are_counted_and_a_range_narrows(folder):
    for number in range(0, 60, 4):
        folder.run(number, {"suite.time_a": 1 + (number > 20)})
    assert [change["unmeasured"] for change in report(folder)["changes"]] == [3]
    assert report(folder, f"{folder.hash(30)}..main")["changes"] == []


def test_breaks_failures_and_odd_values_are_listed_but_are_no_changes(folder):
    for number in range(20):
        value, version = (1, "v0") if number < 10 else (5 + 5 * (number == 19), "v1")
        folder.run(number, {"suite.time_a": [[value], [], version], "suite.time_b": [[None], [], "v1"]})
    folder.listing(entry("suite.time_a"), entry("suite.time_b"))
    found = report(folder)
    listed = {key: [each["commit"] for each in found[key]] for key in ("changes", "breaks", "watch", "failures")}
    assert listed == {
        "changes": [],
        "breaks": [folder.hash(10)],
        "watch": [folder.hash(19)],
        "failures": [folder.hash(19)],
    }
    for output_format in ("table", "markdown"):
        text = folder.cli("detect", "--format", output_format).stdout
        assert all(title in text for title in ("1 failing case in", "Watch", "Failing", "Breaks"))


def test_an_empty_history_says_what_to_run(tmp_path):
    assert "mlperf-track walk" in Folder(tmp_path).cli("detect").stdout


def test_thousands_of_hostile_names_stay_text_and_within_limits(folder, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    params = [[f"<script>|[red]@team\x1b[2J{'x' * 150}{index}" for index in range(1100)]]
    folder.listing(entry("suite.time_a", params=params, param_names=["name"]))
    for number in range(60):
        values = [1 + (number >= 5 + index % 50) for index in range(1100)]
        folder.run(number, {"suite.time_a": [values, params, "v1"]})
    assert len(report(folder)["changes"]) == 1100

    markdown = folder.cli("detect", "--format", "markdown").stdout
    assert len(markdown) < GITHUB_LIMIT
    assert "more changes at" in markdown
    assert not any(text in markdown for text in ("<script>", "@team", "\x1b"))
    assert {line.replace("\\|", "").count("|") for line in markdown.splitlines() if line.startswith("|")} == {8}

    lines = folder.cli("detect").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) < 700
    assert any("[red]" in line for line in lines)
