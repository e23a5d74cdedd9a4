import pytest

import mlperf_track
from tests import toy

SUITE = "import toy\ndef track_rate(): return toy.RATE\ntrack_rate.unit = 'items/s'\n"


def test_the_documented_functions_and_fields(tmp_path):
    project = toy.project(tmp_path, ["RATE = 100", "RATE = 50"], SUITE)
    first, second = project.hashes

    (result,) = mlperf_track.compare(first, second, config=project.config, bench="rate", threshold="10%")
    assert (result.case.label, result.verdict, result.speedup) == ("suite.track_rate", "slower", pytest.approx(0.5))

    found = mlperf_track.bisect(f"{first}..main", config=str(project.config))
    assert (found.verdict, [culprit.commit.hash for culprit in found.culprits]) == ("found", [second])

    (change,) = mlperf_track.detect(config=project.config)
    assert (change.kind, change.status, change.previous_commit.hash) == ("regression", "confirmed", first)

    with pytest.raises(mlperf_track.TrackError, match="huge"):
        mlperf_track.compare(first, second, config=project.config, size="huge")
