"""Find which commit changed which workload's ops/s, by how much, and why.

The names exported here are the public API. Every submodule is private.
"""

from mlperf_track.api import bisect, compare, detect
from mlperf_track.model.bisections import Bisection
from mlperf_track.model.changes import Change
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.errors import TrackError

__all__ = ["Bisection", "Change", "Comparison", "TrackError", "bisect", "compare", "detect"]
