"""A folder with one Python environment, which one process at a time turns into what it needs."""

import contextlib
import dataclasses
import itertools
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import Distribution
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from mlperf_track.history.checkout import check_out
from mlperf_track.history.git import Repository
from mlperf_track.measure.envs.base import Spec, digest
from mlperf_track.measure.envs.bytecode import Bytecode
from mlperf_track.measure.envs.conda import conda_packages
from mlperf_track.measure.envs.distributions import (
    installed,
    is_from_index,
    proofs,
    recorded,
    recorded_modules,
    versions,
)
from mlperf_track.measure.envs.installing import Installer
from mlperf_track.measure.envs.inventory import Inventory
from mlperf_track.measure.envs.observation import folders_of
from mlperf_track.measure.envs.programs import clean_environment, install_timeout, run_program
from mlperf_track.model.errors import BuildError
from mlperf_track.project import Project
from mlperf_track.store.files import write_atomic

PAIR = 2


@dataclass(frozen=True)
class SlotState:
    content: str = ""  # names what is installed; empty if that is unknown
    dependencies: dict[str, str] = field(default_factory=dict)
    proofs: dict[str, dict[str, str]] = field(default_factory=dict)  # module → path → SHA-256
    synced: str = ""  # names the requirements of the last sync, if only a wheel has been installed since
    origin: str = ""  # what the environment was created from, and where
    generated: list[str] = field(default_factory=list)  # what commands wrote in the environment, outside any package


