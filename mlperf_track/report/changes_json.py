"""The changes as JSON, for `detect`, `walk` and the site."""

import math
from typing import Any

from mlperf_track.analysis.failures import failures_of
from mlperf_track.analysis.ranking import cost_at_tip
from mlperf_track.model.changes import Change
from mlperf_track.model.series import Analysis
from mlperf_track.report.changes_digest import shown_changes
from mlperf_track.report.changes_notes import breaks_of, muted_series


def changes_json(analysis: Analysis, include_refuted: bool = False) -> dict[str, Any]:
    timeline = analysis.timeline
    return {
        "changes": [_change_json(change) for change in shown_changes(analysis, include_refuted)],
        "watch": [
            {
                "benchmark": watch.case.label,
                "lane": watch.lane,
                "commit": watch.commit.hash,
                "before": watch.level,
                "after": watch.value,
                "unit": watch.unit,
            }
            for watch in analysis.watch
        ],
        "too_noisy": [
            {"benchmark": noisy.case.label, "lane": noisy.lane, "smallest_change": _finite(noisy.smallest_change)}
            for noisy in analysis.too_noisy
        ],
        "breaks": [
            {"benchmarks": mark.labels, "lane": mark.lane, "commit": mark.commit.hash, "reason": mark.reason}
            for mark in breaks_of(timeline)
        ],
        "failures": [
            {
                "benchmark": case.label,
                "lane": failure.lane,
                "commit": failure.commit.hash,
                "reason": failure.summary,
                "since": failure.since.hash,
                "previous_commit": failure.previous_commit and failure.previous_commit.hash,
                "unmeasured": failure.unmeasured,
                "old": failure.old,
            }
            for failure in failures_of(timeline)
            for case in failure.cases
        ],
        "muted": muted_series(timeline),
        "threshold": analysis.threshold,
        "lanes": {lane.id: lane.label for lane in timeline.lanes},
        "values": {
            "read": timeline.values_read,
            "shown": timeline.values_read - sum(timeline.left_out.values()),
            "left_out": timeline.left_out,
        },
        "warnings": analysis.warnings,
    }


def _change_json(change: Change) -> dict[str, Any]:
    return {
        "benchmark": change.case.label,
        "commit": change.commit.hash,
        "previous_commit": change.previous_commit.hash,
        "tags": list(change.commit.tags),
        "kind": change.kind.value,
        "status": change.status.value,
        "before": _finite(change.before),
        "after": _finite(change.after),
        "unit": change.unit,
        "speedup": _finite(change.speedup),
        "interval": change.interval and [_finite(end) for end in change.interval],
        "confidence": change.confidence,
        "unmeasured": change.unmeasured,
        "lane": change.lane,
        "drift": change.drift,
        "undone": change.undone,
        "removed": change.removed,
        "cost": cost_at_tip(change),
        "accepted": change.triage is not None and change.triage.accepted,
        "note": change.triage.note if change.triage else "",
    }


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None
