"""Reads `asv.conf.json`: asv's keys, and ours under "mlperf_track"."""

import dataclasses
import difflib
import json
import logging
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import msgspec

from mlperf_track.model.addresses import is_url
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config, Settings, parse_duration, parse_threshold
from mlperf_track.model.suite_choice import check_suite_settings
from mlperf_track.store.files import MAX_SETTINGS_BYTES, DamagedFileError, check_version, read_text

log = logging.getLogger(__name__)

FILE_NAMES = ("asv.conf.json", "asv.conf.jsonc")
OUR_KEY = "mlperf_track"
_CONFIG_VERSION = 1
_LONGEST_LIST = 10  # of valid names in a message
_NOT_IN_PATHS = re.compile(r"[\x00-\x1f\ud800-\udfff]")

_TEXT = (str, "a string")
_NUMBER = (float, "a number")
_TEXTS = (list[str], "a list of strings")
_OBJECT = (dict[str, Any], "an object")
_OBJECTS = (list[dict[str, Any]], "a list of objects")
_COMMANDS = (list[str] | str, "a list of commands")
_ASV_KEYS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("project", "project_url", "repo", "repo_subdir", "dvcs", "show_commit_url"), _TEXT),
    **dict.fromkeys(("env_dir", "benchmark_dir", "results_dir", "html_dir"), _TEXT),
    **dict.fromkeys(("environment_type", "conda_environment_file", "launch_method"), _TEXT),
    **dict.fromkeys(("version", "hash_length", "install_timeout", "default_benchmark_timeout"), _NUMBER),
    **dict.fromkeys(("build_cache_size", "wheel_cache_size"), _NUMBER),
    **dict.fromkeys(("pythons", "plugins", "conda_channels"), _TEXTS),
    **dict.fromkeys(("matrix", "regressions_first_commits", "regressions_thresholds", OUR_KEY), _OBJECT),
    **dict.fromkeys(("include", "exclude"), _OBJECTS),
    **dict.fromkeys(("build_command", "install_command", "uninstall_command"), _COMMANDS),
    "branches": (list[str | None], "a list of branch names"),
}
_OUR_KEYS = tuple(field.name.removesuffix("_packages") for field in dataclasses.fields(Settings))
_ONE_OR_MORE = ("pytest", "with", "with_requirements")


def load_config(path: Path | None) -> Config:
    """The config at `path`, else the one in the working directory, else asv's defaults."""
    path = _find(Path.cwd()) if path is None else _existing(path)
    if path is None:
        return _config(None, Path.cwd(), {})
    content = _parse(path)
    check_version(path, content.get("version"), _CONFIG_VERSION)
    try:
        _check_asv_keys(content, path)
        return _config(path, path.parent, content)
    except TrackError as error:
        raise TrackError(f"{path}: {error}") from None


def nearest_hint(word: str, valid: Collection[str]) -> str:
    """The end of a message about a mistyped name."""
    few = len(valid) <= _LONGEST_LIST
    close = difflib.get_close_matches(word.lower(), valid, n=1, cutoff=0.5 if few else 0)
    return f"did you mean {close[0]!r}?" if close else f"the valid ones are {', '.join(sorted(valid))}"


def _existing(path: Path) -> Path:
    found = _find(path) if path.is_dir() else path
    if found is None or not found.exists():
        raise TrackError(f"there is no config file at {path}")
    return found.parent.resolve() / found.name


def _find(folder: Path) -> Path | None:
    found = [folder / name for name in FILE_NAMES if (folder / name).exists()]
    if len(found) > 1:
        raise TrackError(f"{folder} has both {' and '.join(FILE_NAMES)}: choose one with --config")
    return found[0] if found else None


def _parse(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_SETTINGS_BYTES)
    try:
        content = _loads(text)
    except RecursionError:
        raise DamagedFileError(path, "it is nested too deeply") from None
    except ValueError as error:
        raise DamagedFileError(path, str(error).replace("<string>:", "line ")) from None
    if not isinstance(content, dict):
        raise DamagedFileError(path, "it holds no JSON object")
    return content


def _loads(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        import json5  # a thousand times slower, so only for files with comments

        return json5.loads(text)


def _check_asv_keys(content: Mapping[str, Any], path: Path) -> None:
    for key, value in content.items():
        if key not in _ASV_KEYS:
            _warn_of_unknown_key(key, path)
        elif value is not None:
            shape, description = _ASV_KEYS[key]
            try:
                msgspec.convert(value, shape)
            except (ValueError, OverflowError):
                raise TrackError(f"{key!r} must be {description}, not {json.dumps(value):.60}") from None
            if key.endswith(("_dir", "repo")) and _NOT_IN_PATHS.search(value):
                raise TrackError(f"{key!r} holds a control character: write a backslash as \\\\ or /")


def _warn_of_unknown_key(key: str, path: Path) -> None:
    """asv accepts any key, and other plugins have their own, so only near misses are named."""
    if key in _OUR_KEYS:
        log.warning("%s: %r has no effect here: move it under %r", path, key, OUR_KEY)
    elif close := difflib.get_close_matches(key.lower(), _ASV_KEYS, n=1, cutoff=0.75):
        log.warning("%s: unknown setting %r: did you mean %r?", path, key, close[0])


def _config(path: Path | None, folder: Path, content: Mapping[str, Any]) -> Config:
    def place(key: str, default: str) -> Path:
        return _absolute(folder, content.get(key) or default)

    repo = content.get("repo") or None
    commit_url = content.get("show_commit_url") or ""
    return Config(
        path=path,
        folder=folder,
        project=content.get("project") or folder.name or "project",
        repo=repo and _location(folder, repo),
        branches=tuple(branch for branch in content.get("branches") or () if branch),
        benchmark_dir=place("benchmark_dir", "benchmarks"),
        results_dir=place("results_dir", "results"),
        html_dir=place("html_dir", "html"),
        env_dir=place("env_dir", "env"),
        show_commit_url="" if commit_url == "#" else commit_url,
        settings=_settings(content.get(OUR_KEY) or {}),
        asv=content,
    )


def _location(folder: Path, repo: str) -> str:
    path = _absolute(folder, repo)
    return repo if is_url(repo) and not os.path.isdir(path) else str(path)  # noqa: PTH112 (Path's can raise)


def _absolute(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111 (Path's raises for ~unknown)


def _settings(given: Mapping[str, Any]) -> Settings:
    for key in given:
        if key not in _OUR_KEYS:
            raise TrackError(f"unknown setting {key!r} under {OUR_KEY!r}: {nearest_hint(key, _OUR_KEYS)}")
    values = {key: value for key, value in given.items() if value is not None}
    if "threshold" in values:
        values["threshold"] = parse_threshold(values["threshold"])
    if isinstance(values.get("timeout"), str):
        values["timeout"] = parse_duration(values["timeout"], "'timeout'")
    values |= {key: [values[key]] for key in _ONE_OR_MORE if isinstance(values.get(key), str)}
    if "with" in values:
        values["with_packages"] = values.pop("with")
    try:
        settings = msgspec.convert(values, Settings)
    except ValueError as error:
        raise TrackError(str(error).replace("`$.", f"`{OUR_KEY}.")) from None
    check_suite_settings(settings)
    _check_renames(settings.renames)
    return settings


def _check_renames(renames: Mapping[str, str]) -> None:
    for start in renames:
        name, seen = start, set()
        while name in renames:
            if name in seen:
                raise TrackError(f"'renames' leads from {start!r} in a circle")
            seen.add(name)
            name = renames[name]
