"""The user's own files, as a script or a command needs them."""

import contextlib
import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlperf_track.history.command import GitError, run_git
from mlperf_track.model.addresses import is_url
from mlperf_track.model.settings import Config

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side


@dataclass
class Layout:
    """For the worker's `PrivateTree`. Keys are the places to fill."""

    scratch: str
    left_out: list[str]
    folders: list[str] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    data: list[dict[str, Any]] = field(default_factory=list)

    def add_data(self, source: Path, place: Path, paths: list[str]) -> None:
        self.data.append({"source": str(source), "place": str(place), "paths": paths})

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


class WorkingTree:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.start_in = normal(config.folder / config.settings.working_dir)
        repo = None if config.repo is None or is_url(config.repo) else normal(Path(config.repo))
        # With --repo or --releases, the user's folder matches no place in the checkout.
        self.is_measured = repo is not None and self.start_in.is_relative_to(repo)
        own_root = config.folder if self.start_in.is_relative_to(config.folder) else self.start_in
        self.root = repo if repo and self.is_measured else own_root

    @cached_property
    def tracked(self) -> set[Path]:
        """By HEAD, which a cluster's worker has too."""
        return {self.root / path for path in self._git_paths("ls-tree", "-r", "--name-only", "-z", "HEAD")}

    @cached_property
    def untracked(self) -> list[str]:
        """Ignored ones too. A folder stands for all that it holds."""
        return self._git_paths("ls-files", "--others", "--directory", "-z")

    def layout(self, side: "Side") -> Layout:
        config = self._config
        outputs = (config.results_dir, config.html_dir, config.env_dir)
        scratches = side.scratch.root.parent.glob(f"{side.scratch.PREFIX}*")
        return Layout(str(side.scratch.temporary), [str(path) for path in (*outputs, *scratches)])

    def _git_paths(self, *arguments: str) -> list[str]:
        with contextlib.suppress(GitError):  # it has no commit yet
            if self.is_measured:
                return [path for path in run_git(self.root, *arguments).split("\0") if path]
        return []


def normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
