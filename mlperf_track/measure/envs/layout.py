"""Whether a commit is a package to build, or code to run where it lies."""

import re
import sys
import tomllib
from collections.abc import Collection
from pathlib import PurePath
from typing import Any

from mlperf_track.measure.envs.distributions import STRAY_PACKAGES
from mlperf_track.model.settings import Settings

_HARNESS_MODULE = re.compile(r"conftest|setup|test_.*|.*_test|__\w+__")


def paths_under(paths: Collection[str], subdir: str) -> set[str]:
    prefix = "" if subdir == "." else f"{subdir}/"
    return {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}


def is_package(paths: Collection[str], pyproject: str, setup_cfg: str, runner: str) -> bool:
    try:
        content = tomllib.loads(pyproject)
    except tomllib.TOMLDecodeError:
        return True  # the build will say what is wrong
    if "setup.py" in paths:
        return True
    if table(content, "tool.uv.package") is False or table(content, "tool.poetry.package-mode") is False:
        return False
    if "build-system" in content or (pyproject and re.search(r"(?m)^\[(metadata|options)\]", setup_cfg)):
        return True
    # `uv init` gives applications a [project] table, only to list what they need.
    signs = ("tool.setuptools", "project.scripts", "project.entry-points", "project.dynamic")
    installs = any(table(content, sign) for sign in signs) or any(path.startswith("src/") for path in paths)
    return "project" in content and (installs or runner == "asv")


def declared_requirements(pyproject: str, extras: Collection[str]) -> list[str]:
    content = tomllib.loads(pyproject)
    optional = table(content, "project.optional-dependencies") or {}
    chosen = [lines for name, lines in optional.items() if re.sub(r"[-_.]+", "-", name).lower() in extras]
    return [str(line) for lines in [table(content, "project.dependencies") or (), *chosen] for line in lines]


def top_level_modules(paths: Collection[str], settings: Settings) -> list[str]:
    """Those that must be imported from the commit. Tests and scripts come from the working tree."""
    harness = [*settings.pytest, settings.script or ""]
    from_working_tree = {part.partition(".")[0] for path in harness for part in PurePath(path).parts}
    names = {match[1] for path in paths if (match := re.fullmatch(r"(\w+)(\.py|/__init__\.py)", path))}
    names -= {*STRAY_PACKAGES, *sys.stdlib_module_names, *from_working_tree}
    return sorted(name for name in names if name.isidentifier() and not _HARNESS_MODULE.fullmatch(name))


def table(content: Any, path: str) -> Any:
    for key in path.split("."):
        content = content.get(key) if isinstance(content, dict) else None
    return content
