"""Findings as the plain values that the pages read. Values stay in their stored unit."""

import math
from collections.abc import Iterable
from typing import Any

from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.findings import Change, Comparison, Difference, Explanation, FunctionChange
from mlperf_track.model.units import Direction

Record = dict[str, Any]


def finite(value: float | None) -> float | None:
    """JSON has no NaN or infinity."""
    return float(value) if value is not None and math.isfinite(value) else None


def all_finite(values: Iterable[float] | None) -> list[float | None] | None:
    return None if values is None else [finite(value) for value in values]


def case_record(case: Case) -> Record:
    return {"name": case.name, "params": case.params}


def commit_record(commit: Commit) -> Record:
    return {
        "hash": commit.hash,
        "date": commit.date,
        "subject": commit.subject,
        "author": commit.author,
        "tags": commit.tags,
    }


def change_record(change: Change, direction: Direction) -> Record:
    record = {
        "name": change.case.name,
        "params": change.case.params,
        "lane": change.lane,
        "previous": change.previous_commit.hash,
        "kind": change.kind,
        "status": change.status,
        "before": finite(change.before),
        "after": finite(change.after),
        "unit": change.unit,
        "direction": direction,
        "ops": change.ops,
        "speedup": finite(change.speedup),
        "interval": all_finite(change.interval),
        "confidence": finite(change.confidence),
        "unmeasured": change.unmeasured,
    }
    rare = {
        "drift": change.drift,
        "undone": change.undone,
        "accepted": change.triage and change.triage.accepted,
        "note": change.triage and change.triage.note,
        "details": dict(change.details),
        "evidence": change.evidence and comparison_record(change.evidence),
        "explained": change.explanation is not None,
    }
    return record | {key: value for key, value in rare.items() if value}


def comparison_record(comparison: Comparison) -> Record:
    return case_record(comparison.case) | {
        "base": comparison.base,
        "head": comparison.head,
        "verdict": comparison.verdict,
        "before": finite(comparison.before),
        "after": finite(comparison.after),
        "speedup": finite(comparison.speedup),
        "interval": all_finite(comparison.interval),
        "unit": comparison.unit,
        "direction": comparison.direction,
        "ops": comparison.ops,
        "machine": comparison.machine,
        "threshold": comparison.threshold,
        "paired": comparison.paired,
        "adjacent": comparison.adjacent,
        "rounds": [all_finite(pair) for pair in comparison.rounds],
        "reason": comparison.reason,
        "measuredAt": comparison.measured_at,
    }


def explanation_record(explanation: Explanation) -> Record:
    return case_record(explanation.case) | {
        "base": explanation.base,
        "functions": [_function_record(function) for function in explanation.functions],
        "operators": [_function_record(operator) for operator in explanation.operators],
        "share": finite(explanation.explained_share),
        "dependencies": [_difference_record(difference) for difference in explanation.dependencies],
        "system": [_difference_record(difference) for difference in explanation.system],
        "outputChanged": explanation.output_changed,
        "outputExample": explanation.output_example,
        "sourceCommits": [commit_record(commit) for commit in explanation.source_commits],
        "notes": explanation.notes,
    }


def _function_record(function: FunctionChange) -> Record:
    return {
        "name": function.name,
        "file": function.file,
        "before": finite(function.before),
        "after": finite(function.after),
        "touched": function.touched,
    }


def _difference_record(difference: Difference) -> Record:
    return {
        "name": difference.name,
        "before": difference.before,
        "after": difference.after,
        "speedup": finite(difference.speedup),
    }
