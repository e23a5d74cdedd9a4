import random

from tests.store.fuzzing import sample_project, try_variant


def test_damaged_files_are_used_or_refused_without_a_traceback(tmp_path):
    sample, rng = tmp_path / "sample", random.Random(0)
    refused = [try_variant(sample, name, tmp_path / "scratch", rng) for name in sample_project(sample) * 8]
    assert set(refused) == {True, False}
