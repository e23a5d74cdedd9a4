"""The suite and the config that come with the tracker."""

import shutil
from pathlib import Path

SUITE_NAME = "benchmarks"
CONFIG_NAME = "asv.conf.json"
TEMPLATES = Path(__file__).with_name("templates")


def bundle_folder() -> Path:
    """Holds both. A wheel has them inside the package, and an editable install beside it."""
    package = Path(__file__).parents[1]
    return package / "_suite" if (package / "_suite").is_dir() else package.parent


def copy_suite(target: Path) -> None:
    no_bytecode = shutil.ignore_patterns("__pycache__")
    shutil.copytree(bundle_folder() / SUITE_NAME, target, ignore=no_bytecode, copy_function=shutil.copyfile)
