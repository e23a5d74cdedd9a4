import pytest

from mlperf_track.project import open_project
from tests import toy

SUITE = """
    import toy

    def setup(): toy.prepare()
    def time_work(): return toy.work()
    time_work.ops = 2
    def track_size(): return 7
"""


def library(slow, answer, prepare=0, padding=0):
    functions = toy.sleeping(steady=0.002, slow=slow, prepare=prepare)
    return "\n" * padding + f"{functions}\n\ndef work():\n    steady()\n    slow()\n    return [1, {answer!r}]\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    first, slower = library(0.002, "don't"), library(0.02, "don ' t", prepare=0.001, padding=9)
    return toy.project(tmp_path_factory.mktemp("explain"), [first, slower, slower, "1 / 0"], SUITE)


def test_a_walk_explains_a_confirmed_change_once(project):
    walk = "walk", "main~2^!", "-b", "time_work"
    assert "Why:" not in project.track(*walk, "--no-explain").stdout
    assert "Why: slow +" in project.track(*walk).stdout
    again = project.track(*walk, "--format", "markdown")
    assert "the output changed" in again.stdout
    assert "Explaining" not in again.stderr


def test_the_slowed_function_and_the_changed_output_are_named(project):
    (result,) = project.json("explain", "main~2")["results"]
    top = result["functions"][0]
    assert (result["benchmark"], top["name"], top["file"]) == ("suite.time_work", "slow", "toy/__init__.py")
    assert (top["touched"], top["native"], top["calls_after"]) == (True, "time.sleep", 0.5)
    assert "prepare" not in [function["name"] for function in result["functions"]]
    assert (result["dependencies"], result["output_changed"]) == ([], True)
    assert "don ' t" in result["output_example"]


def test_whole_stacks_are_stored_with_their_place_in_each_commit(project):
    project.track("explain", "main~2")
    stacks = open_project(project.config).store.explanations()[-1].stacks
    frames = {frame.name: frame for frame in stacks}
    assert [frames[name].depth for name in ("time_work", "work", "slow")] == [1, 2, 3]
    assert "prepare" not in frames
    assert frames["slow"].seconds[1] > 2 * frames["slow"].seconds[0]
    assert frames["slow"].paths == ("toy/__init__.py", "toy/__init__.py")
    assert frames["slow"].lines[1] == frames["slow"].lines[0] + 9
    assert frames["time_work"].paths == ("", "")


def test_a_selected_case_that_did_not_change_has_no_functions(project):
    results = {each["benchmark"]: each for each in project.json("explain", "main~1", "-b", ".")["results"]}
    assert (results["suite.time_work"]["functions"], results["suite.time_work"]["output_changed"]) == ([], False)
    assert results["suite.track_size"]["notes"] == ["Not profiled: the benchmark is no timing."]


def test_a_failure_is_a_note(project):
    (result,) = project.json("explain", "main", "-b", "time_work")["results"]
    assert (result["verdict"], result["functions"], result["output_changed"]) == ("failed", [], None)
    assert "ZeroDivisionError" in result["notes"][0]


def test_a_pull_request_report_folds_its_explanations(project):
    report = project.track("compare", "main~3", "main~2", "-b", "time_work", "--format", "markdown").stdout
    assert "<details><summary>Why <code>suite.time_work</code> changed (the output changed)" in report
    assert "| slow<br>" in report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["main~3"], "nothing before it"),
        (["main", "--source-repo", "nowhere"], "--source-repo 'nowhere' is neither"),
    ],
)
def test_bad_input_is_one_line(project, arguments, message):
    assert message in project.track("explain", *arguments, code=2).stderr
