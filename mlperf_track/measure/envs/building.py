"""Runs a commit's build: its own backend, or the config's commands."""

import logging
import posixpath
import shutil
import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlperf_track.history.git import TreeEntry
from mlperf_track.measure.envs.base import Spec, asv_variables, digest
from mlperf_track.measure.envs.builds import Build, BuildCache, BuildFacts
from mlperf_track.measure.envs.declarations import declarations
from mlperf_track.measure.envs.distributions import is_from_index
from mlperf_track.measure.envs.observation import Observer
from mlperf_track.measure.envs.programs import install_timeout, run_program
from mlperf_track.measure.envs.requirements import by_name, is_option, name_of
from mlperf_track.measure.envs.resolver import Stack
from mlperf_track.measure.envs.slots import Slot, claim_slot
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.project import Project

log = logging.getLogger(__name__)

_GPU_DEVICES = ("nvidia[0-9]*", "dxg", "kfd")  # NVIDIA, WSL, AMD


class Builder:
    """Gives each commit its wheel, from an earlier build where that is proven to hold."""

    def __init__(self, project: Project, spec: Spec, stack: Stack, commands: Sequence[str] | None) -> None:
        """`commands` are the config's build_command."""
        self._project = project
        self._spec = spec
        self._stack = stack
        self._commands = commands
        self._timeout = install_timeout(project.config)
        self._subdir = posixpath.normpath(project.config.asv.get("repo_subdir") or ".")
        conda = spec.testbed.env_name if spec.is_conda else None
        self.context = digest(spec.testbed.python, conda, dict(spec.build_vars), commands, self._subdir, "watched")
        self.cache = BuildCache(project, self.context)
        self._failures: dict[str, BuildError] = {}
        self._one_at_a_time = threading.Lock()  # so that the second of two commits can reuse the first's build

    def find(self, commit_hash: str) -> Build | None:
        return self.cache.find(self._files(commit_hash), self._stack.base)

    def wheel(self, commit_hash: str) -> Build:
        """Built in a slot of its own, if it must be."""
        with self._one_at_a_time:
            if commit_hash in self._failures:
                raise self._failures[commit_hash]
            try:
                return self.find(commit_hash) or self._build(commit_hash)
            except BuildError as error:
                self._failures[commit_hash] = error
                raise

    def build_in_place(self, slot: Slot, commit_hash: str) -> Build | None:
        """Run the build_command where the commit will be measured. None if it leaves no wheel in `slot.output`."""
        with self._one_at_a_time:
            self._announce(commit_hash)
            facts = self._run_build_command(slot, asv_variables(self._project, self._spec, commit_hash))
            return self.cache.add(self._files(commit_hash), slot.output, facts, None)

    def source_folder(self, slot: Slot) -> Path:
        if not (slot.checkout / self._subdir).is_dir():
            raise BuildError(f"the commit has no folder {self._subdir!r}, the config's repo_subdir")
        return slot.checkout / self._subdir

    def run_commands(
        self, commands: Sequence[str], slot: Slot, folder: Path, variables: Mapping[str, str], wheel: Path | None = None
    ) -> None:
        """The config's commands, as asv runs them: no shell, and each ASV_NAME variable is also `{name}`."""
        from mlperf_track.measure.asv_adapter import parse_command

        slot.begin_change(by_command=True)
        env = {**self._variables(slot), **variables}
        fields = {name.removeprefix("ASV_").lower(): value for name, value in env.items() if name.startswith("ASV_")}
        for text in commands:
            if wheel is None and "{wheel_file}" in text:
                raise BuildError(f"the build gave no wheel for {text!r}")
            command = parse_command(text, {**fields, "wheel_file": str(wheel)})
            if not command.arguments:
                continue
            (program, *arguments), place = command.arguments, folder / (command.folder or "")
            for path in [place, place / program] if "/" in program else [place]:
                if slot.checkout in path.parents and not path.exists():
                    raise BuildError(f"the commit has no {path.relative_to(slot.checkout)}, which {text!r} needs")
            done = run_program([program, *arguments], place, env | command.variables, self._timeout)
            if done.timed_out or (command.good_codes is not None and done.code not in command.good_codes):
                raise done.build_error(f"{text!r} failed")

    def _files(self, commit_hash: str) -> dict[str, TreeEntry]:
        files = self._project.repository.files(commit_hash)
        if names_commit(self._commands):
            files["{commit}"] = TreeEntry("", commit_hash)
        return files

    def _announce(self, commit_hash: str) -> None:
        commit = self._project.repository.resolve(commit_hash)
        log.info("Building %s at %s: %s", self._project.name, commit.name, commit.subject)

    def _build(self, commit_hash: str) -> Build:
        self._announce(commit_hash)
        files = self._files(commit_hash)
        with claim_slot(self._project, self._spec, "build") as slot:
            slot.check_out(self._project.repository, commit_hash, fresh=True)
            slot.fetch_submodules()
            observer = Observer(slot.checkout, files, slot.folder)
            variables = asv_variables(self._project, self._spec, commit_hash) | observer.variables
            with slot.changing():
                slot.remove_generated()
                if self._commands:
                    slot.sync(self._stack.base, flagged=declarations(self._spec).flagged)
                    with observer.watching():
                        facts = self._run_build_command(slot, variables)
                    slot.save("")
                else:
                    facts = self._run_backend(slot, variables, observer)
            if build := self.cache.add(files, slot.output, facts, observer.observed()):
                return build
        raise BuildError("the build_command left no wheel in {build_cache_dir}")

    def _run_build_command(self, slot: Slot, variables: Mapping[str, str]) -> BuildFacts:
        _empty(slot.output)
        before = slot.distributions()
        self.run_commands(self._commands or (), slot, self.source_folder(slot), variables)
        after = slot.distributions().items()
        added = [f"{name}=={found.version}" for name, found in after if name not in before and is_from_index(found)]
        return BuildFacts([line for line in self._stack.base if not is_option(line)], [], added)

    def _run_backend(self, slot: Slot, variables: Mapping[str, str], observer: Observer) -> BuildFacts:
        """In an environment of just its build requirements, at the versions that it will run with."""
        from build import BuildBackendException, BuildException, BuildSystemTableValidationError, ProjectBuilder

        source = self.source_folder(slot)
        _empty(slot.output)

        def run_hook(
            cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
        ) -> None:
            env = {**self._variables(slot), **variables, **(extra_environ or {})}
            if (done := run_program(observer.hooked(cmd), source, env, self._timeout, observer.descriptors)).code:
                raise done.build_error("the build failed")

        try:
            builder = ProjectBuilder(source, str(slot.python), run_hook)
            # A setup.py from before pyproject.toml imports what it needs without declaring it.
            undeclared = [] if (source / "pyproject.toml").exists() else self._stack.resolver.matrix
            needs = [*builder.build_system_requires, *undeclared]
            lines = self._provide(slot, needs)
            with observer.watching(), warnings.catch_warnings(action="ignore"):  # the backend's are in its log too
                if more := builder.get_requires_for_build("wheel"):
                    lines = self._provide(slot, [*needs, *more])
                builder.build("wheel", slot.output)
        except BuildBackendException as error:
            if isinstance(error.exception, TrackError | OSError):
                raise error.exception from None
            raise BuildError(str(error)) from None
        except (BuildException, BuildSystemTableValidationError) as error:
            raise BuildError(str(error).replace(str(slot.checkout), "<checkout>").partition("\n")[0]) from None
        passed_over = [line for line in self._stack.base if name_of(line) in by_name(lines) and line not in lines]
        return BuildFacts([line for line in lines if not is_option(line)], passed_over)

    def _variables(self, slot: Slot) -> dict[str, str]:
        env = slot.variables() | {"TMPDIR": slot.temporary}
        if _cuda_is_in_the_way(env):
            env["CUDA_HOME"] = str(slot.folder / "no-cuda")
        return env | dict(self._spec.build_vars)

    def _provide(self, slot: Slot, needs: Sequence[str]) -> list[str]:
        lines = self._stack.resolver.resolve(needs, prefer=self._stack.base)
        state = slot.state()
        if state is None or state.content != digest(lines):
            slot.sync(lines)
            slot.save(digest(lines))
        return lines


def names_commit(commands: Sequence[str] | None) -> bool:
    """They can then make something else of each commit, whatever its files."""
    return any("{commit}" in command or "ASV_COMMIT" in command for command in commands or ())


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def _cuda_is_in_the_way(env: Mapping[str, str]) -> bool:
    """With a toolkit but no GPU to compile for, torch's extension builder crashes, and no kernel could run anyway."""
    has_toolkit = "CUDA_HOME" in env or shutil.which("nvcc") or Path("/usr/local/cuda").exists()
    has_gpu = any(any(Path("/dev").glob(device)) for device in _GPU_DEVICES)
    return bool(has_toolkit) and not has_gpu and "TORCH_CUDA_ARCH_LIST" not in env
