"""asv's `regressions.json` and `regressions.xml`, in its formats, with our open regressions.

asv takes every rising value for a regression, and so has rates the wrong way round.
"""

import html
import json
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from asv.feed import FeedEntry, write_atom

from mlperf_track.model.benchmarks import Benchmark
from mlperf_track.model.changes import Change
from mlperf_track.model.series import Analysis, Lane
from mlperf_track.report.changes_digest import place_of
from mlperf_track.report.site.exports import describe
from mlperf_track.report.site.rendering import xml_text
from mlperf_track.store.files import replacing, write_atomic


def write_regressions(
    analysis: Analysis, folder: Path, project_name: str, benchmarks: Any, graphs: Any, revisions: dict[str, int]
) -> None:
    changes = [change for change in analysis.changes if change.is_open_regression]
    rows = _rows(analysis, changes, benchmarks, graphs, revisions)
    write_atomic(folder / "regressions.json", json.dumps({"regressions": rows}))
    entries = [_feed_entry(change) for change in sorted(changes, key=lambda change: -change.commit.date)]
    name = xml_text(project_name)
    with replacing(folder / "regressions.xml") as temporary, temporary.open("wb") as file:
        # The author and the address make the ids, by which feed readers know the entries that they have shown.
        write_atom(file, entries, "Airspeed Velocity", f"{name} performance regressions", f"{name}.asv")


def _rows(
    analysis: Analysis, changes: list[Change], benchmarks: Any, graphs: Any, revisions: dict[str, int]
) -> list[list[Any]]:
    """One for each series. The format can only name what asv knows: its revisions, and its current benchmarks."""
    by_series = defaultdict(list)
    for change in changes:
        if change.commit.hash in revisions and change.previous_commit.hash in revisions:
            by_series[change.lane, change.case, change.unit].append(change)
    varying = {name for name, values in graphs.get_params().items() if len(values) > 1}
    rows = []
    for lane in analysis.timeline.lanes:
        for series, levels in zip(lane.series, analysis.levels[lane.id], strict=True):
            own = sorted(by_series[lane.id, series.case, series.unit], key=lambda one: revisions[one.commit.hash])
            cases = Benchmark(benchmarks[series.case.name]).cases() if own and series.case.name in benchmarks else []
            if series.case not in cases or not (graph := _graph_of(own[-1], lane, graphs, revisions)):
                continue
            best = (max if own[0].before > own[0].after else min)(change.before for change in own)
            rows.append(
                [
                    series.case.label,
                    f"{graph.path}.json",
                    {name: value for name, value in graph.params.items() if name in varying},
                    cases.index(series.case) if series.case.params else None,
                    levels[-1].value if levels else own[-1].after,
                    best,
                    [_jump(change, revisions) for change in own],
                ]
            )
    return rows


def _graph_of(change: Change, lane: Lane, graphs: Any, revisions: dict[str, int]) -> Any:
    """asv splits a lane into several graphs. Prefer one that has the commit, for the lane's Python."""
    machines = {machine for machine, _ in lane.testbeds}

    def fit(graph: Any) -> tuple[bool, bool]:
        python = f"py{graph.params.get('python')}"
        return revisions[change.commit.hash] in graph.data_points, any(python in env for _, env in lane.testbeds)

    group = graphs.get_graph_group(change.case.name)
    return max((graph for graph in group if graph.params.get("machine") in machines), key=fit, default=None)


def _jump(change: Change, revisions: dict[str, int]) -> list[Any]:
    return [revisions.get(_range_start(change)), revisions[change.commit.hash], change.before, change.after]


def _range_start(change: Change) -> str:
    """Empty where one commit is to blame."""
    return "" if change.unmeasured == 0 and not change.drift else change.previous_commit.hash


def _feed_entry(change: Change) -> FeedEntry:
    label, commit = xml_text(change.case.label), change.commit
    size = f"{100 * abs(change.after / change.before - 1):.2f}% " if change.before else ""
    query = {"case": change.case.params, "lane": change.lane, "commits": commit.hash}
    link = f"index.html#{quote(change.case.name, errors='replace')}?{urlencode(query, doseq=True, errors='replace')}"
    text = html.escape(xml_text(describe(change) + ("" if place_of(change) else f" at {commit.name} {commit.subject}")))
    date = datetime.fromtimestamp(commit.date, UTC)
    content = f'<a href="{html.escape(link)}">{size}regression</a> on {date:%Y-%m-%d}.<br>{text}'
    return FeedEntry(size + label, date, link, content, [label, _range_start(change), commit.hash], date)
