import json
import os
import re
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from mlperf_track.cli.group import main
from tests import toy
from tests.adopt.github import BOT, REPOSITORY, TOKEN, Comments, Runner, serving, workflow
from tests.adopt.issues_api import Issues
from tests.package_index import wheel_bytes

SUITE = "import toy\n\ndef track_cost():\n    return toy.VALUE\n\ntrack_cost.unit = 'seconds'\n"
WHEEL = "probe-1.0-py3-none-any.whl"


def commit(checkout, value, subject="Set the cost"):
    (checkout / "toy/__init__.py").write_text(f"VALUE = {value}\n")
    toy.git(checkout, "add", "--all")
    toy.git(checkout, "commit", "--quiet", "-m", subject)
    return toy.git(checkout, "rev-parse", "HEAD")


def init(folder, *options):
    return CliRunner().invoke(main, ["init", str(folder), "--github", *options], catch_exceptions=False)


@pytest.fixture
def checkout(tmp_path):
    """A library with its asv project in a folder whose name needs quoting."""
    folder = tmp_path / "checkout"
    suite = {"benchmarks/it's fast/benchmarks/__init__.py": "", "benchmarks/it's fast/benchmarks/suite.py": SUITE}
    toy.library(folder, [{"toy/__init__.py": "VALUE = 1", **suite}])
    (folder / WHEEL).write_bytes(wheel_bytes("probe", "1.0", {"probe.py": ""}))
    assert init(folder / "benchmarks/it's fast", "--issues", "--install-from", f"./{WHEEL}").exit_code == 0
    commit(folder, 1)
    return folder


@pytest.fixture
def server(checkout, tmp_path):
    toy.git(tmp_path, "clone", "--quiet", "--bare", checkout, f"server/{REPOSITORY}")
    toy.git(checkout, "remote", "add", "origin", tmp_path / "server" / REPOSITORY)
    return tmp_path / "server"


