"""Makes plain `asv run` work as `mlperf-track run` does: no prompt, our environments, one size of the suite."""

import argparse
import contextlib
import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlperf_track.measure import asv_adapter
from mlperf_track.measure.envs.base import Installation
from mlperf_track.measure.envs.managed import ManagedEnvironment
from mlperf_track.measure.envs.matrix import uv_spec
from mlperf_track.model.benchmarks import Benchmark
from mlperf_track.model.sizes import in_size, size_from_environment
from mlperf_track.project import Project, open_project


@functools.cache
def setup() -> None:
    """asv calls this once it has read the config."""
    with contextlib.suppress(OSError):  # most commands need no machine file, and `asv run` will say what is wrong
        asv_adapter.ensure_machine_file()
    logging.getLogger("mlperf_track").addHandler(_FillInArguments())
    asv_adapter.provide_uv_environments(_Installer().provide)
    asv_adapter.narrow_discovery(_is_in_size)
    asv_adapter.before_saving_benchmarks(_record_versions)


@functools.cache
def _project() -> Project:
    """asv tells a plugin nothing, but has changed to the config's folder."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--config", type=Path)
    config = parser.parse_known_args()[0].config
    return open_project(config and Path(config.name))


class _FillInArguments(logging.Handler):
    """Our records go on to asv's log, which would show their `%s` as they are."""

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = record.getMessage(), ()


class _Installer:
    """Holds each environment's current commit until asv asks for another."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[ManagedEnvironment, contextlib.ExitStack]] = {}
        self._installed: dict[str, Installation] = {}

    def provide(self, entry: asv_adapter.MatrixEntry, commit_hash: str) -> tuple[Path, Mapping[str, str]]:
        if repr(entry) not in self._held:
            self._held[repr(entry)] = ManagedEnvironment(_project(), uv_spec(_project(), entry)), contextlib.ExitStack()
        environment, hold = self._held[repr(entry)]
        installation = self._installed.pop(repr(entry), None)
        if installation is None or installation.env["ASV_COMMIT"] != commit_hash:
            hold.close()
            installation = hold.enter_context(environment.install(commit_hash))
        self._installed[repr(entry)] = installation
        return installation.python, installation.env


def _is_in_size(entry: Mapping[str, Any], index: int) -> bool:
    with asv_adapter.as_user_error():
        return in_size(Benchmark(entry), index, size_from_environment())


def _record_versions(entries: list[dict[str, Any]]) -> None:
    with asv_adapter.as_user_error():
        _project().store.save_benchmarks([Benchmark(entry) for entry in entries])
