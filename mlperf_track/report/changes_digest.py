"""What a report of changes says, whatever its format. All text here is plain and unescaped."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from mlperf_track.analysis.failures import Failure, failures_of
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.changes import Change, Status
from mlperf_track.model.series import Analysis, Timeline, Unfinished
from mlperf_track.model.units import SECONDS, Kind
from mlperf_track.report.explanations_digest import summary
from mlperf_track.report.text import (
    TEXT_WIDTH,
    counted,
    format_factor,
    format_interval,
    format_ratio,
    shorten,
)

_SECTION_NOUNS = {
    "regressions": "open regression",
    "improvements": "improvement",
    "changed": "other change",
    "settled": "settled change",
}


@dataclass(frozen=True)
class CommitGroup:
    commit: Commit
    changes: list[Change]
    span: str  # the range of its first change
    is_exact: bool  # that change is this commit's doing, and no other's
    remarks: list[str]  # those that all of them share


def shown_changes(analysis: Analysis, include_refuted: bool) -> list[Change]:
    return [change for change in analysis.changes if include_refuted or change.status is not Status.REFUTED]


def group_by_commit(changes: list[Change]) -> list[CommitGroup]:
    groups = []
    for _, members in groupby(changes, key=lambda change: change.commit.hash):
        own = list(members)
        shared = [text for text in own[0].details.values() if all(text in each.details.values() for each in own)]
        groups.append(CommitGroup(own[0].commit, own, _span(own[0]), not place_of(own[0]), shared))
    return groups


def headline(analysis: Analysis) -> str:
    if analysis.unfinished is None:
        return _findings(analysis)
    cause = "Interrupted" if analysis.unfinished is Unfinished.INTERRUPTED else "The budget ran out"
    opening = f"{cause}, so the walk is unfinished."
    if any(change.status is not Status.REFUTED for change in analysis.changes) or failures_of(analysis.timeline):
        return f"{opening} So far: {_findings(analysis)}"
    return f"{opening} Nothing found so far."


def _findings(analysis: Analysis) -> str:
    lanes = analysis.timeline.lanes
    if not any(lane.series for lane in lanes):
        return "No results to analyse. Measure some with `mlperf-track walk` or `run`, or `import` them."
    commits = len({commit.hash for lane in lanes for commit in lane.commits})
    scope = f"{counted(sum(len(lane.series) for lane in lanes), 'series', 'series')} over {counted(commits, 'commit')}"
    counts = Counter(map(section_of, analysis.changes))
    parts = [counted(counts[section], noun) for section, noun in _SECTION_NOUNS.items() if counts[section]]
    if failing := count_failing(failures_of(analysis.timeline)):
        parts.insert(0, counted(failing, "failing case"))
    if parts:
        return f"{', '.join(parts)} in {scope}."
    if commits == 1:
        return f"Nothing to compare yet: {scope}."
    return f"No change beyond {analysis.threshold * 100:g}% found in {scope}."


def section_of(change: Change) -> str:
    """Every report counts a change under this name."""
    if change.status is Status.REFUTED:
        return "refuted"
    if change.is_open_regression:
        return "regressions"
    if change.undone or change.removed or change.kind is Kind.REGRESSION:
        return "settled"
    return "improvements" if change.kind is Kind.IMPROVEMENT else "changed"


def count_failing(failures: Iterable[Failure]) -> int:
    return sum(len(failure.cases) for failure in failures if not failure.old)


def size_of(change: Change) -> tuple[str, str]:
    """Such as `1.50× slower`, and the interval of the shown value's change, which is of ops/s for a timing."""
    if not change.speedup:
        return "", ""
    rises = (change.after > change.before) != (change.unit == SECONDS)
    power = 1 if rises == (change.speedup > 1) else -1
    low, high = change.interval or (0, 0)
    interval = format_interval((low**power, high**power)) if 0 < low < high else ""
    if change.kind is Kind.CHANGED:
        return format_ratio(change.speedup**power), interval
    worse, better = ("slower", "faster") if change.unit == SECONDS else ("worse", "better")
    return f"{format_factor(change.speedup)}× {worse if change.kind is Kind.REGRESSION else better}", interval


def place_of(finding: Change | Failure) -> str:
    """Where it began, if that is not one known commit. `placeText` in places.js agrees."""
    drift = isinstance(finding, Change) and finding.drift
    commit = finding.commit if isinstance(finding, Change) else finding.since
    if finding.previous_commit is None or (finding.unmeasured == 0 and not drift):
        return ""
    commits = "" if finding.unmeasured is None else f"these {finding.unmeasured + 1:,} commits, "
    return f"{'gradually over' if drift else 'somewhere in'} {commits}{finding.previous_commit.name}..{commit.name}"


def start_of(failure: Failure) -> str:
    if failure.previous_commit is None:
        return f"since {failure.since.name}, with no value before it"
    place = place_of(failure)
    return f"since {failure.since.name}" + (place and f" or earlier: it began {place}")


def several(labels: Sequence[str]) -> str:
    return shorten(labels[0], TEXT_WIDTH) + (f" and {len(labels) - 1:,} more" if labels[1:] else "")


def status_of(change: Change) -> str:
    words = [change.status.value]
    if change.status is Status.CANDIDATE and change.confidence is not None:
        words[0] += f" {min(change.confidence, 0.99):.0%}"
    accepted = change.triage is not None and change.triage.accepted
    marks = {"drift": change.drift, "undone": change.undone, "removed": change.removed, "accepted": accepted}
    return ", ".join(words + [word for word, applies in marks.items() if applies])


def remarks_of(change: Change, group: CommitGroup, analysis: Analysis) -> list[str]:
    """What the group's heading doesn't say already."""
    remarks = [lane_note(analysis.timeline, change.lane), _span(change), *change.details.values()]
    remarks.append(summary(change.explanation))
    if change.triage is not None and change.triage.note:
        remarks.append(f"Note: {change.triage.note}")
    return [text for text in remarks if text and text != group.span and text not in group.remarks]


def _span(change: Change) -> str:
    return place_of(change) or f"last at the old level: {change.previous_commit.name}"


def lane_note(timeline: Timeline, lane_id: str) -> str:
    return next((f"on {lane.label}" for lane in timeline.lanes if lane.id == lane_id and timeline.lanes[1:]), "")