def test_actionlint_finds_nothing(checkout):
    if missing := [name for name in ("actionlint", "shellcheck") if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {' and '.join(missing)} on PATH")
    done = subprocess.run(["actionlint", "-verbose"], cwd=checkout, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "0 errors in 2 files" in done.stderr


def test_a_pull_requests_code_never_runs_with_write_rights(checkout):
    compare, walk = workflow(checkout, "compare"), workflow(checkout, "walk")
    assert compare[True] == "pull_request"  # YAML reads `on` as a boolean
    assert set(walk[True]) == {"schedule", "workflow_dispatch"}
    assert compare["permissions"] == walk["permissions"] == {}
    for job in compare["jobs"].values():
        checks_out = any(step.get("uses", "").startswith("actions/checkout") for step in job["steps"])
        assert checks_out != ("write" in job["permissions"].values())
    for step in (step for flow in (compare, walk) for job in flow["jobs"].values() for step in job["steps"]):
        assert "${{" not in step.get("run", "")
        assert "checkout" not in step.get("uses", "") or step["with"]["persist-credentials"] is False


def test_the_install_step_takes_its_source_or_says_what_to_set(checkout, server):
    runner = Runner(server, workflow(checkout, "walk"), "walk")
    runner.run("Install mlperf-track")
    subprocess.run([f"{(runner.root / 'path').read_text().strip()}/python", "-c", "import probe"], check=True)
    runner.env["TRACKER"] = ""
    assert "Set TRACKER" in runner.run("Install mlperf-track", succeeds=False).stderr


def test_a_pull_request_gets_one_comment_that_updates_itself(checkout, server):
    toy.git(checkout, "switch", "--quiet", "--create", "slower")
    head = commit(checkout, 2)
    toy.git(checkout, "switch", "--quiet", "main")
    (checkout / "benchmarks/it's fast/benchmarks/newer.py").write_text("from toy import only_on_main")
    base = commit(checkout, 4)  # main has moved on, which is not the pull request's doing
    toy.git(checkout, "push", "--quiet", "--all", "origin")
    flow = workflow(checkout, "compare")
    measuring = Runner(server, flow, "compare", base_sha=base, head_sha=head)
    measuring.run("Compare with the merge base")
    report = (measuring.temp / "report.md").read_text()
    assert "slower" in report
    assert measuring.summary.read_text() == report
    older = Runner(server, flow, "compare", base_sha=base, head_sha=f"{head}~2")
    older.run("Compare with the merge base")
    measuring.env["FAIL_ON"] = "slower,failed"
    assert measuring.run("Compare with the merge base", succeeds=False).returncode == 1
    assert "Merge its base" in older.summary.read_text()

    others = [{"id": n, "user": {"login": "someone"}, "body": "<!-- mlperf-track --> quoted"} for n in range(100)]
    others[0] |= {"user": {"login": BOT}, "body": "Another workflow's"}
    comments = [dict(comment) for comment in others]
    with serving(Comments, comments=comments) as api:
        for text, expected in ((report, report), ('$(touch x) `é` "\\\n',) * 2, (None, "The comparison failed")):
            commenting = Runner(server, flow, "comment", api.url, number="5")
            if text:
                (commenting.workspace / "report.md").write_text(text)
            commenting.run("Post or update the comment")
            assert comments[:-1] == others
            assert expected in comments[-1]["body"]


def test_a_scheduled_walk_goes_on_from_the_results_branch(checkout, server):
    flow, bare = workflow(checkout, "walk"), server / REPOSITORY
    branch = flow["env"]["RESULTS_BRANCH"]
    first = Runner(server, flow, "walk")
    first.run("Name the machine", "Fetch the results", "Walk", "Keep the results")
    kept = toy.git(bare, "ls-tree", "-r", "--name-only", branch).split()
    assert {name.partition("/")[0] for name in kept if "/" in name} == {"github-actions", "resolutions"}
    assert not any(TOKEN.encode() in path.read_bytes() for path in first.temp.rglob("config"))
    assert (first.workspace / first.steps[-1]["with"]["path"] / "index.html").is_file()

    slow = commit(checkout, 2, "Ask @someone about #1 <img src=x> $(touch x)")
    toy.git(checkout, "push", "--quiet", "origin", "main")
    second = Runner(server, flow, "walk")
    second.run("Name the machine", "Fetch the results", "Walk")
    toy.git(checkout, "fetch", "--quiet", "origin")
    toy.git(checkout, "switch", "--quiet", branch)
    toy.git(checkout, "commit", "--quiet", "--allow-empty", "-m", "Meanwhile")
    toy.git(checkout, "push", "--quiet", "origin", branch)
    second.run("Keep the results", "Keep the results")

    assert slow[:8] in second.summary.read_text()
    assert toy.git(bare, "rev-list", "--count", branch) == "3"
    changed = toy.git(bare, "diff", "--name-only", f"{branch}~", branch).split()
    assert {name.split("/")[1][:8] for name in changed if "/" in name} == {slow[:8]}, "nothing is measured twice"
    assert toy.git(bare, "rev-parse", "main") == slow

    with serving(Issues, issues=[], faults=[], requests=[]) as api:
        sync_issues(second, Runner(server, flow, "issues", api.url))
        (issue,) = api.issues
        assert slow[:8] in issue["title"]
        assert "Why <code>suite.track_cost</code> changed" in issue["body"]
        assert not re.search("@someone|#1", issue["title"] + issue["body"])
        assert "<img" not in issue["body"]
        accept = [toy.BIN / "mlperf-track", "triage", "accept", slow, "--config", flow["env"]["CONFIG"]]
        subprocess.run(accept, cwd=second.workspace, check=True)
        sync_issues(second, Runner(server, flow, "issues", api.url))
        assert [(each["state"], each["state_reason"]) for each in api.issues] == [("closed", "not_planned")]


def sync_issues(walking, posting):
    walking.run("List the issues")
    (posting.temp / "issues").mkdir()
    shutil.copy(walking.temp / "issues.json", posting.temp / "issues")
    posting.run("Open and close issues")


def test_issues_are_opt_in_and_their_job_has_no_code(checkout, tmp_path):
    job = workflow(checkout, "walk")["jobs"]["issues"]
    assert job["permissions"] == {"issues": "write"}
    assert [step.get("uses") for step in job["steps"]] == ["actions/download-artifact@v7", None]
    init(tmp_path / "plain")
    assert "issues" not in json.dumps(workflow(tmp_path / "plain", "walk"))
    assert "opens no issues" in init(tmp_path / "plain", "--issues").stderr


@pytest.mark.parametrize("runner", [{"pytest": ["perf"]}, {"script": "perf/test_a.py"}, {"command": "true"}])
def test_the_workflows_leave_the_runner_to_the_config(tmp_path, runner):
    (tmp_path / "asv.conf.json").write_text(json.dumps({"version": 1, "mlperf_track": runner}))
    assert init(tmp_path).exit_code == 0
    assert workflow(tmp_path, "compare")["env"]["CONFIG"] == "asv.conf.json"
    assert sorted(path.name for path in tmp_path.iterdir()) == [".github", "asv.conf.json"]


def test_an_unreachable_remote_is_not_taken_for_a_first_walk(checkout, server):
    runner = Runner(server, workflow(checkout, "walk"), "walk")
    shutil.rmtree(server)
    runner.run("Fetch the results", succeeds=False)


def test_a_config_that_names_its_own_repository_by_url_compares_the_checkout(tmp_path):
    folder = tmp_path / "checkout"
    config = json.dumps({"version": 1, "repo": "https://example.org/toy.git"})
    toy.library(folder, [{"asv.conf.json": config, "benchmarks/__init__.py": ""}])
    toy.git(folder, "remote", "add", "origin", "git@example.org:toy")
    init(folder)
    assert '"$CONFIG" --repo . ' in (folder / ".github/workflows/mlperf-track-compare.yml").read_text()


def test_results_outside_the_repository_are_refused(tmp_path):
    (tmp_path / "asv.conf.json").write_text('{"results_dir": "../elsewhere"}')
    assert "to lie inside the repository" in init(tmp_path).stderr
    assert not (tmp_path / ".github").exists()
