"""Order, lanes, breaks and series of stored results."""

import pytest

from mlperf_track.model.benchmarks import Benchmark, RunFacts, Selection
from mlperf_track.model.errors import TrackError
from mlperf_track.model.series import Break
from mlperf_track.model.units import Direction
from tests import toy
from tests.stored import Folder, columns, commit_hash, entry


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def tracked(tmp_path):
    return Folder(tmp_path, commits=6)


def lanes(folder, name="time_a"):
    return sorted(columns(lane)[name] for lane in folder.timeline().lanes)


def side_commit(folder, parent, tag=None):
    made = toy.git(folder.repo, "commit-tree", "-p", parent, "-m", f"Aside {tag}", f"{parent}^{{tree}}")
    if tag:
        toy.git(folder.repo, "tag", tag, made)
    return made


class TestOrder:
    def test_the_repository_decides_not_the_stored_dates(self, tracked):
        for number in (0, 2, 5):
            tracked.run(9 - number, {"time_a": number}, commit=tracked.hashes[number])
        lane = tracked.lane()
        assert columns(lane)["time_a"] == lane.positions.tolist() == [0, 2, 5]
        assert lane.commits[1].subject == "Change 2"

    def test_without_a_repository_dates_decide_and_it_is_said(self, folder):
        folder.history(noise=0, time_a=[1, 2, 3])
        assert lanes(folder, "suite.time_a") == [[1, 2, 3]]
        assert "ordered by date" in folder.timeline().warnings[0]

    def test_side_branch_and_unknown_commits_are_kept_and_counted(self, tracked):
        for number in (0, 1, 3, 5):
            tracked.run(number, {"time_a": number})
        tracked.run(1, {"time_a": 1.5}, commit=side_commit(tracked, tracked.hashes[1]))
        tracked.run(4, {"time_a": 4}, commit=commit_hash("amended"))
        timeline = tracked.timeline()
        assert columns(timeline.lanes[0])["time_a"] == [0, 1, 1.5, 3, 4, 5]
        assert timeline.lanes[0].positions.tolist() == [0, 1, -1, 3, -1, 5]
        unknown, aside = timeline.warnings
        assert unknown.startswith("1 measured commit") and f"git fetch origin {commit_hash('amended')}" in unknown
        assert aside.startswith("1 measured commit")

    def test_a_shallow_clone_keeps_the_older_results(self, tracked):
        tracked.history(noise=0, time_a=range(6))
        whole = tracked.repo.rename(tracked.path / "whole")
        toy.git(tracked.path, "clone", "-q", "--depth=2", whole.as_uri(), tracked.repo)
        timeline = tracked.timeline()
        assert columns(timeline.lanes[0]) == {"suite.time_a": [0, 1, 2, 3, 4, 5]}
        assert timeline.warnings[0].startswith("4 measured commits") and "--unshallow" in timeline.warnings[0]

    def test_tags_on_release_branches_are_one_ordered_series(self, tracked):
        first = side_commit(tracked, tracked.hashes[1], "v1.0")
        second = side_commit(tracked, tracked.hashes[4], "v2.0")
        backport = side_commit(tracked, first, "v1.1")
        for number, commit in enumerate((first, second, backport)):
            tracked.run(number, {"time_a": 1.0}, commit=commit)
        timeline = tracked.timeline()
        assert [[commit.name for commit in lane.commits] for lane in timeline.lanes] == [["v1.0", "v1.1", "v2.0"]]
        assert timeline.warnings == []

    @pytest.mark.parametrize("commits", [0, 6], ids=["by date", "by git"])
    def test_a_range_and_a_selection_account_for_the_rest(self, tmp_path, commits):
        folder = Folder(tmp_path, commits)
        folder.history(noise=0, time_a=range(6), time_b=range(6))
        timeline = folder.timeline(f"{folder.hash(1)[:8]}..{folder.hash(3)}", Selection(("time_b",)))
        assert columns(timeline.lanes[0]) == {"suite.time_b": [2, 3]}
        assert timeline.left_out == {"outside the range": 8, "not selected": 2}
        assert timeline.lanes[0].id == folder.lane().id

    def test_a_branch_name_needs_the_repository(self, folder):
        folder.run(0, {"time_a": 1})
        with pytest.raises(TrackError, match="need the repository"):
            folder.timeline("main")


