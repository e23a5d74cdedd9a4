"""The triage file: what maintainers decided about changes, benchmarks and runs. TOML, for people to edit too."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.store.config import nearest_hint
from mlperf_track.store.files import MEGABYTE, DamagedFileError, check_version, read_text, write_atomic
from mlperf_track.store.writer import writing

FORMAT = 1
_MAX_BYTES = 4 * MEGABYTE
_NEW_FILE = f"# Decisions made with `mlperf-track triage`. Commit this file; you may edit it.\nversion = {FORMAT}\n"

_HASH = re.compile(r"[0-9a-fA-F]{7,64}")


def _check_hashes(*hashes: str | None) -> None:
    for text in hashes:
        if text is not None and not _HASH.fullmatch(text):
            raise ValueError(f"{text!r} is not a commit's hash, or its first 7 digits or more")


class Remark(msgspec.Struct, omit_defaults=True):
    """About the changes at one commit."""

    commit: str
    since: str | None = None  # the last commit that was measured before it
    note: str = ""
    benchmarks: dict[str, float] = {}  # label → the change as it was seen, in percent. Empty: all at this very commit

    def __post_init__(self) -> None:
        _check_hashes(self.commit, self.since)


class Mute(msgspec.Struct, omit_defaults=True):
    bench: str
    note: str = ""

    def __post_init__(self) -> None:
        try:
            re.compile(self.bench)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"{self.bench!r} is not a regular expression: {error}") from None

    def matches(self, label: str) -> bool:
        return self.bench == label or re.search(self.bench, label) is not None


class Exclusion(msgspec.Struct, omit_defaults=True):
    commit: str
    machine: str | None = None
    note: str = ""

    def __post_init__(self) -> None:
        _check_hashes(self.commit)


Entry = Remark | Mute | Exclusion
_SECTIONS: dict[str, type[Entry]] = {"accept": Remark, "note": Remark, "mute": Mute, "exclude": Exclusion}


class Decisions(msgspec.Struct):
    accept: list[Remark] = []
    note: list[Remark] = []
    mute: list[Mute] = []
    exclude: list[Exclusion] = []

    def entries(self) -> list[tuple[str, Entry]]:
        """With their sections, in the order that numbers them."""
        return [(section, entry) for section in _SECTIONS for entry in getattr(self, section)]

    def mutes(self, label: str) -> bool:
        return any(mute.matches(label) for mute in self.mute)

    def excludes(self, commit_hash: str, machine: str) -> bool:
        return any(
            commit_hash.startswith(exclusion.commit.lower()) and exclusion.machine in (None, machine)
            for exclusion in self.exclude
        )


def triage_path(config: Config) -> Path:
    """`triage.toml` beside the config. A project that is tracked in `results-x` has `triage-x.toml`."""
    configured = Path(config.asv.get("results_dir") or "results").name
    name = config.results_dir.name
    suffix = name.removeprefix(configured) if name.startswith(f"{configured}-") else ""
    return (config.triage_dir or config.folder) / f"triage{suffix}.toml"


def load_decisions(config: Config) -> Decisions:
    path = triage_path(config)
    return _parse(read_text(path, _MAX_BYTES), path) if path.exists() else Decisions()


def add_entry(config: Config, section: str, entry: Entry) -> bool:
    """Says whether it was new."""
    import tomlkit

    with _editing(config) as (document, decisions):
        if (section, entry) in decisions.entries():
            return False
        document.setdefault(section, tomlkit.aot()).append(msgspec.to_builtins(entry))
        return True


def remove_entry(config: Config, number: int) -> tuple[str, Entry]:
    """Remove the entry with this number, counted from 1."""
    with _editing(config) as (document, decisions):
        entries = decisions.entries()
        if not 1 <= number <= len(entries):
            raise TrackError(f"there is no entry {number}: see `mlperf-track triage list`")
        section = entries[number - 1][0]
        del document[section][sum(earlier == section for earlier, _ in entries[: number - 1])]
        return entries[number - 1]


@contextmanager
def _editing(config: Config) -> Iterator[tuple[Any, Decisions]]:
    import tomlkit  # keeps comments and layout; slower to load than tomllib, so only for writing

    path = triage_path(config)
    with writing(config.results_dir):
        old = read_text(path, _MAX_BYTES) if path.exists() else _NEW_FILE
        decisions = _parse(old, path)
        document = tomlkit.parse(old)
        yield document, decisions
        new = tomlkit.dumps(document)
        _parse(new, path)
        if new != old:
            write_atomic(path, new.encode(errors="replace"))


def _parse(text: str, path: Path) -> Decisions:
    try:
        content = tomllib.loads(text)
        check_version(path, content.get("version"), FORMAT)
        _check_keys(content)
        return msgspec.convert(content, Decisions)
    except RecursionError:
        raise DamagedFileError(path, "it is nested too deeply") from None
    except (ValueError, OverflowError) as error:
        raise DamagedFileError(path, str(error).replace("`$.", "`")) from None


def _check_keys(content: dict[str, Any]) -> None:
    for section, entries in content.items():
        if section == "version":
            continue
        if section not in _SECTIONS:
            raise ValueError(f"unknown section {section!r}: {nearest_hint(section, _SECTIONS)}")
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise ValueError(f"each entry must start with [[{section}]], in double brackets")
        valid = _SECTIONS[section].__struct_fields__
        for key in (key for entry in entries for key in entry if key not in valid):
            raise ValueError(f"unknown key {key!r} in [[{section}]]: {nearest_hint(key, valid)}")
