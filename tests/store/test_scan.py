"""Reading result files: formats, faults, limits and the cache."""

import json
import math
import os

import numpy as np
import pytest

from mlperf_track.model.benchmarks import State
from mlperf_track.store import runs, scan
from mlperf_track.store.files import MAX_DATA_BYTES
from mlperf_track.store.writer import SCRATCH
from tests import toy
from tests.stored import Folder, columns

ABC = [["'a'", "'b'", "'c'"]]


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "my résultats")


def rewrite(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_null_is_failed_and_nan_is_skipped(folder):
    folder.run(0, {"time_a": [[None, math.nan, 1e-7], ABC, "v1"]})
    folder.run(1, {"time_a": [None, ABC, "v1"]})
    lane = folder.lane()
    assert lane.states.tolist() == [[State.FAILED, State.SKIPPED, State.MEASURED], [State.FAILED] * 3]
    assert columns(lane)["time_a('c')"] == [1e-7, None]


def test_values_follow_their_own_files_parameters(folder):
    folder.run(0, {"time_a": [[1, 2], [["'NaN'", "'Infinity'"]], "v1"]})
    folder.run(1, {"time_a": [[20, 10], [["'Infinity'", "'NaN'"]], "v1"]})
    assert columns(folder.lane()) == {"time_a('NaN')": [1, 10], "time_a('Infinity')": [2, 20]}


def test_columns_in_any_order_with_infinite_intervals(folder):
    names = ["stats_q_75", "stats_ci_99_a", "later_addition", "result", "stats_q_25"]
    rewrite(folder.run(0, {"time_a": [[3], [-math.inf], {}, [2], [1]]}), result_columns=names)
    lane = folder.lane()
    assert (lane.low.item(), lane.values.item(), lane.high.item()) == (1, 2, 3)


def test_version_1_reads_like_asvs_own_upgrade(folder):
    from asv.results import Results

    rows = {
        "time_scalar": 1.5,
        "time_failed": None,
        "time_stats": {"result": 2.0, "stats": {"q_25": 1.0, "q_75": 3.0, "ci_99": [0.5, 4.0]}},
        "time_params": {"result": [None, math.nan, 4.0], "params": ABC},
    }
    path = folder.run(0, {})
    rewrite(path, version=1, results=rows, benchmark_version={"time_scalar": "v0"})
    ours = folder.lane()
    Results.update(str(path))
    theirs = folder.lane()
    assert (columns(ours)["time_scalar"], ours.series) == ([1.5], theirs.series)
    for name in ("values", "states", "low", "high"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))


def test_a_bom_crlf_and_a_missing_machine_file_change_nothing(folder):
    path = folder.run(0, {"time_größe": 1.0})
    text = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert not (path.parent / "machine.json").exists()
    assert columns(folder.lane()) == {"time_größe": [1.0]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b'{"commit_hash": "ab', "not valid JSON"),
        ('{"a": "é"}'.encode("latin-1"), "not UTF-8"),
        (b'{"version": 2}', "commit_hash"),
        (b'{"version": 3}', "format version 3"),
        pytest.param(b'{"a":' * 100_000, "nested too deeply", id="deep"),
        (None, "over the limit of 512 MB"),
    ],
)
def test_a_bad_file_is_named_and_the_rest_is_used(folder, content, cause):
    folder.run(0, {"time_a": 1.0})
    bad = folder.run(1, {})
    os.truncate(bad, MAX_DATA_BYTES + 1) if content is None else bad.write_bytes(content)
    timeline = folder.timeline()
    assert columns(timeline.lanes[0]) == {"time_a": [1.0]}
    assert any(bad.name in warning and cause in warning for warning in timeline.warnings)


@pytest.mark.parametrize("odd", ["1.5", [1], {"a": 1}, math.inf, -math.inf])
def test_a_value_that_is_no_number_costs_only_itself(folder, odd):
    path = folder.run(0, {"time_a": [[1.0, odd, 3.0], ABC, "v1"]})
    timeline = folder.timeline()
    assert columns(timeline.lanes[0]) == {"time_a('a')": [1.0], "time_a('c')": [3.0]}
    assert (timeline.values_read, sum(timeline.left_out.values())) == (3, 1)
    assert any(path.name in warning and "time_a" in warning for warning in timeline.warnings)


@pytest.mark.parametrize("row", [[[1.0, 2.0], ABC, "v1"], ["slow"], [None, [list("0123456789")] * 12, "v1"]])
def test_a_malformed_row_costs_only_itself(folder, row):
    folder.run(0, {"time_a": 1.0, "time_odd": row})
    timeline = folder.timeline()
    assert columns(timeline.lanes[0]) == {"time_a": [1.0]}
    assert any("time_odd" in warning for warning in timeline.warnings)


def test_machines_in_deeper_folders_are_found_as_asv_finds_them(folder):
    machine = folder.run(0, {"time_a": 1.0}).parent
    (machine / "machine.json").write_text('{"machine": "box", "version": 1}')
    (folder.results / "artifact").mkdir()
    machine.rename(folder.results / "artifact" / "box")
    assert columns(folder.lane()) == {"time_a": [1.0]}


def test_a_file_of_too_many_values_is_refused(folder, monkeypatch):
    monkeypatch.setattr(runs, "MAX_VALUES", 5)
    folder.run(0, {"time_a": [None, ABC], "time_b": [None, ABC]})
    assert "over the limit of 5 values" in folder.timeline().warnings[0]


class TestCache:
    @pytest.fixture(autouse=True)
    def cached(self, folder, monkeypatch):
        monkeypatch.setattr(scan, "WORTH_CACHING_BYTES", 0)
        for number in range(3):
            folder.run(number, {"time_a": 1.0 + number, "time_odd": [["x"], [], "v1"]})
        self.cold = folder.timeline()
        (self.file,) = (folder.results / SCRATCH).glob("*.npz")

    def test_gives_the_same_without_parsing(self, folder, monkeypatch):
        monkeypatch.delattr(scan, "read_run")
        warm = folder.timeline()
        assert (columns(warm.lanes[0]), warm.warnings) == (columns(self.cold.lanes[0]), self.cold.warnings)

    def test_follows_new_changed_and_deleted_files(self, folder):
        folder.run(0, {}).unlink()
        folder.run(1, {"time_a": 9.0, "time_odd": [["x"], [], "v1"]})
        folder.run(3, {"time_a": 4.0})
        assert columns(folder.lane()) == {"time_a": [9.0, 3.0, 4.0]}

    @pytest.mark.parametrize("damage", [lambda data: data[:500], lambda data: data.replace(b"time_a", b"time_b")])
    def test_damage_is_noticed(self, folder, damage):
        self.file.write_bytes(damage(self.file.read_bytes()))
        assert columns(folder.lane()) == {"time_a": [1.0, 2.0, 3.0]}

    def test_is_never_committed(self, folder):
        toy.git(folder.results, "init", "-q")
        assert toy.git(folder.results, "status", "--porcelain") == "?? box/"

    def test_is_not_needed(self, folder):
        (folder.results / SCRATCH).rename(folder.path / "gone")
        (folder.results / SCRATCH).touch()  # can't be written into, even by root
        assert columns(folder.lane()) == {"time_a": [1.0, 2.0, 3.0]}
