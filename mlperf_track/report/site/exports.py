"""What other programs read: the Atom feed, the badge and the changes as JSON."""

import json
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from urllib.parse import urlencode

from mlperf_track.model.findings import Change
from mlperf_track.model.series import Analysis
from mlperf_track.report.changes_json import changes_json
from mlperf_track.report.site.folder import SIGNATURE
from mlperf_track.report.site.records import to_json
from mlperf_track.report.site.rendering import render
from mlperf_track.report.text import counted, format_levels

FEED_ENTRIES = 100
CHANGES_PER_ENTRY = 20
_BADGE_CHARACTER_WIDTH = 6.5


def feed(project_name: str, analysis: Analysis) -> bytes:
    """One entry for each commit with open regressions. Its id holds while the commit does, so readers show it once."""
    by_commit = defaultdict(list)
    for change in analysis.changes:
        if change.is_open_regression:
            by_commit[change.commit].append(change)
    entries = [
        {
            "id": _urn(project_name, commit.hash),
            "title": f"{counted(len(by_commit[commit]), 'regression')} at {commit.name} {commit.subject}".strip(),
            "link": "index.html#/commit?" + urlencode({"hash": commit.hash}),
            "updated": _timestamp(commit.date),
            "author": commit.author,
            "lines": [describe(change) for change in by_commit[commit][:CHANGES_PER_ENTRY]],
            "omitted": max(len(by_commit[commit]) - CHANGES_PER_ENTRY, 0),
        }
        for commit in sorted(by_commit, key=lambda commit: -commit.date)[:FEED_ENTRIES]
    ]
    newest = max((commit.date for lane in analysis.timeline.lanes for commit in lane.commits), default=0)
    return render("feed.xml", project=project_name, id=_urn(project_name), updated=_timestamp(newest), entries=entries)


def describe(change: Change) -> str:
    levels = format_levels(change.before, change.after, change.unit, change.ops)
    return f"{change.case.label}: {levels} ({change.status})"


def badge(analysis: Analysis) -> bytes:
    if count := sum(change.is_open_regression for change in analysis.changes):
        text, colour = counted(count, "regression"), "#b42318"
    elif analysis.timeline.lanes:
        text, colour = "no regressions", "#067647"
    else:
        text, colour = "no results", "#667085"
    return render("badge.svg", text=text, colour=colour, width=round(len(text) * _BADGE_CHARACTER_WIDTH) + 12)


def changes_file(analysis: Analysis) -> bytes:
    return to_json({"generator": SIGNATURE} | changes_json(analysis)) + b"\n"


def _urn(*names: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(["mlperf-track", *names])).urn


def _timestamp(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
