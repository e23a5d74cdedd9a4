"""The step that opens and closes issues, against a stand-in for GitHub's API."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from mlperf_track.adopt.workflows import sync_issues
from tests.adopt.github import REPOSITORY, TOKEN, serving
from tests.adopt.issues_api import Fault, Issues, add_issue

NOW = 1_700_000_000
SECONDARY = "You have exceeded a secondary rate limit."


@pytest.fixture
def api(tmp_path, monkeypatch):
    with serving(Issues, issues=[], faults=[], requests=[], waits=[]) as server:
        monkeypatch.chdir(tmp_path)
        variables = {"GITHUB_API_URL": server.url, "GITHUB_REPOSITORY": REPOSITORY, "TOKEN": TOKEN, "no_proxy": "*"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(sync_issues, "time", SimpleNamespace(sleep=server.waits.append, time=lambda: NOW))
        yield server


def night(**states):
    """Each keyword is a letter, which stands for a commit."""
    issues = [
        {"commit": letter * 40, "state": state, "title": f"Regression at {letter * 8}: x", "body": "Why"}
        for letter, state in states.items()
    ]
    Path("issues.json").write_text(json.dumps({"issues": issues}))
    sync_issues.main()


def test_an_issue_is_opened_once_and_closed_once(api):
    night(a="open", b="open", c="open", d="undone")
    night(a="open", b="open", c="open", d="undone")
    assert api.requests.count("POST") == 3
    night(a="undone", b="accepted")
    assert [(each["state"], each.get("state_reason")) for each in api.issues] == [
        ("closed", "completed"),
        ("closed", "not_planned"),
        ("open", None),
    ]
    assert "Why\n\n**Closed: the change was accepted" in api.issues[1]["body"]
    assert api.waits == [1] * 5

    api.issues[0]["state"], api.issues[2]["state"] = "open", "closed"  # what maintainers decide stands
    api.requests.clear()
    night(a="undone", b="open", c="open")
    assert api.requests == ["GET"]


def test_ours_is_found_on_any_page_after_an_edit_and_nobody_elses_counts(api):
    for letter, fields in {"c": {"login": "someone"}, "d": {"pull_request": {}}}.items():
        add_issue(api, f"Regression at {letter * 8}: x", f"<!-- mlperf-track {letter * 40} -->", **fields)
    for _ in range(200):
        add_issue(api, "Another workflow's", None)
    night(a="open", b="open")
    api.issues[-2] |= {"title": "Renamed", "body": f"A remark\r\n{api.issues[-2]['body']}"}
    api.issues[-1]["body"] = None
    api.requests.clear()
    night(a="open", b="open", c="open", d="open")
    assert api.requests == ["GET"] * 3 + ["POST"] * 2
    assert [each["title"][14] for each in api.issues[-2:]] == ["c", "d"]


@pytest.mark.parametrize(
    ("faults", "waits"),
    [
        ([Fault("POST", 403, SECONDARY, (("Retry-After", "30"),))], [1, 30]),
        ([Fault("GET", 429, "", (("X-RateLimit-Remaining", "0"), ("X-RateLimit-Reset", NOW + 99)))], [100, 1]),
        ([Fault("POST", 403, SECONDARY, (("X-RateLimit-Remaining", "7"),))] * 2, [1, 60, 120]),
        ([Fault("GET", 502), Fault("GET", 0)], [2, 4, 1]),
    ],
)
def test_it_waits_as_github_asks(api, faults, waits):
    api.faults += faults
    night(a="open")
    assert (len(api.issues), api.waits) == (1, waits)


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([Fault("GET", 500)] * 4, "answered 500"),
        ([Fault("GET", 401, "Bad credentials")], "Bad credentials"),
        ([Fault("POST", 403, "Resource not accessible by integration")], "issues: write"),
        ([Fault("POST", 410, "Issues are disabled for this repo")], "Turn on Issues"),
        ([Fault("POST", 429, SECONDARY)] * 4, "rate limit is used up"),
        ([Fault("POST", 403, "", (("Retry-After", "3000"),))], "rate limit is used up"),
    ],
)
def test_a_lasting_error_stops_all_requests(api, faults, cause):
    api.faults += faults
    with pytest.raises(SystemExit, match=cause):
        night(a="open", b="open")
    assert api.issues == api.faults == []


@pytest.mark.parametrize(
    "fault", [Fault("POST", 502, takes_effect=True), Fault("POST", 0, takes_effect=True), Fault("POST", 422)]
)
def test_a_failed_post_costs_no_other_issue_and_makes_no_duplicate(api, fault):
    api.faults.append(fault)
    with pytest.raises(SystemExit, match="POST"):
        night(a="open", b="open")
    assert api.requests == ["GET", "POST", "POST"]
    night(a="open", b="open")
    assert sorted(each["title"][14] for each in api.issues) == ["a", "b"]