class TestLanes:
    def test_kernel_ram_and_host_name_may_drift(self, folder):
        folder.run(0, {"time_a": 0}, num_cpu=None)
        first_id = folder.lane().id
        folder.run(1, {"time_a": 1}, os="Linux 6.8", ram="15GB")
        for number in (2, 3, 4):
            folder.run(number, {"time_a": number}, machine=f"runner-{number}")
        lane = folder.lane()
        assert (columns(lane)["time_a"], lane.series[0].breaks) == ([0, 1, 2, 3, 4], ())
        assert lane.id == first_id

    @pytest.mark.parametrize(
        ("change", "reason"),
        [
            ({"cpu": "New CPU"}, "CPU Fast CPU → New CPU"),
            ({"python": "3.12"}, "Python 3.11 → 3.12"),
            ({"python": "3.12", "machine": "renamed"}, "Python 3.11 → 3.12"),
            ({"requirements": {"six": "2"}}, "six none → 2"),
        ],
    )
    def test_a_successor_continues_the_lane_after_a_break(self, folder, change, reason):
        for number in range(24):
            folder.run(number, {"time_a": 1.0 if number < 12 else 2.0}, **({} if number < 12 else change))
        assert folder.lane().series[0].breaks == (Break(12, reason),)
        assert folder.changes() == []

    @pytest.mark.parametrize("other", [{"python": "3.12"}, {"machine": "twin"}, {"env": "conda-py3.11"}])
    @pytest.mark.parametrize("commits", [1, 6])
    def test_side_by_side_runs_are_never_mixed_or_averaged(self, folder, other, commits):
        for number in range(commits):
            folder.run(number, {"time_a": 5})
            folder.run(number, {"time_a": 15}, **other)
        assert lanes(folder) == [[5] * commits, [15] * commits]
        found = folder.timeline().lanes
        assert len({lane.id for lane in found}) == len({lane.label for lane in found}) == 2

    def test_a_matrix_whose_pin_moves_keeps_each_python_in_its_lane(self, folder):
        for number, pin in enumerate("1122"):
            for python in (11, 12):
                folder.run(number, {"time_a": python}, python=f"3.{python}", requirements={"six": pin})
        assert lanes(folder) == [[11] * 4, [12] * 4]

    def test_hosted_runners_with_two_cpus_are_two_unbroken_lanes(self, folder):
        for number in range(6):
            folder.run(number, {"time_a": number % 2}, cpu=f"CPU {number % 2}")
        assert lanes(folder) == [[0] * 3, [1] * 3]
        assert not any(lane.series[0].breaks for lane in folder.timeline().lanes)

    def test_hosts_of_unknown_hardware_stay_apart(self, folder):
        folder.run(0, {"time_a": 1}, machine="laptop", cpu=None)
        folder.run(1, {"time_a": 2}, machine="server", cpu=None)
        assert lanes(folder) == [[1], [2]]

    def test_hosts_that_share_out_the_suite_fill_one_row(self, folder):
        folder.run(0, {"time_a": 1}, machine="shard-1")
        folder.run(0, {"time_b": 2}, machine="shard-2")
        assert columns(folder.lane()) == {"time_a": [1], "time_b": [2]}

    def test_a_host_that_takes_over_continues_the_lane_and_its_repeat_is_kept(self, folder):
        for number in range(6):
            folder.run(number, {"time_a": 1})
            folder.run(number + 5, {"time_a": 2}, machine="next")
        assert lanes(folder) == [[1] * 6 + [2] * 5, [2]]

    def test_a_copied_file_is_shown_once_and_counted(self, folder):
        path = folder.run(0, {"time_a": 1})
        path.with_name("copy.json").write_bytes(path.read_bytes())
        assert (lanes(folder), sum(folder.timeline().left_out.values())) == ([[1]], 1)

    def test_facts_give_calibration_and_break_at_a_new_gpu(self, folder):
        for number, system in enumerate([{"gpu": "A", "driver": "1"}, {"gpu": "A", "driver": "2"}, {"gpu": "B"}]):
            folder.run(number, {"time_a": 1})
            facts = RunFacts(folder.hash(number), "box", "virtualenv-py3.11", 0, system=system, calibration=number + 1)
            folder.project().store.save_facts(facts)
        lane = folder.lane()
        assert (lane.calibration.tolist(), lane.series[0].breaks) == ([1, 2, 3], (Break(2, "gpu A → B"),))


