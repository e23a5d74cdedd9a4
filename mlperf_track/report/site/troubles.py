"""What is no change but needs a reader: cases that fail, are skipped, muted, too noisy or too recent to tell."""

from collections import defaultdict

from mlperf_track.analysis.failures import Failure
from mlperf_track.model.benchmarks import Case, State
from mlperf_track.model.series import Watch
from mlperf_track.report.site.contents import Contents
from mlperf_track.report.site.known_commits import KnownCommits
from mlperf_track.report.site.records import Record, case_record, reason_text

NAMED_CASES = 5


def failure_record(failure: Failure, known: KnownCommits, most_cases: int | None = None) -> Record:
    return {
        "cases": list(map(case_record, failure.cases[:most_cases])),
        "count": len(failure.cases),
        "lane": failure.lane,
        "since": known.record(failure.since.hash),
        "previous": failure.previous_commit and known.record(failure.previous_commit.hash),
        "unmeasured": failure.unmeasured,
        "reason": reason_text(failure.reason),
    }


def watch_record(watch: Watch, contents: Contents) -> Record:
    levels = {"before": watch.level, "after": watch.value, "unit": watch.unit, "ops": watch.ops}
    return _series_record(contents, watch.lane, watch.case) | levels | {"commit": watch.commit}


def noisy_records(contents: Contents) -> list[Record]:
    return [
        _series_record(contents, one.lane, one.case) | {"smallest": one.smallest_change}
        for one in contents.analysis.too_noisy
    ]


def skipped_records(contents: Contents) -> list[Record]:
    """One for the cases of a benchmark whose newest result is a skip for one reason."""
    groups: dict[tuple[str, str, str], list[Case]] = defaultdict(list)
    for lane_id, index in contents.lanes.items():
        for series, state in zip(index.lane.series, index.newest_states, strict=True):
            if state == State.SKIPPED and not (series.removed or series.muted):
                groups[lane_id, series.case.name, series.reason].append(series.case)
    return [_group(cases, reason_text(reason)) | {"lane": lane} for (lane, _, reason), cases in groups.items()]


def muted_records(contents: Contents) -> list[Record]:
    """One for the cases of a benchmark that were muted with one note."""
    groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
    muted = (one.case for index in contents.lanes.values() for one in index.lane.series if one.muted)
    for case in dict.fromkeys(muted):
        notes = (mute.note for mute in contents.decisions.mute if mute.note and mute.matches(case.label))
        groups[case.name, "; ".join(notes)].append(case)
    return [_group(cases, note) for (_, note), cases in groups.items()]


def _group(cases: list[Case], reason: str) -> Record:
    return {"cases": list(map(case_record, cases)), "count": len(cases), "reason": reason}


def _series_record(contents: Contents, lane_id: str, case: Case) -> Record:
    return case_record(case) | {"lane": lane_id, "spark": contents.lanes[lane_id].sparkline_of[case]}
