"""The tracker's half of each runner: where cases come from. Everything above knows only cases."""

from mlperf_track.measure.runners.asv_classes import AsvRunner
from mlperf_track.measure.runners.base import Runner
from mlperf_track.measure.runners.command import CommandRunner
from mlperf_track.measure.runners.pytest_suite import PytestRunner
from mlperf_track.measure.runners.script import ScriptRunner
from mlperf_track.model.settings import Config

_RUNNERS: dict[str, type[Runner]] = {
    "asv": AsvRunner,
    "pytest": PytestRunner,
    "script": ScriptRunner,
    "command": CommandRunner,
}


def runner_for(config: Config) -> Runner:
    return _RUNNERS[config.settings.runner](config)
