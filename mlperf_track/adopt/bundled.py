"""The suite and the config that come with the tracker."""

from pathlib import Path

SUITE_NAME = "benchmarks"
CONFIG_NAME = "asv.conf.json"


def bundle_folder() -> Path:
    """Holds both. A wheel has them inside the package, and an editable install beside it."""
    package = Path(__file__).parents[1]
    return package / "_suite" if (package / "_suite").is_dir() else package.parent
