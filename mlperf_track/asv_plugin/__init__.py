"""What plain `asv` loads, given `"plugins": [".mlperf_track.asv_plugin"]`."""

from mlperf_track.asv_plugin import publisher  # noqa: F401 (asv finds its class by subclassing)
from mlperf_track.asv_plugin.running import setup

__all__ = ["setup"]
