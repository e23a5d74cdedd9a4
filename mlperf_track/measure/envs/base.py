"""What every kind of environment offers."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from mlperf_track.model.benchmarks import Testbed
from mlperf_track.project import Project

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

    def __init__(self, project: Project, spec: Spec) -> None:
        self.project = project
        self.spec = spec
        self.testbed = spec.testbed

    @abstractmethod
    def content_key(self, commit_hash: str) -> str:
        """Equal only for commits that are sure to give the cases the same files."""

    @abstractmethod
    def install(
        self, commit_hash: str, slot: int = 0, overrides: Overrides | None = None
    ) -> AbstractContextManager[Installation]:
        """Hold the commit in slot 0 or 1. Raises BuildError if the commit is at fault, else TrackError."""

    def prefer_slot(self, commit_hash: str) -> int | None:
        """The slot that already holds the commit."""
        return None

    def _asv_variables(self, commit_hash: str) -> dict[str, str]:
        return {
            "ASV": "true",
            "ASV_PROJECT": self.project.name,
            "ASV_CONF_DIR": str(self.project.config.folder),
            "ASV_ENV_NAME": self.testbed.env_name,
            "ASV_ENV_TYPE": self.spec.tool,
            "ASV_COMMIT": commit_hash,
        }


def digest(*parts: object) -> str:
    """A short name for plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
