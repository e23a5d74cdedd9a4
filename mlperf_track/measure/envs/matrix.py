"""Turns asv's matrix into what this machine can provide. A stand-in is always named for what it really is."""

import functools
import logging
import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from mlperf_track.measure import asv_adapter
from mlperf_track.measure.asv_adapter import MatrixEntry
from mlperf_track.measure.envs.base import Spec, digest
from mlperf_track.measure.envs.programs import run_uv
from mlperf_track.measure.envs.pyproject import Pyproject
from mlperf_track.measure.envs.slots import PAIR
from mlperf_track.model.benchmarks import Testbed
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Settings
from mlperf_track.project import Project
from mlperf_track.store.config import nearest_hint

log = logging.getLogger(__name__)

OUR_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_CONDA_TOOLS = ("conda", "mamba", "rattler")
_TOOLS = ("virtualenv", "uv", *_CONDA_TOOLS, "existing")
_DEFAULT_TOOL = "virtualenv"  # what older versions of asv chose without conda


def specs(project: Project) -> list[Spec]:
    settings = project.config.asv
    default_tool = _DEFAULT_TOOL if project.config.path else "uv"
    configured, _, chosen_python = (settings.get("environment_type") or default_tool).partition(":")
    chosen_python = project.config.settings.python or chosen_python
    if configured not in _TOOLS:
        raise TrackError(f"unknown environment_type {configured!r}: {nearest_hint(configured, _TOOLS)}")
    _warn_of_ignored(settings)
    pythons = [chosen_python] if chosen_python else settings.get("pythons") or [OUR_PYTHON]
    if configured == "existing" or pythons == ["same"]:
        if not project.releases:
            return [_existing(project, chosen_python or "same")]
        configured, pythons = "uv", [OUR_PYTHON]  # a release has to be installed somewhere
    entries = asv_adapter.matrix_entries(settings, configured, pythons, bool(chosen_python))
    if not entries:
        raise TrackError('"exclude" in the config leaves no environment')
    if configured in _CONDA_TOOLS and (conda := _find_conda()):
        return [_spec(project, configured, entry, conda) for entry in entries]
    if project.config.settings.python:
        _require_python(pythons[0])
    return _virtual_specs(project, configured, entries)


def uv_spec(project: Project, entry: MatrixEntry) -> Spec:
    """Exactly this entry, for plain asv, which has named it already."""
    return _spec(project, "uv", entry, _require_python(entry.python))


def _warn_of_ignored(settings: Mapping[str, Any]) -> None:
    if os.environ.get("ASV_RUNNER_PATH"):
        log.warning("ASV_RUNNER_PATH has no effect: install that asv_runner beside mlperf-track instead.")
    if settings.get("dvcs") not in (None, "git"):
        log.warning("'dvcs' has no effect: only git is supported.")
    for key in ("build_cache_size", "wheel_cache_size"):
        if settings.get(key) is not None and settings[key] < PAIR:
            log.warning("%r can't be under %d: the builds of both sides of a comparison are kept.", key, PAIR)


def _require_python(version: str) -> str:
    if not (executable := find_python(version)):
        raise TrackError(f"Python {version} is not installed here: `uv python install {version}` adds it")
    return executable


def _virtual_specs(project: Project, configured: str, entries: list[MatrixEntry]) -> list[Spec]:
    tool = "uv" if configured in _CONDA_TOOLS else configured
    missing = sorted({entry.python for entry in entries if not find_python(entry.python)})
    usable = [entry for entry in entries if entry.python not in missing]
    usable = usable or [replace(entry, python=OUR_PYTHON) for entry in entries]
    found = [_spec(project, tool, entry, find_python(entry.python)) for entry in usable]
    unique = {spec.testbed.env_name: spec for spec in found}
    absent = [configured] * (tool != configured) + [f"Python {python}" for python in missing]
    unused = [key for key in ("conda_channels", "conda_environment_file") if project.config.asv.get(key)]
    if tool != configured and unused:
        log.warning("Without conda, these settings have no effect: %s.", ", ".join(unused))
    if absent:
        remedy = f" `uv python install {' '.join(missing)}` adds Python." if missing else ""
        used = " and ".join(dict.fromkeys(f"{tool}-py{entry.python}" for entry in usable))
        log.warning("Not installed here: %s. Measuring in %s, under that name.%s", ", ".join(absent), used, remedy)
    return list(unique.values())


def _spec(project: Project, tool: str, entry: MatrixEntry, executable: str) -> Spec:
    settings = project.config.settings
    run_vars = {name: value for name, value in entry.run_vars.items() if name not in settings.env}
    entry = replace(entry, build_vars={**entry.build_vars, **settings.env}, run_vars=run_vars)
    named = entry.named_requirements(Pyproject.in_folder(project.config.folder).build_requirements) | _named_additions(
        settings
    )
    name = asv_adapter.environment_name(tool, entry.python, named, entry.env_vars)
    testbed = Testbed(asv_adapter.this_machine(), name, entry.python, named, entry.env_vars)
    return Spec(testbed, tool, executable, tool in _CONDA_TOOLS, entry.requirements, entry.build_vars)


def _named_additions(settings: Settings) -> dict[str, str]:
    """Other packages make another environment, as they do in the matrix: its values and failures are its own."""
    named = {}
    for line in sorted(settings.with_packages):
        plain = re.fullmatch(r"(\w[\w.-]*)(?:==([\w.+]+))?", line.replace(" ", ""))
        name = str(canonicalize_name(plain[1])) if plain else f"with{digest(line.replace(' ', ''))[:6]}"
        named[name] = (plain and plain[2]) or ""
    if settings.with_requirements:
        named[f"requirements{digest(sorted(settings.with_requirements))[:6]}"] = ""
    return named


def _existing(project: Project, python: str) -> Spec:
    settings = project.config.settings
    if settings.with_packages or settings.with_requirements:
        log.warning("An existing environment is measured as it is: 'with' and 'with_requirements' install nothing.")
    found = sys.executable if python == "same" else shutil.which(python)
    if found is None:
        raise TrackError(f"the existing environment's Python, {python!r}, was not found")
    executable = os.path.abspath(found)  # noqa: PTH100 (resolving the link would leave its virtual environment)
    name = asv_adapter.environment_name("existing", executable, {}, settings.env)
    return Spec(Testbed(asv_adapter.this_machine(), name, executable, {}, dict(settings.env)), "existing", executable)


@functools.cache
def find_python(version: str) -> str:
    """Empty if there is none. Downloading one unasked would make the environment's name depend on the network."""
    if version == OUR_PYTHON:
        return os.path.realpath(sys.executable)
    # pyenv's shims answer only for the selected version.
    done = run_uv(["python", "find", "--no-project", "--system", "--", version], Path.cwd(), {"PYENV_VERSION": version})
    return "" if done.code else done.output.splitlines()[-1]


def _find_conda() -> str | None:
    programs = (os.environ.get("CONDA_EXE") or "conda", "mamba", "micromamba")
    return next(filter(None, map(shutil.which, programs)), None)
