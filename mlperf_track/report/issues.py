"""An issue's text for each commit with a confirmed regression."""

import re
from collections import defaultdict

from mlperf_track.model.changes import Change, Status
from mlperf_track.model.series import Analysis
from mlperf_track.model.units import Kind
from mlperf_track.report.changes_digest import group_by_commit
from mlperf_track.report.changes_markdown import commit_section
from mlperf_track.report.explanations import folded_markdown
from mlperf_track.report.text import GITHUB_LIMIT, fit_to_limit, one_line, shorten

TITLE_WIDTH = 120
BODY_LIMIT = GITHUB_LIMIT - 1000  # the workflow adds its marks, and why it closed the issue
MOST_ROWS = 20


def issues_json(analysis: Analysis, commit_url: str) -> dict[str, list[dict[str, str]]]:
    by_commit: dict[str, list[Change]] = defaultdict(list)
    for change in analysis.changes:
        if change.kind is Kind.REGRESSION and change.status is not Status.CANDIDATE:
            by_commit[change.commit.hash].append(change)
    return {"issues": [_issue(changes, analysis, commit_url) for changes in by_commit.values()]}


def _issue(changes: list[Change], analysis: Analysis, commit_url: str) -> dict[str, str]:
    commit = changes[0].commit
    confirmed = [change for change in changes if change.status is Status.CONFIRMED]
    # A word joiner keeps a subject from mentioning people and issues.
    subject = re.sub(r"[@#](?=\w)", "\\g<0>\u2060", one_line(commit.subject))
    return {
        "commit": commit.hash,
        "state": _state(confirmed),
        "title": shorten(f"Regression at {commit.hash[:8]}: {subject}", TITLE_WIDTH),
        "body": _body(confirmed or changes, analysis, commit_url),
    }


def _state(confirmed: list[Change]) -> str:
    if not confirmed:
        return "refuted"
    if any(change.is_open_regression for change in confirmed):
        return "open"
    return "undone" if all(change.undone for change in confirmed) else "accepted"


def _body(changes: list[Change], analysis: Analysis, commit_url: str) -> str:
    (group,) = group_by_commit(changes)
    table = "\n".join(commit_section(group, analysis, MOST_ROWS, commit_url))
    explanations = [change.explanation for change in changes[:MOST_ROWS] if change.explanation]
    reasons = [folded_markdown(explanation, explanations) for explanation in explanations]
    ending = (
        "This issue closes by itself when the change is undone or accepted. To accept it, run "
        f"`mlperf-track triage accept {group.commit.hash[:12]}` and commit the triage file."
    )
    return fit_to_limit(lambda count: "\n\n".join([table, *reasons[:count], ending]), len(reasons), BODY_LIMIT)
