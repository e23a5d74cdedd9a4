"""The front page. Each list's start is in `index.html`, and the rest loads a page at a time."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from mlperf_track.model.benchmarks import Case, Commit, State
from mlperf_track.model.findings import Change, Status
from mlperf_track.model.series import Analysis, Lane
from mlperf_track.model.units import Kind
from mlperf_track.report.site.commits import all_explanations, loose_comparisons
from mlperf_track.report.site.contents import Contents, PlacedChange
from mlperf_track.report.site.folder import SiteFolder
from mlperf_track.report.site.records import Record, case_record
from mlperf_track.report.text import shorten

FIRST_ITEMS = {"regressions": 8, "settled": 3}
DEFAULT_FIRST_ITEMS = 5
ITEMS_PER_PAGE = 40
CHANGES_PER_COMMIT = 4
REASON_LENGTH = 2000


def write_overview(contents: Contents, known: Mapping[str, Commit], site: SiteFolder) -> Record:
    sections = _commit_groups(contents.changes) | _troubles(contents)
    sections["comparisons"] = _comparison_groups(contents.analysis, known)
    return {name: _paged(items, FIRST_ITEMS.get(name, DEFAULT_FIRST_ITEMS), site) for name, items in sections.items()}


def _paged(items: list[Record], first: int, site: SiteFolder) -> Record:
    starts = range(first, len(items), ITEMS_PER_PAGE)
    return {
        "length": len(items),
        "count": sum(item.get("count", 1) for item in items),
        "first": items[:first],
        "pages": [site.add_json(items[start : start + ITEMS_PER_PAGE]) for start in starts],
    }


def _section_of(change: Change) -> str:
    if change.is_open_regression:
        return "regressions"
    if change.status is Status.REFUTED or change.undone or change.kind is Kind.REGRESSION:
        return "settled"
    return "improvements" if change.kind is Kind.IMPROVEMENT else "changed"


def _commit_groups(changes: list[PlacedChange]) -> dict[str, list[Record]]:
    groups: dict[str, dict[str, list[PlacedChange]]] = {
        name: defaultdict(list) for name in ("regressions", "improvements", "changed", "settled")
    }
    for placed in changes:
        groups[_section_of(placed.change)][placed.change.commit.hash].append(placed)
    return {name: [_commit_group(group) for group in by_commit.values()] for name, by_commit in groups.items()}


def _commit_group(group: list[PlacedChange]) -> Record:
    """The few changes shown are of different benchmarks where possible, which says more about the commit."""
    first_of = {placed.record.name: place for place, placed in reversed(list(enumerate(group)))}
    preferred = dict.fromkeys([*sorted(first_of.values()), *range(min(len(group), CHANGES_PER_COMMIT))])
    return {
        "commit": group[0].change.commit,
        "count": len(group),
        "changes": [group[place].record for place in sorted(list(preferred)[:CHANGES_PER_COMMIT])],
    }


def _troubles(contents: Contents) -> dict[str, list[Record]]:
    def item(lane_id: str, case: Case, **facts: object) -> Record:
        return case_record(case) | {"lane": lane_id, "spark": contents.lanes[lane_id].sparkline_of[case]} | facts

    analysis = contents.analysis
    return {
        "watch": [
            item(
                one.lane,
                one.case,
                commit=one.commit,
                before=one.level,
                after=one.value,
                unit=one.unit,
                ops=one.ops,
            )
            for one in analysis.watch
        ],
        "failing": _by_reason(contents, State.FAILED),
        "skipped": _by_reason(contents, State.SKIPPED),
        "noisy": [item(one.lane, one.case, smallest=one.smallest_change) for one in analysis.too_noisy],
    }


def _by_reason(contents: Contents, wanted: State) -> list[Record]:
    """One item for the cases of a benchmark whose newest result has this state for one reason."""
    groups: dict[tuple[str, str, str], Record] = {}
    for lane_id, index in contents.lanes.items():
        for column, (series, state) in enumerate(zip(index.lane.series, index.newest_states, strict=True)):
            if state != wanted or series.removed or series.muted:
                continue
            if state == State.SKIPPED and not series.reason and index.newest_is_ours[column]:
                continue  # we give every skip its reason, so this case was not selected: asv's files hold NaN for both
            key = (lane_id, series.case.name, series.reason)
            if key not in groups:
                groups[key] = case_record(series.case) | {
                    "lane": lane_id,
                    "reason": shorten(series.reason, REASON_LENGTH),
                    "since": _start_of_state(index.lane, column),
                    "count": 0,
                }
            groups[key]["count"] += 1
    return sorted(groups.values(), key=lambda group: -group["since"].date)


def _start_of_state(lane: Lane, column: int) -> Commit:
    """The first of the series' newest results that all have the same state."""
    rows = np.flatnonzero(lane.states[:, column])
    states = lane.states[rows, column]
    others = np.flatnonzero(states != states[-1])
    return lane.commits[int(rows[others[-1] + 1 if others.size else 0])]


def _comparison_groups(analysis: Analysis, known: Mapping[str, Commit]) -> list[Record]:
    """Commits with measurements that no change leads to, such as pull requests. The last measured is first."""
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    times: dict[str, int] = defaultdict(int)
    changed = {change.commit.hash for change in analysis.changes}
    found = [(one.head, str(one.verdict), one.measured_at) for one in loose_comparisons(analysis)]
    found += [(one.head, "explained", one.measured_at) for one in all_explanations(analysis)]
    for head, verdict, measured_at in found:
        if head not in changed:
            verdicts[head][verdict] += 1
            times[head] = max(times[head], measured_at)
    heads = sorted(verdicts, key=times.__getitem__, reverse=True)
    return [{"commit": known[head], "verdicts": verdicts[head]} for head in heads]
