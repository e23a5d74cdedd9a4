import pytest

from tests import toy

SUITE = """
    import toy

    def time_slower(): toy.slower()
    def time_hangs(): toy.hangs()
    time_hangs.timeout = 1.5

    def track_rate(): return toy.RATE
    track_rate.unit = "items/s"
    def track_score(): return toy.RATE
    def track_steady(): return 0
    def track_breaks(): return 1 / (toy.RATE - 200)

    class Api:
        params = ["old", "new", "never"]
        def setup(self, name):
            if name != toy.API: raise NotImplementedError(f"no {name} API")
        def track_call(self, name): return 1
"""
BASE = toy.sleeping(slower=0.005, hangs=0.001) + "RATE, API = 100, 'old'\n"
HEAD = toy.sleeping(slower=0.015, hangs=600) + "RATE, API = 200, 'new'\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return toy.project(tmp_path_factory.mktemp("compare"), [BASE, HEAD, {"pyproject.toml": "[broken"}], SUITE)


def verdicts(report):
    return {result["benchmark"].removeprefix("suite."): result["verdict"] for result in report["results"]}


def test_every_verdict(project):
    report = project.json("compare", "--no-explain", *project.hashes[:2], "--fail-on-regression", code=1)
    assert verdicts(report) == {
        "time_slower": "slower",
        "time_hangs": "slower",
        "track_rate": "faster",
        "track_score": "changed",
        "track_steady": "same",
        "track_breaks": "failed",
        "Api.track_call('old')": "removed",
        "Api.track_call('new')": "added",
    }
    assert [skip["reason"] for skip in report["skipped"]] == ["no never API"]
    slower = next(result for result in report["results"] if result["benchmark"] == "suite.time_slower")
    assert slower["interval"][0] <= slower["speedup"] <= slower["interval"][1] < 1


def test_a_head_that_doesnt_build_is_a_failure_with_its_cause(project):
    (result,) = project.json("compare", "--no-explain", "main~1", "main", "-b", "rate")["results"]
    assert result["verdict"] == "failed"
    assert result["reason"].startswith("head: build failed")


def test_a_muted_benchmark_fails_no_build(tmp_path):
    suite = "import toy\ndef track_rate(): return toy.RATE\ntrack_rate.unit = 'ops/s'\n"
    project = toy.project(tmp_path, ["RATE = 100", "RATE = 50"], suite)
    project.track("run")
    project.track("triage", "mute", "track_rate")
    report = project.json("compare", "--no-explain", *project.hashes, "--fail-on-regression")
    assert (report["results"], report["skipped"]) == ([], [{"benchmark": "suite.track_rate", "reason": "muted"}])


def test_a_spent_budget_gives_no_verdict(project):
    (result,) = project.json("compare", "--no-explain", *project.hashes[:2], "-b", "rate", "--budget", "0s")["results"]
    assert (result["verdict"], result["reason"]) == ("inconclusive", "the budget ran out")


def test_every_push_of_a_pull_request_is_compared_with_the_merge_base(tmp_path):
    suite = "import toy\ndef track_rate(): return toy.RATE\ntrack_rate.unit = 'ops/s'\n"
    project = toy.project(tmp_path, ["RATE = 100", "RATE = 70"], suite)
    source = project.repo / "toy" / "__init__.py"
    toy.git(project.repo, "switch", "-c", "request", "main~1")
    for push in range(2):
        source.write_text(f"RATE = 70  # push {push}")
        toy.git(project.repo, "commit", "-am", "Push")
        (result,) = project.json("compare", "--no-explain", "main...request")["results"]
        assert (result["verdict"], result["speedup"]) == ("slower", pytest.approx(0.7))

    source.write_text("RATE = 140")
    refs = toy.git(project.repo, "show-ref")
    assert verdicts(project.json("compare", "--no-explain", "HEAD")) == {"track_rate": "faster"}
    assert (toy.git(project.repo, "status", "--short"), toy.git(project.repo, "show-ref")) == (
        "M toy/__init__.py",
        refs,
    )


def test_a_timeout_is_shared_among_the_calls_of_a_sample(tmp_path):
    suite = toy.SUITE + "time_work.number, time_work.timeout = 20, 2\n"
    project = toy.project(tmp_path, [toy.sleeping(work=0.001), toy.sleeping(work=0.2)], suite)
    (result,) = project.json("compare", "--no-explain", *project.hashes)["results"]
    assert (result["verdict"], result["after"]) == ("slower", pytest.approx(0.1))
