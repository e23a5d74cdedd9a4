"""Whether a commit is a package to build, or code to run where it lies."""

import re
import sys
from collections.abc import Collection
from pathlib import PurePath

from mlperf_track.measure.envs.distributions import STRAY_PACKAGES
from mlperf_track.measure.envs.pyproject import Pyproject
from mlperf_track.model.settings import Settings

_HARNESS_MODULE = re.compile(r"conftest|setup|test_.*|.*_test|__\w+__")


def paths_under(paths: Collection[str], subdir: str) -> set[str]:
    prefix = "" if subdir == "." else f"{subdir}/"
    return {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}


def is_package(paths: Collection[str], pyproject: Pyproject, setup_cfg: str, runner: str) -> bool:
    """For a commit with no setup.py."""
    if pyproject["tool.uv.package"] is False or pyproject["tool.poetry.package-mode"] is False:
        return False
    configures_setuptools = "pyproject.toml" in paths and re.search(r"(?m)^\[(metadata|options)\]", setup_cfg)
    if pyproject["build-system"] is not None or configures_setuptools:
        return True
    # `uv init` gives applications a [project] table, only to list what they need.
    signs = ("tool.setuptools", "project.scripts", "project.entry-points", "project.dynamic")
    installs = any(pyproject[sign] for sign in signs) or any(path.startswith("src/") for path in paths)
    return pyproject["project"] is not None and (installs or runner == "asv")


def top_level_modules(paths: Collection[str], settings: Settings) -> list[str]:
    """Those that must be imported from the commit. Tests and scripts come from the working tree."""
    harness = [*settings.pytest, settings.script or ""]
    from_working_tree = {part.partition(".")[0] for path in harness for part in PurePath(path).parts}
    names = {match[1] for path in paths if (match := re.fullmatch(r"(\w+)(\.py|/__init__\.py)", path))}
    names -= {*STRAY_PACKAGES, *sys.stdlib_module_names, *from_working_tree}
    return sorted(name for name in names if name.isidentifier() and not _HARNESS_MODULE.fullmatch(name))
