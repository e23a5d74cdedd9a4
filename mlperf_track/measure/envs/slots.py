"""A folder with one Python environment, which one process at a time turns into what it needs."""

import contextlib
import dataclasses
import itertools
import os
import shutil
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
from mlperf_track.measure.envs.conda import conda_packages, create_conda
from mlperf_track.measure.envs.distributions import (
    installed,
    is_from_index,
    proofs,
    recorded_files,
    top_level,
    versions,
)
from mlperf_track.measure.envs.programs import Outcome, clean_environment, install_timeout, run_program, run_uv
from mlperf_track.model.errors import BuildError, TrackError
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


class Slot:
    def __init__(self, project: Project, spec: Spec, purpose: str, number: int) -> None:
        self._config = project.config
        self._spec = spec
        # Out of the way, so that importing the suite writes nothing to the user's checkout.
        self._bytecode = project.cache / "bytecode"
        self.folder = project.cache.resolve() / "slots" / f"{purpose}-{digest(spec.testbed.env_name)[:8]}-{number}"
        self.prefix = self.folder / "env"
        self.checkout = self.folder / "project"
        self.python = self.prefix / "bin" / "python"
        conda = dataclasses.asdict(conda_packages(self._config, spec)) if spec.is_conda else None
        self._origin = digest(str(self.folder), spec.executable, conda)
        self._state_file = self.folder / "state.json"
        self._before: SlotState | None = None  # set while a change is under way
        self._synced = ""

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

    @contextmanager
    def changing(self) -> Iterator[None]:
        """The block installs, and `save` follows. If it is cut short midway, the slot is created anew next time."""
        try:
            yield
        except BuildError:
            if self._before is not None:
                self._synced = ""
                self.save("")
            raise

    def begin_change(self) -> None:
        """Call it before anything alters the packages."""
        self._synced = ""
        if self._before is None:
            state = self.state()
            self._state_file.unlink(missing_ok=True)
            if state is None:
                self._create()
            self._before = state or SlotState()

    def save(self, content: str, tracked: Collection[str] = (), changed: Collection[str] = ()) -> SlotState:
        """`tracked` are the packages that stand for a commit, and `changed` the files that it changed."""
        found = self.distributions()
        dependencies = versions(found)
        before = self._before.dependencies if self._before else {}
        self._drop_bytecode(
            [
                its
                for name, its in found.items()
                if before.get(name) != dependencies[name] or (name in tracked and not is_from_index(its))
            ]
        )
        files = {path: sha for name in tracked if name in found for path, sha in recorded_files(found[name]).items()}
        state = SlotState(content, dependencies, proofs(files, changed), self._synced, self._origin)
        write_atomic(self._state_file, msgspec.json.encode(state))
        self._before = None
        return state

    def sync(self, lines: Sequence[str], replaced: str | None = None) -> None:
        """Install exactly these; in a conda environment, add those that conda has not provided.

        `replaced` is a package that is about to be installed anew, and so may stay.
        """
        state, synced = self.state(), digest(lines, replaced)
        self.begin_change()
        if not (replaced and state and state.synced == synced):
            self._install_exactly(lines)
        self._synced = synced

    def install_wheel(self, wheel: Path) -> None:
        """After `sync`. Past uv's cache, which would keep every commit's files."""
        done = self._uv_pip(
            "install", "--no-deps", "--no-index", "--no-cache", "--link-mode=copy", "--reinstall", wheel
        )
        if done.code:
            raise done.installer_error(f"cannot install {wheel.name}")

    def install_editable(self, folders: Sequence[str]) -> None:
        """Packages in the checkout, with what they require."""
        self.begin_change()
        if missing := [folder for folder in folders if not (self.checkout / folder.partition("[")[0]).is_dir()]:
            raise BuildError(f"the commit has no {missing[0]}, which the requirements name")
        if (done := self._uv_pip("install", *(f"--editable={self.checkout}/{folder}" for folder in folders))).code:
            raise done.installer_error(f"cannot install {', '.join(folders)}")

    def check_out(self, repository: Repository, commit_hash: str) -> None:
        check_out(repository, commit_hash, self.checkout)
        shutil.rmtree(self._bytecode_of(self.checkout), ignore_errors=True)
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
            "PYTHONPYCACHEPREFIX": str(self._bytecode),
            "PYTHONNOUSERSITE": "1",
            "PIP_USER": "false",
            "ASV_ENV_DIR": str(self.prefix),
        }

    def _uv_pip(self, *arguments: str | Path) -> Outcome:
        return run_uv(["pip", *arguments, "--python", self.python], self._config.folder, self._spec.build_vars)

    def _install_exactly(self, lines: Sequence[str]) -> None:
        wanted = self.folder / "requirements.txt"
        wanted.write_text("\n".join(lines), encoding="utf-8")
        if self._spec.is_conda:
            self._remove_local_builds()
        action = ["install", "-r"] if self._spec.is_conda else ["sync", "--allow-empty-requirements"]
        # Exact pins are usually in uv's cache, and asking the index about each takes seconds.
        if self._uv_pip(*action, wanted, "--offline").code and (done := self._uv_pip(*action, wanted)).code:
            raise done.installer_error("cannot install the requirements")

    def _drop_bytecode(self, replaced: Sequence[Distribution]) -> None:
        """Python trusts bytecode while its source keeps the size and the second, as two commits' files can."""
        cached = self._bytecode_of(self.site_packages)
        for distribution in replaced:
            files = recorded_files(distribution)
            for module in set(map(top_level, files)):
                for file in cached.glob(f"{module}.*.pyc"):
                    file.unlink()
                if (cached / module).is_symlink():
                    (cached / module).unlink()
                shutil.rmtree(cached / module, ignore_errors=True)
                # A recorded package may be gone: see `_unshadow_suite`.
                if is_from_index(distribution) and (self.site_packages / module / "__init__.py").exists():
                    self._share_bytecode(cached / module, files)

    def _share_bytecode(self, link: Path, files: Mapping[str, str]) -> None:
        """A release is then compiled once for all slots. For a framework, that saves seconds at each switch."""
        source = (self.site_packages / link.name / "__init__.py").stat()
        if source.st_nlink == 1:
            return  # a copy has its own dates, so the slots would keep invalidating each other's bytecode
        shared = self._bytecode / "releases" / f"{link.name}-{digest(dict(files), source.st_mtime_ns)}"
        for folder in (shared, link.parent):
            folder.mkdir(parents=True, exist_ok=True)
        link.symlink_to(shared)

    def _bytecode_of(self, folder: Path) -> Path:
        return self._bytecode / folder.relative_to(folder.anchor)

    def _remove_local_builds(self) -> None:
        found = self.distributions().items()
        names = [
            name for name, its in found if not is_from_index(its) and "conda" not in str(its.read_text("INSTALLER"))
        ]
        if names and (done := self._uv_pip("uninstall", *names)).code:
            raise done.installer_error("cannot uninstall the previous commit")

    def _create(self) -> None:
        for folder in (self.prefix, self._bytecode_of(self.prefix)):
            shutil.rmtree(folder, ignore_errors=True)
        if self._spec.is_conda:
            create_conda(self.prefix, self._config, self._spec)
            return
        done = run_uv(["venv", "--no-project", "--python", self._spec.executable, self.prefix], self._config.folder)
        if done.code:
            raise TrackError(f"cannot create {self._spec.testbed.env_name}: {done.summary}")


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
            yield slot
            return
