"""Which package indexes count: by uv's settings, a requirements file's options, and then pip's settings."""

import configparser
import functools
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from mlperf_track.history.command import without_credentials
from mlperf_track.model.errors import TrackError

PYPI = "https://pypi.org/simple"
_MAIN_INDEX = re.compile(r"(-i|--index-url|--no-index)\b")
_INDEX_OPTION = re.compile(r"(-[if]|--index-url|--extra-index-url|--find-links|--no-index)\b")
_TRUE = ("1", "true", "yes", "on")


@dataclass(frozen=True)
class IndexSettings:
    """What uv must be told, to look where the user expects."""

    options: list[str]  # lines to put before the requirements
    variables: dict[str, str]


@dataclass(frozen=True)
class Sources:
    indexes: list[str]  # in the order of search
    links: list[str]  # folders or pages of files
    merged: bool  # all indexes count, and not only the first that has the package
    variables: Mapping[str, str]


def index_settings(folder: Path, lines: Sequence[str], env: Mapping[str, str]) -> IndexSettings:
    """`folder` is where uv looks for its settings, and `lines` are those of a requirements file."""
    pip = _pip_settings(env)
    adds_index = any(line.startswith("--extra-index-url") for line in lines)
    if not (adds_index or pip.keys() & {"index-url", "extra-index-url", "find-links", "no-index"}):
        return IndexSettings([], {})
    own = _ask_uv(folder, (), frozenset(env.items()))
    has_default = own["--index-url"] != [PYPI] or env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL")
    if has_default:
        pip = {}
    options = _options(pip, names_index=any(map(_MAIN_INDEX.match, lines)))
    variables = {"SSL_CERT_FILE": pip.get("cert"), "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split())}
    if (adds_index or "extra-index-url" in pip) and not own["--extra-index-url"]:
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # these settings were written for pip, which merges
    return IndexSettings(options, {name: value for name, value in variables.items() if value and name not in env})


def sources(folder: Path, lines: Sequence[str]) -> Sources:
    settings = index_settings(folder, lines, os.environ)
    options = (*settings.options, *filter(_INDEX_OPTION.match, lines))
    env = {**os.environ, **settings.variables}
    found = _ask_uv(folder, options, frozenset(env.items()))
    indexes = [] if "--no-index" in options else [*found["--extra-index-url"], *found["--index-url"]]
    merged = env.get("UV_INDEX_STRATEGY", "").startswith("unsafe")
    return Sources(list(dict.fromkeys(indexes)), found["--find-links"], merged, env)


def _options(pip: Mapping[str, str], names_index: bool) -> list[str]:
    links = [f"--find-links {os.path.expanduser(link)}" for link in pip.get("find-links", "").split()]  # noqa: PTH111
    if pip.get("no-index", "").lower() in _TRUE and not names_index:
        return ["--no-index", *links]
    extra = pip.get("extra-index-url", "").split()
    if names_index:
        return [*(f"--extra-index-url {url}" for url in extra), *links]
    main = pip.get("index-url", PYPI)
    # uv asks extra indexes first. A release that several have is to come from the main one.
    extra = [main, *extra] if extra else []
    return [f"--index-url {main}", *(f"--extra-index-url {url}" for url in extra), *links]


def _pip_settings(env: Mapping[str, str]) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    for path in _pip_files(env):
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeDecodeError) as error:
            raise TrackError(f"{path} is not a valid settings file of pip's ({type(error).__name__})") from None
    written = [item for section in ("global", "install") if section in parser for item in parser.items(section)]
    exported = [(name.removeprefix("PIP_"), value) for name, value in env.items() if name.startswith("PIP_")]
    values = ((key, value.strip().strip("\"'")) for key, value in [*written, *exported])
    return {key.lower().replace("_", "-"): value for key, value in values if value}


def _pip_files(env: Mapping[str, str]) -> list[Path]:
    """Later ones win: https://pip.pypa.io/en/stable/topics/configuration/"""
    named = env.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    home = Path(env.get("HOME", ""))
    system = [*(Path(folder, "pip") for folder in (env.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")), Path("/etc")]
    user = [home / ".pip", Path(env.get("XDG_CONFIG_HOME") or home / ".config", "pip")]
    if sys.platform == "darwin":
        system.append(Path("/Library/Application Support/pip"))
        user.append(home / "Library/Application Support/pip")
    folders = [*system, *([] if named and Path(named).exists() else user), Path(sys.prefix)]
    return [*(folder / "pip.conf" for folder in folders), *([Path(named)] if named else [])]


@functools.lru_cache(maxsize=16)
def _ask_uv(folder: Path, options: tuple[str, ...], env: frozenset[tuple[str, str]]) -> dict[str, list[str]]:
    """uv has many variables and files that set an index."""
    flags = "--emit-index-url", "--emit-find-links", "--no-header", "--offline", "--color=never"
    command = [find_uv_bin(), "pip", "compile", "-", "--python", sys.executable, *flags]
    done = subprocess.run(command, cwd=folder, env=dict(env), input="\n".join(options), capture_output=True, text=True)
    if done.returncode:
        raise TrackError(f"uv names no package index: {without_credentials(' '.join(done.stderr.split()))}")
    emitted = [line.split(maxsplit=1) for line in done.stdout.splitlines()]
    names = "--index-url", "--extra-index-url", "--find-links"
    return {name: [words[1] for words in emitted if words[:1] == [name]] for name in names}
