"""What a command line or a Python call says of the runner and its environment. It goes before the config."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Metric, Settings

RUNNERS = ("pytest", "script", "command")


@dataclass(frozen=True)
class SuiteChoice:
    """Paths count from the working directory."""

    pytest: Sequence[str] = ()
    pytest_args: str = ""
    script: str | None = None
    command: str | None = None
    metrics: Sequence[Metric] = ()
    memory: bool = False
    higher_is_better: Sequence[str] = ()
    with_packages: Sequence[str] = ()
    with_requirements: Sequence[str] = ()
    python: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None

    @property
    def has_runner(self) -> bool:
        return any(getattr(self, runner) for runner in RUNNERS)

    def applied_to(self, settings: Settings, folder: Path) -> Settings:
        """A runner replaces the config's. Packages and variables add to the config's."""
        own = self._counted_from(folder)
        if own.has_runner:
            is_same = settings.runner == next(runner for runner in RUNNERS if getattr(own, runner))
            settings = replace(
                settings,
                pytest=tuple(own.pytest),
                pytest_args=settings.pytest_args if is_same else "",
                script=own.script,
                command=own.command,
                working_dir=os.path.relpath(Path.cwd(), folder),
                metrics=settings.metrics if own.command == settings.command else (),
            )
        settings = replace(
            settings,
            pytest_args=own.pytest_args or settings.pytest_args,
            metrics=tuple(own.metrics) or settings.metrics,
            memory=own.memory or settings.memory,
            higher_is_better={**dict.fromkeys(own.higher_is_better, True), **settings.higher_is_better},
            with_packages=(*settings.with_packages, *own.with_packages),
            with_requirements=(*settings.with_requirements, *own.with_requirements),
            python=own.python or settings.python,
            env={**settings.env, **own.env},
            timeout=own.timeout or settings.timeout,
        )
        check_suite_settings(settings, "--")
        return settings

    def as_options(self, folder: Path) -> list[str]:
        """Each option with its value, for a command line that is typed in `folder`."""
        own = self._counted_from(folder)
        pairs = [
            *(("--pytest", path) for path in own.pytest),
            ("--pytest-args", own.pytest_args),
            ("--script", own.script),
            ("--command", own.command and _started_from(folder, own.command)),
            *(pair for each in own.metrics for pair in (("--metric", each.pattern), ("--unit", each.unit))),
            *(("--higher-is-better", pattern) for pattern in own.higher_is_better),
            *(("--with", requirement) for requirement in own.with_packages),
            *(("--with-requirements", path) for path in own.with_requirements),
            ("--python", own.python),
            *(("--env", f"{name}={value}") for name, value in own.env.items()),
            ("--timeout", own.timeout and f"{own.timeout:g}s"),
        ]
        words = [word for option, value in pairs if value for word in (option, str(value))]
        return [*words, "--memory"] if own.memory else words

    def _counted_from(self, folder: Path) -> "SuiteChoice":
        def relative(path: str) -> str:
            file, separator, test = path.partition("::")  # as in a pytest node id
            return os.path.relpath(Path(file).expanduser().absolute(), folder) + separator + test

        return replace(
            self,
            pytest=[relative(path) for path in self.pytest],
            script=self.script and relative(self.script),
            with_requirements=[relative(path) for path in self.with_requirements],
        )


def _started_from(folder: Path, command: str) -> str:
    """It names the same case as `command` does in the working directory."""
    if folder not in Path.cwd().parents:
        return command
    return f"cd {shlex.quote(Path.cwd().relative_to(folder).as_posix())} && {command}"


def check_suite_settings(settings: Settings, prefix: str = "") -> None:
    """`prefix` is `--` where the user gave options, and empty for the config."""
    chosen = [prefix + runner for runner in RUNNERS if getattr(settings, runner)]
    if len(chosen) > 1:
        raise TrackError(f"{' and '.join(chosen)} each say what to measure: give only one")
    if settings.metrics and not settings.command:
        raise TrackError(f"a metric is read from a command's output, so it needs {prefix}command")
    if settings.pytest_args and not settings.pytest:
        raise TrackError(f"arguments for pytest need {prefix}pytest")
    if settings.memory and not chosen:
        raise TrackError(f"{prefix}memory is for pytest, script and command cases: asv suites have peakmem_ benchmarks")
    if settings.timeout is not None and not settings.timeout > 0:
        raise TrackError(f"{prefix}timeout must be positive")
    for pattern in settings.higher_is_better:
        _compiled(pattern, "higher_is_better" if not prefix else "--higher-is-better")
    for metric in settings.metrics:
        if not _compiled(metric.pattern, f"{prefix}metric").groups:
            raise TrackError(f"the metric {metric.pattern!r} needs a group around its number, as in 'loss: ([\\d.]+)'")
    for name in settings.env:
        if not name or "=" in name or "\0" in name + settings.env[name]:
            raise TrackError(f"{name!r} can't be the name of an environment variable")


def _compiled(pattern: str, where: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise TrackError(f"{pattern!r} in {where!r} is not a regular expression: {error}") from None


def paired_metrics(patterns: Sequence[str], units: Sequence[str]) -> list[Metric]:
    if len(patterns) != len(units):
        raise TrackError(f"each --metric needs its own --unit, but there are {len(patterns)} and {len(units)}")
    return [Metric(pattern, unit) for pattern, unit in zip(patterns, units, strict=True)]
