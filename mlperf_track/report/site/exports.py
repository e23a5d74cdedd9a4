"""What other programs read: the Atom feed, the badge and the changes as JSON."""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from urllib.parse import urlencode

from mlperf_track.analysis.failures import Failure, failures_of
from mlperf_track.model.benchmarks import Commit, State
from mlperf_track.model.changes import Change
from mlperf_track.model.series import Analysis
from mlperf_track.report.changes_digest import count_failing, headline, place_of, several, size_of, start_of
from mlperf_track.report.changes_json import changes_json
from mlperf_track.report.site.folder import SIGNATURE
from mlperf_track.report.site.records import Record, to_json
from mlperf_track.report.site.rendering import render
from mlperf_track.report.text import TEXT_WIDTH, counted, format_levels, shorten

FEED_ENTRIES = 100
LINES_PER_ENTRY = 20
_BADGE_CHARACTER_WIDTH = 6.5


def feed(project_name: str, analysis: Analysis) -> bytes:
    """An entry for each commit with open regressions, and one for each where present failures began.

    Its id holds while the commit does, so readers show it once.
    """
    entries = [*_failure_entries(project_name, analysis), *_regression_entries(project_name, analysis)]
    entries.sort(key=lambda entry: entry["updated"], reverse=True)
    newest = max((commit.date for lane in analysis.timeline.lanes for commit in lane.commits), default=0)
    return render(
        "feed.xml",
        project=project_name,
        id=_urn(project_name),
        headline=headline(analysis),
        updated=_timestamp(newest),
        entries=entries[:FEED_ENTRIES],
    )


def _regression_entries(project_name: str, analysis: Analysis) -> Iterator[Record]:
    by_commit: dict[Commit, list[Change]] = defaultdict(list)
    for change in analysis.changes:
        if change.is_open_regression:
            by_commit[change.commit].append(change)
    for commit, changes in by_commit.items():
        what, place = counted(len(changes), "regression"), place_of(changes[0])
        entry = _entry(commit, what, place, map(describe, changes[:LINES_PER_ENTRY]), len(changes))
        yield entry | {"id": _urn(project_name, commit.hash)}


def _failure_entries(project_name: str, analysis: Analysis) -> Iterator[Record]:
    by_commit: dict[Commit, list[Failure]] = defaultdict(list)
    for failure in failures_of(analysis.timeline):
        if not failure.old:
            by_commit[failure.since].append(failure)
    for commit, failures in by_commit.items():
        what = f"{counted(count_failing(failures), 'case')} began to fail"
        place = place_of(failures[0]) if failures[0].previous_commit else f"at or before {commit.name}"
        entry = _entry(commit, what, place, map(_describe_failure, failures[:LINES_PER_ENTRY]), len(failures))
        yield entry | {"id": _urn(project_name, commit.hash, "failures")}


def _entry(commit: Commit, what: str, place: str, lines: Iterable[str], length: int) -> Record:
    """With a `place`, the commit is only the end of a range, and neither it nor its author is named as the cause."""
    return {
        "title": f"{what} {place or f'at {commit.name} {commit.subject}'}".strip(),
        "link": "index.html#/commit?" + urlencode({"hash": commit.hash}),
        "updated": _timestamp(commit.date),
        "author": "" if place else commit.author,
        "lines": list(lines),
        "omitted": max(length - LINES_PER_ENTRY, 0),
    }


def describe(change: Change) -> str:
    levels = format_levels(change.before, change.after, change.unit, change.ops)
    facts = filter(None, (levels, size_of(change)[0], change.status, place_of(change)))
    return f"{shorten(change.case.label, TEXT_WIDTH)}: {', '.join(facts)}"


def _describe_failure(failure: Failure) -> str:
    reason = shorten(failure.summary, TEXT_WIDTH) or "no reason recorded"
    return f"{several([case.label for case in failure.cases])}, {start_of(failure)}: {reason}"


def badge(analysis: Analysis) -> bytes:
    failing = count_failing(failures_of(analysis.timeline))
    regressions = sum(change.is_open_regression for change in analysis.changes)
    if faults := [f"{failing:,} failing"] * bool(failing) + [counted(regressions, "regression")] * bool(regressions):
        text, colour = ", ".join(faults), "#b42318"
    elif any((lane.states == State.MEASURED.value).any() for lane in analysis.timeline.lanes):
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
