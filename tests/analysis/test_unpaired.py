import json
import math

import numpy as np
import pytest

from mlperf_track.analysis.unpaired import NO_HISTORY, compare_stored
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.errors import TrackError
from tests.stored import Folder, entry, pytest_benchmark_file


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def compare(folder, base, head):
    sides = [folder.hash(side) if isinstance(side, int) else str(side) for side in (base, head)]
    comparisons = compare_stored(folder.project(), *sides, Selection(), 0.05)
    assert not any(comparison.paired for comparison in comparisons)
    return {comparison.case.label.removeprefix("suite."): comparison for comparison in comparisons}


def verdicts(folder, base, head):
    return {label: comparison.verdict for label, comparison in compare(folder, base, head).items()}


def saved(folder, number, seconds, **machine):
    content = pytest_benchmark_file(number, seconds)
    content["machine_info"] |= machine
    path = folder.path / f"{number}.json"
    path.write_text(json.dumps(content))
    return path


def test_the_same_difference_is_sure_in_a_calm_series_and_not_in_a_noisy_one(folder):
    noisy = np.exp(np.random.default_rng(1).normal(0, 0.15, 28)).tolist()
    folder.listing(entry("suite.track_rate", unit="items/s"), entry("suite.track_odd"))
    rise = [1] * 29 + [1.25]
    folder.history(time_calm=rise, time_noisy=[*noisy, 1, 1.25], time_flat=[1] * 30, track_rate=rise, track_odd=rise)
    assert verdicts(folder, 28, 29) == {
        "time_calm": "slower",
        "time_noisy": "inconclusive",
        "time_flat": "same",
        "track_rate": "faster",
        "track_odd": "changed",
    }
    calm = compare(folder, 28, 29)["time_calm"]
    assert calm.interval[0] < 0.8 < calm.interval[1] < 0.85
    assert calm.speedup == pytest.approx(0.8, rel=0.01)


def test_earlier_real_changes_are_not_taken_for_noise_but_spikes_are(folder):
    stepped, spiked = [1] * 10 + [3] * 19 + [3.6], [1] * 10 + [1.5] + [1] * 9 + [1.4] + [1] * 8 + [1.2]
    folder.history(time_stepped=stepped, time_spiked=spiked)
    assert verdicts(folder, 28, 29) == {"time_stepped": "slower", "time_spiked": "inconclusive"}


def test_where_calm_series_have_spiked_before_one_run_proves_less(folder):
    folder.history(time_a=[1] * 29 + [1.2], time_b=[1] * 29 + [2], time_once=[1] * 10 + [1.4] + [1] * 19)
    assert verdicts(folder, 28, 29) == {"time_a": "inconclusive", "time_b": "slower", "time_once": "inconclusive"}


def test_a_count_that_leaves_zero_has_changed(folder):
    folder.history(noise=0, track_misses=[0] * 9 + [3], track_none=[0] * 10)
    assert verdicts(folder, 8, 9) == {"track_misses": "changed", "track_none": "same"}


def test_failed_added_removed_skipped_and_muted(folder):
    folder.run(0, {"time_fails": 1, "time_gone": 1, "time_skip": math.nan, "time_muted": 1})
    folder.run(1, {"time_fails": None, "time_new": 1, "time_skip": math.nan, "time_muted": 9})
    folder.cli("triage", "mute", "muted")
    assert verdicts(folder, 0, 1) == {
        "time_fails": "failed",
        "time_gone": "removed",
        "time_new": "added",
        "time_skip": "skipped",
        "time_muted": "skipped",
    }


def test_no_verdict_is_given_across_a_break(folder):
    folder.history(time_a=[1] * 10)
    folder.run(10, {"suite.time_a": [[2], [], "v2"]})
    result = compare(folder, 9, 10)["time_a"]
    assert (result.verdict, result.reason) == ("inconclusive", "not comparable: benchmark changed")


def test_commits_of_two_machines_or_without_results_are_refused(folder):
    folder.run(0, {"time_a": 1})
    folder.run(1, {"time_a": 1}, machine="other", cpu="Other CPU")
    with pytest.raises(TrackError, match="same machine"):
        compare(folder, 0, 1)
    with pytest.raises(TrackError, match="not the hash of a stored commit"):
        compare(folder, 0, 2)


def test_two_files_are_inconclusive_until_there_is_history(folder):
    base, head = saved(folder, 20, {"a": 1.0}), saved(folder, 21, {"a": 2.0}, node="new host")
    result = compare(folder, base, head)["a"]
    assert (result.verdict, result.reason, result.speedup) == ("inconclusive", NO_HISTORY, pytest.approx(0.5))
    folder.cli("import", *(saved(folder, number, {"a": 1 + number % 3 / 500}) for number in range(10)))
    assert verdicts(folder, base, head) == verdicts(folder, 9, head) == {"a": "slower"}
    elsewhere = saved(folder, 22, {"a": 2.0}, cpu={"brand_raw": "Slow CPU"})
    assert compare(folder, base, elsewhere)["a"].reason == "not comparable: CPU Fast CPU → Slow CPU"


def test_an_asv_file_against_a_stored_commit(folder):
    folder.history(time_a=[1] * 10)
    path = folder.run(10, {"suite.time_a": 0.5}).rename(folder.path / "pull request.json")
    assert verdicts(folder, 9, path) == {"time_a": "faster"}
    report = json.loads(folder.cli("compare", "--stored", folder.hash(9), path, "--format", "json").stdout)
    assert (report["paired"], report["results"][0]["verdict"]) == (False, "faster")
