"""Requirements as users write them: in files that include others, with paths, and naming the library itself."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.envs.requirements import is_option, logical_lines, name_of
from mlperf_track.model.errors import TrackError
from mlperf_track.store.files import write_atomic

_FILE_OPTION = re.compile(r"(-[rcef]|--(?:requirement|constraint|editable|find-links)\b)[ =]*(.+)")
_SHORT_OPTIONS = {"--requirement": "-r", "--constraint": "-c", "--editable": "-e", "--find-links": "-f"}
_PATH = re.compile(r"(?:[\w.-]+ ?@ ?(?=file:|\.))?(?P<path>.+?)(?:#egg=[\w.-]+)?(?:\[(?P<extras>[^\]]*)\])?")
_REMOTE = re.compile(r"(?<![\w+])(?!file:)[\w+]+://")
_ARCHIVES = (".whl", ".zip", ".tar.gz")


@dataclass
class Needs:
    lines: list[str] = field(default_factory=list)  # for the resolver
    extras: list[str] = field(default_factory=list)  # the library's own
    folders: list[str] = field(default_factory=list)  # other packages in the repository, relative to its root


@dataclass(frozen=True)
class NeedsReader:
    read: Callable[[Path], str]
    folder: Path  # relative paths of packages start here, as pip's do in its working directory
    root: Path  # the repository's working tree
    library: Path  # the folder in it that is built
    names: frozenset[str]  # what the library is called
    cache: Path

    def needs(self, lines: Iterable[str] = (), files: Iterable[Path] = ()) -> Needs:
        found = Needs()
        for line in lines:
            self._add(found, line.strip(), self.folder, ())
        for path in files:
            self._add_file(found, path, ())
        return found

    def _add_file(self, found: Needs, path: Path, including: tuple[Path, ...]) -> None:
        path = Path(os.path.normpath(path))
        if path in including:
            raise TrackError(f"the requirements file {path} includes itself")
        for line in logical_lines(self.read(path)):
            self._add(found, line, path.parent, (*including, path))

    def _add(self, found: Needs, line: str, beside: Path, including: tuple[Path, ...]) -> None:
        match = _FILE_OPTION.fullmatch(line)
        option, value = (_SHORT_OPTIONS.get(match[1], match[1]), match[2].strip("\"'")) if match else ("", line)
        if _REMOTE.search(value):
            self._add_requirement(found, value if option == "-e" else line)
        elif option == "-r":
            self._add_file(found, beside / value, including)
        elif option == "-c":
            constraints = Needs()
            self._add_file(constraints, beside / value, including)
            found.lines.append(f"-c {self._kept(constraints.lines)}")
        elif option == "-f":
            found.lines.append(f"--find-links {(beside / _local(value)).resolve().as_uri()}")
        elif option == "-e" or _is_path(value):
            self._add_path(found, value)
        else:
            self._add_requirement(found, line)

    def _add_requirement(self, found: Needs, line: str) -> None:
        if is_option(line) or _REMOTE.match(line):
            found.lines.append(line)
            return
        try:
            requirement = Requirement(line.partition(" --")[0])
        except InvalidRequirement:
            raise TrackError(f"{line!r} is not a requirement, such as 'numpy>=2' or '.[test]'") from None
        if name_of(line) in self.names:
            found.extras += map(canonicalize_name, sorted(requirement.extras))
        else:
            found.lines.append(line)

    def _add_path(self, found: Needs, text: str) -> None:
        match = _PATH.fullmatch(text.partition(";")[0].strip())
        if match is None:
            raise TrackError(f"{text!r} is not a requirement, such as 'numpy>=2' or '.[test]'")
        path = (self.folder / _local(match["path"])).resolve()
        extras = [str(canonicalize_name(name)) for name in re.findall(r"[\w.-]+", match["extras"] or "")]
        suffix = f"[{','.join(extras)}]" if extras else ""
        if path == self.library or Path(match["path"]) == Path():
            found.extras += extras
        elif path.is_relative_to(self.root) and not path.name.endswith(_ARCHIVES):
            found.folders.append(f"{path.relative_to(self.root)}{suffix}")
        else:
            found.lines.append(f"{path.as_uri()}{suffix}")

    def _kept(self, constraints: list[str]) -> str:
        """Named by its content, so that a changed constraint is a new question for the resolver."""
        path = self.cache / "constraints" / f"{digest(constraints)}.txt"
        if not path.exists():
            write_atomic(path, "\n".join(constraints))
        return path.as_uri()


def _is_path(text: str) -> bool:
    start = re.split(r"[;\[]", text)[0].strip()
    return not is_option(text) and (start.startswith((".", "file:")) or "/" in start or start.endswith(_ARCHIVES))


def _local(text: str) -> str:
    return url2pathname(urlsplit(text).path) if text.startswith("file:") else text
