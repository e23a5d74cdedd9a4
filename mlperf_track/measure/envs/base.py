"""What every kind of environment offers."""

import hashlib
import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from mlperf_track.model.benchmarks import Testbed
from mlperf_track.model.errors import TrackError
from mlperf_track.project import Project
from mlperf_track.reach.contents import Contents

Overrides = Mapping[str, str | None]  # package → the version to force; None: absent


@dataclass(frozen=True)
class ExpectedModule:
    root: Path  # the folder that it must be imported from
    files: dict[str, str]  # path under `root` → the SHA-256 that the commit gives it


@dataclass(frozen=True)
class Installation:
    python: Path
    env: dict[str, str]  # the whole process environment
    dependencies: dict[str, str]
    expected: dict[str, ExpectedModule]  # by top-level module
    checkout: Path | None = None  # the commit's files, clean and private to this slot; None in an existing environment
    from_checkout: bool = False  # the commit is no installed package: its code is imported from `checkout`
    site_packages: Path | None = None


@dataclass(frozen=True)
class Spec:
    """One entry of asv's matrix, as this machine can provide it."""

    testbed: Testbed
    tool: str
    executable: str  # the Python, or the conda program that installs it
    is_conda: bool = False
    requirements: Mapping[str, str] = field(default_factory=dict)  # as in the matrix
    build_vars: Mapping[str, str] = field(default_factory=dict)


class Environment(ABC):
    can_install: bool
    measures_here = True  # False where a cluster's workers do: nothing is then built only to tell commits apart

    def __init__(self, project: Project, spec: Spec) -> None:
        self.project = project
        self.spec = spec
        self.testbed = spec.testbed

    @abstractmethod
    def content_key(self, commit_hash: str) -> str:
        """Equal only for commits that are sure to give the cases the same files. It may build the commit."""

    @abstractmethod
    def install(
        self, commit_hash: str, slot: int = 0, overrides: Overrides | None = None
    ) -> AbstractContextManager[Installation]:
        """Hold the commit in slot 0 or 1. Raises BuildError if the commit is at fault, else TrackError."""

    def contents(self, commit_hash: str, *, may_build: bool) -> Contents | None:
        """What the commit gives the cases, file by file. None where that isn't known."""
        return None

    def prefer_slot(self, commit_hash: str) -> int | None:
        """The slot that already holds the commit."""
        return None

    @contextmanager
    def preparing(self, commit_hash: str, slot: int) -> Iterator[None]:
        """Download, build and install while the block runs, which must time nothing and leave that slot alone.

        All that work has ended when the block has. `install` then finds the commit in place, or meets its error.
        """

        def prepare() -> None:
            with suppress(TrackError, OSError), self.install(commit_hash, slot):
                pass

        if not self.can_install or self.prefer_slot(commit_hash) == slot:
            yield
            return
        thread = threading.Thread(target=prepare, daemon=True)
        thread.start()
        try:
            yield
        except Exception:  # not an interruption, which must not wait for a build
            thread.join()
            raise
        thread.join()


def asv_variables(project: Project, spec: Spec, commit_hash: str) -> dict[str, str]:
    return {
        "ASV": "true",
        "ASV_PROJECT": project.name,
        "ASV_CONF_DIR": str(project.config.folder),
        "ASV_ENV_NAME": spec.testbed.env_name,
        "ASV_ENV_TYPE": spec.tool,
        "ASV_COMMIT": commit_hash,
    }


def digest(*parts: object) -> str:
    """A short name for plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