class TestSeries:
    def test_rising_ops_are_an_improvement_and_falling_ones_a_regression(self, folder):
        folder.listing(entry("suite.track_up", unit="ops/s"), entry("suite.track_down", unit="ops/s"))
        folder.history(track_up=[100] * 12 + [200] * 12, track_down=[100] * 12 + [50] * 12)
        kinds = {change["benchmark"]: change["kind"] for change in folder.changes()}
        assert kinds == {"suite.track_up": "improvement", "suite.track_down": "regression"}

    def test_the_config_outranks_the_benchmark_on_direction(self, tmp_path):
        folder = Folder(tmp_path, higher_is_better={"loss": False})
        folder.listing(*(entry(name, higher_is_better=True) for name in ("track_accuracy", "track_loss")))
        folder.run(0, {"track_accuracy": 1, "track_loss": 1})
        assert [one.direction for one in folder.lane().series] == [
            Direction.HIGHER_IS_BETTER,
            Direction.LOWER_IS_BETTER,
        ]

    def test_an_edited_benchmark_keeps_both_parts_with_no_change_across(self, folder):
        folder.listing(entry("time_a", version="v2"))
        for number in range(24):
            folder.run(number, {"time_a": [[1.0], [], "v1"] if number < 12 else [[3.0], [], "v2"]})
        (series,) = folder.lane().series
        assert lanes(folder) == [[1.0] * 12 + [3.0] * 12]
        assert (series.breaks, series.version) == ((Break(12, "benchmark changed"),), "v2")
        assert folder.changes() == []

    def test_a_null_version_matches_any(self, folder):
        for number, version in enumerate([None, "v1", None, "v1"]):
            folder.run(number, {"time_a": [[1.0], [], version]})
        assert folder.lane().series[0].breaks == ()

    def test_calls_of_an_older_size_keep_their_ops_per_second(self, folder):
        for number, (version, ops) in enumerate([("v1", 10), ("v2", 1000)]):
            folder.project().store.save_benchmarks([Benchmark(entry("time_a", version=version, ops=ops))])
            folder.run(number, {"time_a": [[ops / 50], [], version]})
        lane = folder.lane()
        assert (lane.series[0].ops / lane.values[:, 0]).tolist() == pytest.approx([50, 50])

    def test_an_absurd_number_of_operations_is_named(self, folder):
        folder.listing(entry("time_a", ops=5e-324))
        folder.run(0, {"time_a": 1})
        assert "ops" in folder.timeline().warnings[0]
        assert folder.lane().series[0].ops == 1

    def test_values_in_an_older_unit_are_a_series_of_their_own(self, folder):
        folder.listing(entry("track_a", unit="ms"))  # as plain asv leaves it
        folder.run(0, {"track_a": 20})
        folder.project().store.save_benchmarks([Benchmark(entry("track_a", version="v2", unit="items/s"))])
        folder.run(1, {"track_a": [[50], [], "v2"]})
        assert [(one.unit, one.direction, one.removed) for one in folder.lane().series] == [
            ("ms", Direction.LOWER_IS_BETTER, True),
            ("items/s", Direction.HIGHER_IS_BETTER, False),
        ]

    def test_a_removed_benchmark_takes_its_unit_from_its_record_or_name(self, folder):
        folder.project().store.save_benchmarks([Benchmark(entry("s.track_rate", unit="items/s"))])
        folder.listing(entry("s.time_kept"))
        folder.run(0, dict.fromkeys(["s.C.time_old", "s.peakmem_old", "s.track_old", "s.track_rate"], 1))
        series = folder.lane().series
        assert [one.unit for one in series] == ["seconds", "bytes", "unit", "items/s"]
        assert all(one.removed for one in series)

    def test_a_damaged_listing_is_named_and_hides_nothing(self, folder):
        (folder.results / "benchmarks.json").write_text("{")
        folder.run(0, {"time_a": 1})
        assert "benchmarks.json" in folder.timeline().warnings[0]
        assert lanes(folder) == [[1]]

    def test_a_rename_and_a_new_axis_keep_old_values_and_the_config_joins_them(self, folder):
        folder.listing(entry("time_new", version="v2"), entry("time_b", params=[["8", "64"]], param_names=["size"]))
        folder.run(0, {"time_old": 1, "time_b": 2})
        folder.run(1, {"time_new": [[3], [], "v2"], "time_b": [[4, 5], [["8", "64"]], "v2"]})
        assert columns(folder.lane()).items() >= {"time_old": [1, None], "time_b": [2, None]}.items()
        folder.configure(renames={"time_old": "time_mid", "time_mid": "time_new", "time_b": "time_b(64)"})
        lane = folder.lane()
        assert columns(lane) == {"time_b(8)": [None, 4], "time_b(64)": [2, 5], "time_new": [1, 3]}
        assert not any(series.breaks or series.removed for series in lane.series)

    def test_a_renamed_benchmark_keeps_its_parameters_and_the_new_name_wins(self, tmp_path):
        folder = Folder(tmp_path, renames={"time_old": "time_new"})
        folder.run(0, {"time_old": [[1], [["8"]], "v1"]})
        folder.run(1, {"time_new": [[2], [["8"]], "v2"], "time_old": [[9], [["8"]], "v1"]})
        assert columns(folder.lane()) == {"time_new(8)": [1, 2]}

    def test_a_mistyped_rename_is_named(self, tmp_path):
        folder = Folder(tmp_path, renames={"time_odl": "time_new"})
        folder.run(0, {"time_old": 1, "time_new": 1})
        assert "'time_odl', which has no results: did you mean 'time_old'" in folder.timeline().warnings[-1]