class Slot:
    def __init__(self, project: Project, spec: Spec, purpose: str, number: int) -> None:
        self._config = project.config
        self._spec = spec
        self._bytecode = Bytecode(project.cache / "bytecode")
        self.folder = project.cache.resolve() / "slots" / f"{purpose}-{digest(spec.testbed.env_name)[:8]}-{number}"
        self.prefix = self.folder / "env"
        self.checkout = self.folder / "project"
        self.output = self.folder / "output"  # asv's build_cache_dir
        self.python = self.prefix / "bin" / "python"
        self.installer = Installer(project.config, spec, self.python, self.folder / "uv")
        conda = dataclasses.asdict(conda_packages(self._config, spec)) if spec.is_conda else None
        self._origin = digest(str(self.folder), spec.executable, conda)
        self._state_file = self.folder / "state.json"
        self._files = Inventory(self.prefix, self.folder / "env.json")
        self.checkout_files = Inventory(self.checkout, self.folder / "project.json")
        self._before: SlotState | None = None  # set while a change is under way
        self.temporary = ""  # for one commit's build and installation
        self._synced = ""
        self._ran_commands = False

    @property
    def site_packages(self) -> Path:
        return next(self.prefix.glob("lib/*/site-packages")).resolve()

    def distributions(self) -> dict[str, Distribution]:
        return installed([self.site_packages])

    def state(self) -> SlotState | None:
        """None if it is new, was moved, or was interrupted while changing."""
        with contextlib.suppress(OSError, ValueError):
            state = msgspec.json.decode(self._state_file.read_bytes(), type=SlotState)
            if state.origin == self._origin and self.python.exists():
                return state
        return None

    def tidy(self) -> None:
        """Remove what the last user left in the environment. If it altered files, all is created anew."""
        if self.state() and self._files.restore():
            self._bytecode.prepare(self.site_packages)
        else:
            self._state_file.unlink(missing_ok=True)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """The block installs, and `save` follows. If it is cut short midway, the slot is created anew next time."""
        try:
            with tempfile.TemporaryDirectory(prefix="mlperf-track-", ignore_cleanup_errors=True) as self.temporary:
                yield
        except BuildError:
            if self._before is not None:
                self._synced = ""
                self.save("")
            raise

    def begin_change(self, by_command: bool = False) -> None:
        """Call it before anything alters the packages."""
        self._synced = ""
        self._ran_commands |= by_command
        if self._before is None:
            state = self.state()
            self._state_file.unlink(missing_ok=True)
            if state is None:
                self._create()
            self._before = state or SlotState()

    def remove_generated(self) -> None:
        """Uninstalling the previous commit does not remove them."""
        if (state := self._before or self.state()) and state.generated:
            self.begin_change()
            self._files.remove(state.generated)
            self._bytecode.drop_unshared(self.site_packages)

    def save(self, content: str, tracked: Collection[str] = (), changed: Collection[str] = ()) -> SlotState:
        """`tracked` are the packages that stand for a commit, and `changed` the files that it changed."""
        found, before = self.distributions(), self._before or SlotState()
        dependencies = versions(found)
        for name, distribution in found.items():
            is_commit = name in tracked and not is_from_index(distribution)
            if is_commit or before.dependencies.get(name) != dependencies[name]:
                self._bytecode.renew(self.site_packages, recorded_modules(distribution), is_commit)
        self._bytecode.prepare(self.site_packages)
        added = self._files.take()
        generated = self._unrecorded({*added, *before.generated}, found) if self._ran_commands else []
        files = {path: sha for name in tracked if name in found for path, sha in recorded_modules(found[name]).items()}
        state = SlotState(content, dependencies, proofs(files, changed), self._synced, self._origin, generated)
        write_atomic(self._state_file, msgspec.json.encode(state))
        self._before = None
        return state

    def sync(self, lines: Sequence[str], replaced: str | None = None, flagged: Sequence[list[str]] = ()) -> None:
        """Install exactly these, and then what the matrix has `flagged`.

        `replaced` is a package that is about to be installed anew, and so may stay.
        """
        state, synced = self.state(), digest(lines, replaced, flagged)
        self.begin_change()
        if not (replaced and state and state.synced == synced):
            self.installer.sync(lines, self.distributions())
            for arguments in flagged:
                self.installer.add(arguments)
        self._synced = synced

    def check_out(self, repository: Repository, commit_hash: str, fresh: bool = False) -> None:
        check_out(repository, commit_hash, self.checkout, fresh)
        self._bytecode.drop(self.checkout)

    def fetch_submodules(self) -> None:
        if (self.checkout / ".gitmodules").exists():
            update = ["git", "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive"]
            if (done := run_program(update, self.checkout, self.variables(), install_timeout(self._config))).code:
                raise done.build_error("cannot fetch the submodules")

    def variables(self) -> dict[str, str]:
        """The process environment for what runs in this slot."""
        env = clean_environment()
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # else every process would compile the frameworks again
        if "ASV_PYTHONPATH" in env:
            env["PYTHONPATH"] = env.pop("ASV_PYTHONPATH")
        return env | {
            "PATH": os.pathsep.join([str(self.python.parent), *os.get_exec_path()]),
            "CONDA_PREFIX" if self._spec.is_conda else "VIRTUAL_ENV": str(self.prefix),
            "PYTHONPYCACHEPREFIX": str(self._bytecode.folder),
            "PYTHONNOUSERSITE": "1",
            "PIP_USER": "false",
            "ASV_ENV_DIR": str(self.prefix),
            "ASV_BUILD_DIR": str(self.checkout / (self._config.asv.get("repo_subdir") or "")),
            "ASV_BUILD_CACHE_DIR": str(self.output),
        }

    def _unrecorded(self, paths: Collection[str], found: Mapping[str, Distribution]) -> list[str]:
        start = self.site_packages.relative_to(self.prefix)
        files = {os.path.normpath(start / path) for distribution in found.values() for path in recorded(distribution)}
        return sorted(set(paths) - files - folders_of(files))

    def _create(self) -> None:
        shutil.rmtree(self.prefix, ignore_errors=True)
        self._bytecode.drop(self.prefix)
        self.installer.create(self.prefix)
        (self.prefix / "project").symlink_to(self.checkout)  # where asv has it
        self._bytecode.adopt_standard_library(self.python)
        self._files.take()


@contextmanager
def claim_slot(project: Project, spec: Spec, purpose: str, number: int = 0) -> Iterator[Slot]:
    """If another run holds it, take a spare. Waiting could deadlock two runs that each hold one of a pair."""
    for candidate in itertools.count(number, PAIR):
        slot = Slot(project, spec, purpose, candidate)
        slot.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(slot.folder / "lock", thread_local=False).acquire(blocking=False)
        except Timeout:
            continue
        with held:
            slot.tidy()
            yield slot
            return
