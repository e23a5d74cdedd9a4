"""Write the suite and a config. Whatever exists stays as it is."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlperf_track.adopt import existing_files
from mlperf_track.adopt.bundled import CONFIG_NAME, SUITE_NAME, bundle_folder
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.store.config import OUR_KEY, load_config
from mlperf_track.store.files import ignored_folder, write_atomic

# Inside a `benchmarks` that is taken. A new top-level package would break setuptools' search for the library's own.
NESTED_NAME = "ml_suite"
PINS_NAME = "requirements.txt"


@dataclass
class Changes:
    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)

    def write(self, path: Path, text: str) -> None:
        if os.path.lexists(path):
            self.kept.append(path)
        else:
            write_atomic(path, text)
            self.written.append(path)


def scaffold(folder: Path, changes: Changes) -> Config:
    folder.mkdir(parents=True, exist_ok=True)
    if path := existing_files.existing_config(folder):
        changes.kept.append(path)
        config = load_config(path)
        _write_suite(config.benchmark_dir, changes)
        return config
    suite = _place_for_suite(folder / SUITE_NAME)
    _write_suite(suite, changes)
    changes.write(folder / CONFIG_NAME, json.dumps(_new_config(folder, suite), indent=4) + "\n")
    config = load_config(folder / CONFIG_NAME)
    if not config.env_dir.parent.exists():
        ignored_folder(config.env_dir.parent)
    return config


def _place_for_suite(usual: Path) -> Path:
    for place in (usual, usual / NESTED_NAME):
        if existing_files.is_free(place) or existing_files.is_our_suite(place):
            return place
        if not place.is_dir():
            break
        if existing_files.is_asv_suite(place) and not existing_files.is_our_suite(place / NESTED_NAME):
            return place
    raise TrackError(f"{place} is in the way of the suite: move it, or run init in another folder")


def _write_suite(place: Path, changes: Changes) -> None:
    """Whole or not at all. Files added to another suite, or to another version of ours, would break it."""
    if not existing_files.is_free(place):
        changes.kept.append(place)
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.parent, prefix=".init-") as scratch:
        copy = Path(scratch, SUITE_NAME)
        no_bytecode = shutil.ignore_patterns("__pycache__")
        shutil.copytree(bundle_folder() / SUITE_NAME, copy, ignore=no_bytecode, copy_function=shutil.copyfile)
        copy.replace(place)
    changes.written.append(place)


def _new_config(folder: Path, suite: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((bundle_folder() / CONFIG_NAME).read_bytes())
    config["benchmark_dir"] = suite.relative_to(folder).as_posix()
    ours = config.pop(OUR_KEY)
    root = existing_files.repository_root(folder)
    library = root and existing_files.library_folder(folder, root)
    if root:
        config["repo"] = os.path.relpath(root, folder)
        if url := existing_files.commit_url(root):
            config["show_commit_url"] = url
    if root and library:
        config["project"] = existing_files.library_name(library)
        if library != root:
            config["repo_subdir"] = library.relative_to(root).as_posix()
    has_pins = existing_files.is_our_suite(suite)
    if library or not has_pins:
        del config["build_command"]  # an empty one makes the repository a history of pins
    if has_pins:
        config[OUR_KEY] = ours | {"pins": f"{config['benchmark_dir']}/{PINS_NAME}"}
    return config
