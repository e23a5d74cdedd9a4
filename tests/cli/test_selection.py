"""`-b` takes a case's exact name as well as a regular expression."""

import pytest

from mlperf_track.measure.suite import select
from mlperf_track.model.benchmarks import Benchmark, Selection
from tests import stored

NAMES = ["suite.time_a", "suite.time_ab", "perf/test_toy.py::test_work[a.b c]", "t.py::test_w[z-a]", "s.py: x = f(*a)"]
SIZED = stored.entry("suite.time_b", params=[["'x'", "'('"], ["1", "10"]], param_names=["text", "size"])
ENTRIES = [*(stored.entry(name, type="time", unit="seconds") for name in NAMES), SIZED]
LABELS = [*NAMES, "suite.time_b('x', 1)", "suite.time_b('(', 10)"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = stored.Folder(tmp_path_factory.mktemp("names"))
    folder.listing(*ENTRIES)
    folder.run(0, dict.fromkeys(NAMES, 1.0) | {SIZED["name"]: [[1.0] * 4, SIZED["params"], "v1"]})
    return folder


def selected(folder, pattern):
    """Both for measuring and from stored results."""
    selection = Selection((pattern,))
    targets = select([Benchmark(entry) for entry in ENTRIES], selection, "quick")
    (lane,) = folder.timeline(None, selection).lanes
    assert [target.case for target in targets] == [series.case for series in lane.series]
    return [target.case.label for target in targets]


@pytest.mark.parametrize("label", [label for label in LABELS if label != "suite.time_a"])
def test_an_exact_name_selects_that_case_alone(folder, label):
    assert selected(folder, label) == [label]


def test_anything_else_is_a_regular_expression(folder):
    assert selected(folder, "time_a") == selected(folder, "suite.time_a") == ["suite.time_a", "suite.time_ab"]
    assert len(selected(folder, "suite.time_b")) == 4
    assert "no case's name, and no valid regular expression" in folder.cli("detect", "-b", "time_b(", code=2).stderr
