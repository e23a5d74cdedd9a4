from tests.stored import Folder, entry


def test_a_step_counts_only_if_one_of_its_levels_is_long_enough_to_judge(tmp_path):
    folder = Folder(tmp_path)
    folder.listing(*(entry(f"suite.{name}", shortest=1e-3) for name in ("time_short", "time_grown")))
    folder.history(time_short=[1e-5] * 15 + [3e-5] * 15, time_grown=[1e-5] * 15 + [1e-2] * 15)
    assert [change["benchmark"] for change in folder.changes()] == ["suite.time_grown"]
