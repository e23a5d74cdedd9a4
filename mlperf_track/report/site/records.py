"""Findings as the JSON that the pages read. Values stay in their stored unit; NaN and infinity become null."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import msgspec

from mlperf_track.analysis.ranking import cost_at_tip
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.changes import Change, Status, Triage
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.explanations import Explanation
from mlperf_track.model.units import Direction, Kind
from mlperf_track.report.changes_digest import section_of
from mlperf_track.report.explanations_digest import summary
from mlperf_track.report.reasons import reason_of
from mlperf_track.report.text import shorten_middle
from mlperf_track.store.records import to_builtin

Record = dict[str, Any]

REASON_LENGTH = 8000


class ChangeRecord(msgspec.Struct, omit_defaults=True, gc=False):
    """Not a dict, since a long history has tens of thousands."""

    name: str
    params: tuple[str, ...]
    lane: str
    previous: str
    kind: Kind
    status: Status
    section: str
    before: float
    after: float
    unit: str
    direction: Direction
    ops: float
    speedup: float | None = None
    interval: tuple[float, float] | None = None
    confidence: float | None = None
    unmeasured: int | None = None
    drift: bool = False
    undone: bool = False
    removed: bool = False
    cost: float = 0.0
    remaining: float = 1.0
    triage: Triage | None = None
    details: Mapping[str, str] | None = None
    evidence: Record | None = None
    why: str | None = None  # its explanation in a line
    spark: str = ""
    step: int | None = None  # the first point of `spark` at the new level


def change_record(change: Change, direction: Direction) -> ChangeRecord:
    return ChangeRecord(
        name=change.case.name,
        params=change.case.params,
        lane=change.lane,
        previous=change.previous_commit.hash,
        kind=change.kind,
        status=change.status,
        section=section_of(change),
        before=change.before,
        after=change.after,
        unit=change.unit,
        direction=direction,
        ops=change.ops,
        speedup=change.speedup,
        interval=change.interval,
        confidence=change.confidence,
        unmeasured=change.unmeasured,
        drift=change.drift,
        undone=change.undone,
        removed=change.removed,
        cost=cost_at_tip(change),
        remaining=change.remaining,
        triage=change.triage,
        details=change.details or None,
        evidence=finding_record(change.evidence) if change.evidence else None,
        why=summary(change.explanation) if change.explanation else None,
    )


def case_record(case: Case) -> Record:
    return {"name": case.name, "params": case.params}


def reason_text(reason: str) -> str:
    return shorten_middle(reason, REASON_LENGTH)


def finding_record(finding: Comparison | Explanation) -> Record:
    """Its own fields, with the case's at the top level as in every other record."""
    fields = {field.name: getattr(finding, field.name) for field in dataclasses.fields(finding)}
    if isinstance(finding, Comparison):
        fields |= {"reason": reason_of(finding), "rounds": [(each.base, each.head) for each in finding.rounds]}
        del fields["inputs"], fields["packages"]
    elif finding.evidence is not None:
        fields["evidence"] = finding_record(finding.evidence)
    return case_record(fields.pop("case")) | fields


def to_json(value: object) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=to_builtin)
    except UnicodeEncodeError:
        return msgspec.json.encode(_without_surrogates(msgspec.to_builtins(value, enc_hook=to_builtin)))


def _without_surrogates(value: Any) -> Any:
    """A result file can spell half of a UTF-16 pair, which UTF-8 can't."""
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_surrogates(item) for item in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
