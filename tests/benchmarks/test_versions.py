import shutil
from pathlib import Path

import pytest

SUITE = Path(__file__).parents[2] / "benchmarks"
DECODE = "decoding.Decode.time_decode"
LOAD = "decoding.Load.time_draw_batch"
LOSSES = {"torchrl_losses.Loss.time_loss", "torchrl_losses.Compile.track_compile_time"}


@pytest.fixture
def changed_by(tmp_path, listing, discover):
    def changed_by(*edits):
        copy = shutil.copytree(SUITE, tmp_path / "renamed_suite")
        for file, old, new in edits:
            source = (copy / file).read_text()
            assert old in source
            (copy / file).write_text(source.replace(old, new))
        return {name for name, after in discover(copy).items() if after["version"] != listing[name]["version"]}

    return changed_by


def test_comments_types_scheduling_and_new_cases_keep_every_version(changed_by):
    assert not changed_by(
        ("decoding.py", "BATCH_SIZE = 40", "BATCH_SIZE = (\n    40  # rows\n)"),
        ("decoding.py", "An operation is one batch.", "Reworded."),
        ("decoding.py", "batch: Any", "batch: object"),
        ("decoding.py", "class Load(", "def unused(): ...\nclass Load("),
        ("pipeline.py", "[8, 128, 1000]", "[8, 16, 128, 1000]"),
        ("pipeline.py", "rounds = 1", "rounds = 3"),
        ("repeat_elements.py", '"quick" if mode == "function"', '"quick" if mode == "eager"'),
        ("harness/sizes.py", "runs with", "needs"),
    )


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("decoding.py", "DECODES_PER_ROW = 2", "DECODES_PER_ROW = 3"), {DECODE}),
        (("decoding.py", "np.append(texts,", "np.hstack(texts,"), {DECODE}),
        (("decoding.py", "shuffle=True", "shuffle=False"), {DECODE, LOAD}),
        (("fixtures/subtitles.py", "Albuquerque", "Ouagadougou"), {DECODE, LOAD}),
        (("fixtures/rl_networks.py", "WIDTH = 128", "WIDTH = 256"), LOSSES),
    ],
    ids=["constant", "helper method", "base class", "imported data", "two imports away"],
)
def test_a_changed_workload_gets_a_new_version_and_no_other_does(changed_by, edit, expected):
    assert changed_by(edit) == expected


def test_the_harness_revision_changes_them_all(changed_by, listing):
    assert changed_by(("harness/versions.py", "HARNESS_REVISION = ", "HARNESS_REVISION = 1 + ")) == set(listing)
