"""Write the suite and a config. Whatever exists stays as it is."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlperf_track.adopt import existing_files
from mlperf_track.adopt.bundled import CONFIG_NAME, SUITE_NAME, TEMPLATES, bundle_folder, copy_suite
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.store.config import OUR_KEY, load_config
from mlperf_track.store.files import ignored_folder, write_atomic
from mlperf_track.store.lookup import OWN_FOLDER

# Inside a `benchmarks` that is taken. A new top-level package would break setuptools' search for the library's own.
NESTED_NAME = "ml_suite"
PINS_NAME = "requirements.txt"
EXAMPLE_NAME = "example.py"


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


def scaffold(folder: Path, changes: Changes, *, minimal: bool = False, tests: Sequence[str] = ()) -> Config:
    """`tests` are pytest's paths, as a config in `folder` writes them. With any, there is no asv suite."""
    folder.mkdir(parents=True, exist_ok=True)
    fill = _write_example if minimal else copy_suite
    if path := existing_files.existing_config(folder):
        changes.kept.append(path)
        config = load_config(path)
        if not tests and config.settings.runner == "asv":
            _write_suite(config.benchmark_dir, fill, changes)
        return config
    suite = None if tests else _place_for_suite(folder / SUITE_NAME)
    if suite:
        _write_suite(suite, fill, changes)
    content = _new_config(folder, suite)
    if tests:
        content[OUR_KEY] = {"pytest": list(tests)}
    if (tests or minimal) and (folder / OWN_FOLDER).is_dir():  # go on from what was measured without a config
        content |= {f"{name}_dir": f"{OWN_FOLDER}/{name}" for name in ("results", "html", "env")}
    changes.write(folder / CONFIG_NAME, json.dumps(content, indent=4) + "\n")
    config = load_config(folder / CONFIG_NAME)
    if not config.env_dir.parent.exists():
        ignored_folder(config.env_dir.parent)
    return config


def pytest_paths(given: Sequence[str], folder: Path) -> list[str]:
    """From the working directory to `folder`. Each may end in a node id."""
    paths = []
    for text in given:
        file, separator, test = text.partition("::")
        path = Path(file).expanduser()
        if not file or not path.exists():
            raise TrackError(f"--pytest {text!r}: there is no such file or folder")
        paths.append(os.path.relpath(path.resolve(), folder) + separator + test)
    return paths


def _write_example(suite: Path) -> None:
    suite.mkdir()
    (suite / "__init__.py").touch()
    shutil.copyfile(TEMPLATES / EXAMPLE_NAME, suite / EXAMPLE_NAME)


def _place_for_suite(usual: Path) -> Path:
    for place in (usual, usual / NESTED_NAME):
        if existing_files.is_free(place) or existing_files.is_our_suite(place):
            return place
        if not place.is_dir():
            break
        if existing_files.is_asv_suite(place) and not existing_files.is_our_suite(place / NESTED_NAME):
            return place
    raise TrackError(f"{place} is in the way of the suite: move it, or run init in another folder")


def _write_suite(place: Path, fill: Callable[[Path], None], changes: Changes) -> None:
    """Whole or not at all. Files added to another suite, or to another version of ours, would break it."""
    if not existing_files.is_free(place):
        changes.kept.append(place)
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.parent, prefix=".init-") as scratch:
        copy = Path(scratch, SUITE_NAME)
        fill(copy)
        copy.replace(place)
    changes.written.append(place)


def _new_config(folder: Path, suite: Path | None) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((bundle_folder() / CONFIG_NAME).read_bytes())
    if suite:
        config["benchmark_dir"] = suite.relative_to(folder).as_posix()
    else:
        del config["benchmark_dir"]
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
    has_pins = suite is not None and existing_files.is_our_suite(suite)
    if not (library or has_pins):
        config["project"] = (root or folder).name
    if library or not has_pins:
        del config["build_command"]  # an empty one makes the repository a history of pins
    if has_pins:
        config[OUR_KEY] = ours | {"pins": f"{config['benchmark_dir']}/{PINS_NAME}"}
    return config
