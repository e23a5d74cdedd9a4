"""Watches what a build does with a commit's files, in every step and child process."""

import contextlib
import json
import logging
import os
import posixpath
import re
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inotify_simple import INotify, flags  # type: ignore[import-untyped,unused-ignore]

log = logging.getLogger(__name__)

# The kernel merges equal events in a row, so closes keep the opens apart.
_MASK = flags.OPEN | flags.CLOSE_NOWRITE | flags.CLOSE_WRITE
_POLL_MILLISECONDS = 10
# Any other git command can fetch a file's content from the history, without opening the file.
_GIT_WITHOUT_CONTENT = frozenset(
    {"branch", "config", "describe", "log", "ls-files", "remote", "rev-list", "rev-parse", "status", "symbolic-ref"}
    | {"check-attr", "check-ignore", "tag", "update-index", "version"}
)

_HOOK = Path(__file__).with_name("build_hook.py")
# Not as a script, whose folder would be on the backend's path.
_RUN_HOOK = "import runpy, sys; del sys.path[0], sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"


@dataclass(frozen=True)
class Observed:
    """Paths start at the repository's root, which is ''."""

    used: frozenset[str]  # opened by more than a copy into the wheel; for a folder, listed by more than the backend
    packed: dict[str, list[str]]  # file → its names in the wheel
    described: frozenset[str]  # pyproject.toml and the README, where the backend read them
    listed: frozenset[str]  # folders, by the backend
    probed: frozenset[str]  # asked about by the project's code, or sought in vain


class Observer:
    def __init__(self, root: Path, files: Collection[str], scratch: Path) -> None:
        self._root = root
        self._files = files
        self._report = scratch / "opens.jsonl"
        self._git_trace = scratch / "git.trace"
        self._inotify: INotify | None = None
        self._paths: dict[int, list[str]] = defaultdict(list)  # by watch; a link shares its target's
        self._opens: Counter[int] = Counter()
        self._complete = False
        self.variables = {"GIT_TRACE2": str(self._git_trace)}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Where files can't be watched, the block runs all the same, and `observed` is None."""
        with contextlib.ExitStack() as stack:
            try:
                self._start(stack)
            except OSError as error:
                log.warning("Cannot watch the build, so other commits can't reuse it: %s", error.strerror)
            yield

    @property
    def descriptors(self) -> list[int]:
        return [self._inotify.fileno()] if self._inotify else []

    def hooked(self, command: Sequence[str]) -> list[str]:
        """A Python and its script, made to report. It needs `descriptors`."""
        python, *script = command
        if self._inotify is None:
            return list(command)
        return [python, "-c", _RUN_HOOK, *map(str, [_HOOK, self._inotify.fileno(), int(_MASK), self._report]), *script]

    def observed(self) -> Observed | None:
        """None if the build may have read something unseen."""
        if not self._complete:
            return None
        commands = re.findall(r" cmd_name (\S+) ", self._git_trace.read_text(errors="replace"))
        if unseen := set(commands) - _GIT_WITHOUT_CONTENT:
            log.debug("The build ran git %s, so other commits can't reuse it", ", ".join(sorted(unseen)))
            return None
        reports = defaultdict(list)
        for kind, *fields in map(json.loads, self._report.read_text().splitlines()):
            reports[kind].append(fields)
        return self._account(reports)

    def _start(self, stack: contextlib.ExitStack) -> None:
        if sys.platform != "linux":
            return
        for path in (self._report, self._git_trace):
            path.write_text("")
        inotify = stack.enter_context(INotify())
        for name in sorted({*self._files, *folders_of(self._files)}):
            if (self._root / name).exists():
                self._paths[inotify.add_watch(self._root / name, _MASK)].append(name)
        self._inotify, self._complete = inotify, True
        finished = threading.Event()
        counter = threading.Thread(target=self._count, args=(inotify, finished), daemon=True)
        counter.start()
        stack.callback(counter.join)
        stack.callback(finished.set)

    def _count(self, inotify: INotify, finished: threading.Event) -> None:
        last = False
        while not last:
            last = finished.wait(_POLL_MILLISECONDS / 1000)
            for event in inotify.read(timeout=0):
                if event.mask & flags.Q_OVERFLOW:
                    self._complete = False
                elif event.mask & flags.OPEN and not event.name:  # a folder's watch also tells of its files
                    self._opens[event.wd] += 1

    def _account(self, reports: dict[str, list[list[Any]]]) -> Observed:
        """A copy stands for its original: whoever uses the one has used the other."""
        origins: dict[int, set[int]] = defaultdict(set, {watch: {watch} for watch in self._paths})
        unexplained = self._opens.copy()
        for source, copy in reports["copy"]:
            if copy > 0 and copy not in self._paths:
                unexplained.subtract([source, copy])
                origins[copy] |= origins[source]
        unexplained.subtract(watch for kind in ("pack", "list", "describe") for watch, *_ in reports[kind])

        def paths(watches: Collection[int]) -> frozenset[str]:
            return frozenset(path for watch in watches for origin in origins[watch] for path in self._paths[origin])

        packed = defaultdict(list)
        for watch, name in reports["pack"]:
            for path in paths([watch]):
                packed[path].append(name)
        overwritten = [watch for watch, sources in origins.items() if len(sources) > 1]
        probed = (os.path.relpath(path, self._root) for (path,) in reports["probe"])
        return Observed(
            used=paths([*(watch for watch, count in unexplained.items() if count), *overwritten]),
            packed=dict(packed),
            described=paths([watch for (watch,) in reports["describe"]]),
            listed=paths([watch for (watch,) in reports["list"]]),
            probed=frozenset(path for path in probed if not path.startswith("../")),
        )


def folders_of(paths: Collection[str]) -> set[str]:
    folders = {""}
    for path in paths:
        while (path := posixpath.dirname(path)) not in folders:
            folders.add(path)
    return folders
