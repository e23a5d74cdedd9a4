"""Runs a commit's build: its own backend, or the config's commands."""

import posixpath
import shutil
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlperf_track.measure.envs.base import Spec, digest
from mlperf_track.measure.envs.builds import BuildFacts
from mlperf_track.measure.envs.programs import install_timeout, run_program
from mlperf_track.measure.envs.requirements import is_option
from mlperf_track.measure.envs.resolver import Resolver
from mlperf_track.measure.envs.slots import Slot, claim_slot
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.project import Project

_GPU_DEVICES = ("nvidia[0-9]*", "dxg", "kfd")  # NVIDIA, WSL, AMD


class Builder:
    def __init__(self, project: Project, spec: Spec, resolver: Resolver) -> None:
        self._project = project
        self._spec = spec
        self._resolver = resolver
        self._timeout = install_timeout(project.config)
        self.subdir = posixpath.normpath(project.config.asv.get("repo_subdir") or ".")

    def source_folder(self, slot: Slot) -> Path:
        if not (slot.checkout / self.subdir).is_dir():
            raise BuildError(f"the commit has no folder {self.subdir!r}, the config's repo_subdir")
        return slot.checkout / self.subdir

    def build_wheel(
        self, commit_hash: str, output: Path, base: Sequence[str], variables: Mapping[str, str]
    ) -> BuildFacts:
        """In an environment of just its build requirements, at the versions that it will run with."""
        from build import BuildBackendException, BuildException, BuildSystemTableValidationError, ProjectBuilder

        with claim_slot(self._project, self._spec, "build") as slot, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the backend's, which are in its log too
            slot.check_out(self._project.repository, commit_hash)
            source = self.source_folder(slot)

            def run_hook(
                cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
            ) -> None:
                env = {**self._variables(slot), **variables, **(extra_environ or {})}
                if (done := run_program(cmd, source, env, self._timeout)).code:
                    raise done.build_error("the build failed")

            try:
                builder = ProjectBuilder(source, str(slot.python), run_hook)
                # A setup.py from before pyproject.toml imports what it needs without declaring it.
                undeclared = [] if (source / "pyproject.toml").exists() else self._resolver.matrix
                needs = [*builder.build_system_requires, *undeclared]
                lines = self._provide(slot, needs, base)
                if more := builder.get_requires_for_build("wheel"):
                    lines = self._provide(slot, [*needs, *more], base)
                builder.build("wheel", output)
            except BuildBackendException as error:
                if isinstance(error.exception, TrackError | OSError):
                    raise error.exception from None
                raise BuildError(str(error)) from None
            except (BuildException, BuildSystemTableValidationError) as error:
                raise BuildError(str(error).replace(str(slot.checkout), "<checkout>").partition("\n")[0]) from None
        return BuildFacts([line for line in lines if not is_option(line)])

    def run_commands(
        self, commands: Sequence[str], slot: Slot, folder: Path, variables: Mapping[str, str], wheel: Path | None = None
    ) -> None:
        """The config's commands, as asv runs them: no shell, and each ASV_NAME variable is also `{name}`."""
        from mlperf_track.measure.asv_adapter import parse_command

        slot.begin_change()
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

    def _variables(self, slot: Slot) -> dict[str, str]:
        env = slot.variables()
        if _cuda_is_in_the_way(env):
            env["CUDA_HOME"] = str(slot.folder / "no-cuda")
        return env | dict(self._spec.build_vars)

    def _provide(self, slot: Slot, needs: Sequence[str], base: Sequence[str]) -> list[str]:
        lines = self._resolver.resolve(needs, prefer=base)
        state = slot.state()
        if state is None or state.content != digest(lines):
            with slot.changing():
                slot.sync(lines)
            slot.save(digest(lines))
        return lines


def _cuda_is_in_the_way(env: Mapping[str, str]) -> bool:
    """With a toolkit but no GPU to compile for, torch's extension builder crashes, and no kernel could run anyway."""
    has_toolkit = "CUDA_HOME" in env or shutil.which("nvcc") or Path("/usr/local/cuda").exists()
    has_gpu = any(any(Path("/dev").glob(device)) for device in _GPU_DEVICES)
    return bool(has_toolkit) and not has_gpu and "TORCH_CUDA_ARCH_LIST" not in env
