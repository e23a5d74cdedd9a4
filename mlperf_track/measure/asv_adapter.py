"""All that we use of asv's private parts. tests/measure/test_asv_adapter.py holds asv to it."""

import multiprocessing
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv import benchmarks, config, console, environment, machine, util
from asv.plugins import uv

from mlperf_track.model.errors import BuildError, TrackError

# asv installs these everywhere, and so leaves them out of an environment's name.
_IMPLIED = ("pip+build", "pip+asv_runner", "pip+pympler")


@dataclass(frozen=True)
class MatrixEntry:
    python: str
    requirements: Mapping[str, str]
    build_vars: Mapping[str, str]
    run_vars: Mapping[str, str]  # asv's `env_nobuild`

    @property
    def env_vars(self) -> dict[str, str]:
        return {**self.build_vars, **self.run_vars}

    def named_requirements(self, build_requirements: Collection[str] = ()) -> dict[str, str]:
        implied = {*_IMPLIED, *(f"pip+{requirement}" for requirement in build_requirements)}
        return {key: value for key, value in self.requirements.items() if key not in implied}


Provider = Callable[[MatrixEntry, str], tuple[Path, Mapping[str, str]]]  # a commit's Python and process environment


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    variables: dict[str, str]
    good_codes: set[int] | None  # None: any
    folder: str | None


@contextmanager
def _as_track_error() -> Iterator[None]:
    try:
        yield
    except (util.UserError, ValueError, TypeError, IndexError, re.error) as error:
        raise TrackError(f"in the config: {str(error).partition(' Available: ')[0]}") from None


def matrix_entries(
    settings: Mapping[str, Any], tool: str, pythons: Sequence[str], only_these: bool
) -> list[MatrixEntry]:
    """The config's matrix, less its exclusions and, unless `only_these`, with its inclusions."""
    conf = config.Config()
    vars(conf).update({key: settings[key] for key in ("matrix", "include", "exclude") if settings.get(key)})
    entries = []
    with _as_track_error():
        for combination in environment.iter_matrix(tool, pythons, conf, only_these):
            entries.append(_entry(*environment._parse_matrix_entries(combination)))
    return entries


def _entry(python: str, requirements: Mapping[str, str], tagged: Mapping[tuple[str, str], str]) -> MatrixEntry:
    build, run = (
        {name: value for (tag, name), value in tagged.items() if tag == kind} for kind in ("build", "nobuild")
    )
    for name, value in [("python", python), *requirements.items(), *build.items(), *run.items()]:
        if not isinstance(value, str):
            raise TrackError(f"the matrix value {value!r} of {name!r} must be a string in quotes")
    return MatrixEntry(python, requirements, build, run)


def environment_name(tool: str, python: str, requirements: Mapping[str, str], env_vars: Mapping[str, str]) -> str:
    python = python.replace("/", "_") if tool == "existing" else python.replace("pypy", "py", 1)
    tagged = {("build", name): value for name, value in env_vars.items()}
    return str(environment.get_env_name(tool, python, requirements, tagged))


def parse_command(command: str, variables: Mapping[str, str]) -> Command:
    with _as_track_error():
        return Command(*util.interpolate_command(command, variables))


def this_machine() -> dict[str, str]:
    """As in the user's machine file, else the answers that asv would suggest."""
    try:
        fields = machine.MachineCollection.load(machine.Machine.get_unique_machine_name())
    except util.UserError:
        fields = {}
    return {key: str(value) for key, value in (fields or machine.Machine.get_defaults()).items()}


def ensure_machine_file() -> None:
    try:
        machine.MachineCollection.load(machine.Machine.get_unique_machine_name())
    except util.UserError:
        defaults = machine.Machine.get_defaults()
        machine.MachineCollection.save(defaults["machine"], defaults)


class _ProvidedEnvironment(environment.Environment):  # type: ignore[misc]
    """An asv environment whose Python comes from `provide`. As in asv, a file says which commit is current."""

    provide: Provider

    def __init__(
        self, conf: Any, python: str, requirements: dict[str, str], tagged: dict[tuple[str, str], str]
    ) -> None:
        self._entry = _entry(python, dict(requirements), tagged)
        self._requirements = requirements  # the base class reads it before it sets it
        super().__init__(conf, python, requirements, tagged)

    def create(self) -> None:
        Path(self._path).mkdir(parents=True, exist_ok=True)

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        self._set_installed_commit_hash(None)
        if multiprocessing.parent_process() is None:  # what a helper of `--parallel` holds ends with it
            self._provided(commit_hash)
        self._set_installed_commit_hash(commit_hash)

    def run(self, arguments: list[str], **options: Any) -> Any:
        python, env = self._provided(self.installed_commit_hash)
        added = {name: value for name, value in options.pop("env", {}).items() if os.environ.get(name) != value}
        options["timeout"] = options.get("timeout") or self._install_timeout
        return util.check_output([str(python), *arguments], env={**env, **added}, **options)

    def _provided(self, commit_hash: str) -> tuple[Path, Mapping[str, str]]:
        try:
            return type(self).provide(self._entry, commit_hash)
        except BuildError as error:  # asv marks the commit as failed, and goes on
            console.log.error(str(error))
            raise util.ProcessError(["build", commit_hash], 1, "", error.log) from None
        except TrackError as error:
            raise util.UserError(str(error)) from None


def provide_uv_environments(provide: Provider) -> None:
    """Take over the environment type `uv`. asv uses the first class of that name, so its own must yield."""
    uv.Uv.tool_name = "stock-uv"
    _ProvidedEnvironment.tool_name = "uv"
    _ProvidedEnvironment.provide = provide


@contextmanager
def as_user_error() -> Iterator[None]:
    """asv shows its own errors as one line, and others as a traceback."""
    try:
        yield
    except TrackError as error:
        raise util.UserError(str(error)) from None


def narrow_discovery(admits: Callable[[Mapping[str, Any], int], bool]) -> None:
    """Deselect the cases that `admits` refuses, as `--bench` does: asv then keeps their stored values."""
    discover = benchmarks.Benchmarks.discover

    def narrowed(*arguments: Any, **options: Any) -> Any:
        found = discover(*arguments, **options)
        for name, entry in list(found.items()):
            selected = found.benchmark_selection[name]  # None without parameters
            kept = [index for index in ([0] if selected is None else selected) if admits(entry, index)]
            if selected is not None:
                found.benchmark_selection[name] = kept
            if not kept:
                del found[name]
        return found

    benchmarks.Benchmarks.discover = staticmethod(narrowed)


def before_saving_benchmarks(record: Callable[[list[dict[str, Any]]], None]) -> None:
    """Hand `record` all the entries while `benchmarks.json` still holds the previous ones."""
    save = benchmarks.Benchmarks.save

    def recording(self: Any) -> None:
        record(list(self._all_benchmarks.values()))
        save(self)

    benchmarks.Benchmarks.save = recording
