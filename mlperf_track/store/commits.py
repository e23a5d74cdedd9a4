"""Which commits have results."""

import contextlib

from mlperf_track.store.files import DamagedFileError, read_object
from mlperf_track.store.results import ResultStore


def measured_commits(store: ResultStore) -> dict[str, int]:
    """Each hash with its commit's date. That is 0 for one that was only compared, as comparisons keep no dates."""
    dates = {name: 0 for comparison in store.comparisons() for name in (comparison.base, comparison.head)}
    for path in store.folder.glob("*/*-*.json"):
        with contextlib.suppress(DamagedFileError, KeyError, TypeError, ValueError):  # its readers warn of it
            content = read_object(path)
            dates[str(content["commit_hash"])] = int(content["date"]) // 1000
    return dates
