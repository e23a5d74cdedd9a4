"""What `benchmarks.json` says of each benchmark beyond its series."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from mlperf_track.model.errors import TrackError
from mlperf_track.project import Project
from mlperf_track.report.site.records import Record
from mlperf_track.store.catalog import LISTING
from mlperf_track.store.files import read_object

Entries = Mapping[str, Mapping[str, Any]]


def listed_entries(project: Project) -> Entries:
    try:
        listing = read_object(project.config.results_dir / LISTING)
    except (OSError, TrackError):
        return {}  # the analysis has warned of a damaged file
    return {name: entry for name, entry in listing.items() if isinstance(entry, dict)}


def sweeps_of(entries: Entries) -> dict[str, Record]:
    """Each case of a parametrised pytest test is a benchmark of its own. This gives the test's name and its parameters.

    Cases that their parameters don't tell apart keep a page each.
    """
    places = {}
    for name, entry in entries.items():
        match entry.get("sweep"):
            case {"name": str(test), "params": dict(params)}:
                places[name] = test, tuple((key, str(value)) for key, value in params.items()), str(entry.get("unit"))
    counts = Counter(places.values())
    return {name: {"name": place[0], "params": dict(place[1])} for name, place in places.items() if counts[place] == 1}
