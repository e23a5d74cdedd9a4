"""The list of all series, and the shards that hold the rest of what a chart needs."""

import zlib
from collections import defaultdict

import msgspec
import numpy as np

from mlperf_track.model.benchmarks import Case, device_of
from mlperf_track.model.changes import Status
from mlperf_track.model.series import Lane, Series
from mlperf_track.model.thresholds import Thresholds
from mlperf_track.report.site.contents import Contents, LaneIndex, PlacedChange
from mlperf_track.report.site.folder import SiteFolder
from mlperf_track.report.site.records import ChangeRecord, Record, reason_text
from mlperf_track.report.site.tiles import encode_tiles, row_blocks
from mlperf_track.report.site.unreached import UnreachedCommits

SERIES_PER_SHARD = 256  # at most about this many, on average


def write_catalog(contents: Contents, unreached: UnreachedCommits, site: SiteFolder) -> str:
    """A shard holds whole benchmarks, chosen by name, so that adding one leaves the other shards as they are."""
    widest = max((len(index.lane.series) for index in contents.lanes.values()), default=0)
    shards: list[Record] = [{"code": {}, "lanes": {}} for _ in range(2 ** (widest // SERIES_PER_SHARD).bit_length())]
    changes: dict[str, dict[int, list[PlacedChange]]] = {lane_id: defaultdict(list) for lane_id in contents.lanes}
    for placed in contents.changes:
        changes[placed.change.lane][placed.column].append(placed)
    place_of = {commit.hash: place for place, commit in enumerate(contents.commits)}
    lanes = {}
    for lane_id, index in contents.lanes.items():
        lane, blocks = index.lane, row_blocks(index.lane.commits)
        entries = _list_entries(index, changes[lane_id], contents.analysis.thresholds)
        for entry in (entry for entry in entries if entry["name"] in contents.sweeps):
            _add_sweep(entry, contents.sweeps[entry["name"]])
        tiles = {}
        for shard, columns in _columns_by_shard(lane, len(shards)).items():
            # Measured values repeat only in runs, and a search for other repeats is most of the cost of a tile.
            tiles[shard] = [site.add_bytes(tile, zlib.Z_RLE) for tile in encode_tiles(lane, columns, blocks)]
            shards[shard]["code"] |= {
                one.case.name: one.code for one in map(lane.series.__getitem__, columns) if one.code
            }
            shards[shard]["lanes"][lane_id] = [
                _details(contents, lane, column, changes[lane_id])
                | {"unreached": unreached.of_series(lane, lane.series[column])}
                for column in columns
            ]
            for slot, column in enumerate(columns):
                entries[column].update(shard=shard, slot=slot)
        rows = [place_of[commit.hash] for commit in lane.commits]
        lanes[lane_id] = {"commits": rows, "blocks": blocks, "tiles": tiles, "series": entries}
    return site.add_json({"lanes": lanes, "shards": [site.add_json(shard) for shard in shards]})


def _columns_by_shard(lane: Lane, shard_count: int) -> dict[int, list[int]]:
    columns = defaultdict(list)
    for column, series in enumerate(lane.series):
        columns[zlib.crc32(series.case.name.encode(errors="replace")) % shard_count].append(column)
    return columns


def _list_entries(index: LaneIndex, changes: dict[int, list[PlacedChange]], thresholds: Thresholds) -> list[Record]:
    lane = index.lane
    latest = lane.values[index.sparklines.newest_rows(), np.arange(len(lane.series))].tolist()
    entries = []
    for column, (series, state) in enumerate(zip(lane.series, index.newest_states, strict=True)):
        entry = _describe(series) | {
            "latest": latest[column],
            "state": state,
            "spark": index.series_sparklines[column],
        }
        if (threshold := thresholds.for_case(series.case.label)) != thresholds.default:
            entry["threshold"] = threshold
        if standing := [one for one in changes.get(column, ()) if one.change.status is not Status.REFUTED]:
            last = max(standing, key=lambda placed: placed.row)
            entry["change"] = {"kind": last.change.kind, "speedup": last.change.speedup}
            entry["steps"] = [placed.row for placed in standing]
            entry["open"] = any(placed.change.is_open_regression for placed in standing)
        entries.append(entry)
    return entries


def _describe(series: Series) -> Record:
    return {
        "name": series.case.name,
        "params": series.case.params,
        "axes": series.param_names,
        "device": device_of(series.case, series.param_names),
        "unit": series.unit,
        "direction": series.direction,
        "ops": series.ops,
        "breaks": [mark.row for mark in series.breaks],
        "removed": series.removed,
        "muted": series.muted,
    }


def _add_sweep(entry: Record, sweep: Record) -> None:
    entry.update(sweep=sweep, device=device_of(Case(sweep["name"]), (), sweep))


def _details(contents: Contents, lane: Lane, column: int, changes: dict[int, list[PlacedChange]]) -> Record:
    series = lane.series[column]
    levels = contents.analysis.levels.get(lane.id)
    return {
        "levels": [(level.start, level.stop, level.value) for level in levels[column]] if levels else [],
        "breakReasons": [mark.reason for mark in series.breaks],
        "reason": reason_text(series.reason),
        "changes": [
            (placed.row, placed.change.commit.hash, _brief(placed.record)) for placed in changes.get(column, ())
        ],
    }


def _brief(record: ChangeRecord) -> ChangeRecord:
    """Without what only the commit's page shows."""
    return msgspec.structs.replace(record, interval=None, confidence=None, details=None, evidence=None)
