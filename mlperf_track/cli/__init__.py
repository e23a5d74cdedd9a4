"""Argument parsing only. Each command is the `command` of the module with its name."""

from mlperf_track.cli.group import main

__all__ = ["main"]
