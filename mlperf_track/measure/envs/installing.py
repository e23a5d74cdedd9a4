"""Has uv create an environment and change its packages."""

import shutil
from collections.abc import Mapping, Sequence
from importlib.metadata import Distribution
from pathlib import Path

from mlperf_track.measure.envs.base import Spec
from mlperf_track.measure.envs.conda import create_conda
from mlperf_track.measure.envs.distributions import is_from_index
from mlperf_track.measure.envs.programs import Outcome, run_installer, run_uv
from mlperf_track.model.errors import BuildError, TrackError
from mlperf_track.model.settings import Config


class Installer:
    def __init__(self, config: Config, spec: Spec, python: Path, cache: Path) -> None:
        self._config = config
        self._spec = spec
        self._python = python
        self._cache = cache

    def create(self, prefix: Path) -> None:
        if self._spec.is_conda:
            create_conda(prefix, self._config, self._spec)
            return
        done = run_uv(["venv", "--no-project", "--python", self._spec.executable, prefix], self._config.folder)
        if done.code:
            raise TrackError(f"cannot create {self._spec.testbed.env_name}: {done.summary}")

    def sync(self, lines: Sequence[str], present: Mapping[str, Distribution]) -> None:
        """Install exactly these; in a conda environment, add those that conda has not provided."""
        if self._spec.is_conda:
            self._remove_local_builds(present)
        action, last = ("install", "-r") if self._spec.is_conda else ("sync", "--allow-empty-requirements")
        # Exact pins are usually in uv's cache, and asking the index about each takes seconds.
        if (
            self._install([action, "--offline", last], lines).code
            and (done := self._install([action, last], lines)).code
        ):
            raise done.installer_error("cannot install the requirements")

    def add(self, arguments: Sequence[str]) -> None:
        """A requirement of the matrix, with its own flags. No commit is at fault if it fails."""
        if (done := self._install(["install", *arguments, "-r"])).code:
            raise TrackError(f"cannot install {arguments[-1]} of the matrix: {done.summary}")

    def add_editable(self, checkout: Path, folders: Sequence[str]) -> None:
        """Packages in the checkout, with what they require."""
        if missing := [folder for folder in folders if not (checkout / folder.partition("[")[0]).is_dir()]:
            raise BuildError(f"the commit has no {missing[0]}, which the requirements name")
        if (done := self._install(["install", *(f"--editable={checkout}/{name}" for name in folders), "-r"])).code:
            raise done.installer_error(f"cannot install {', '.join(folders)}")

    def add_wheel(self, wheel: Path) -> None:
        """Past uv's cache, which would keep every commit's files. Only what uv learns of the Python is kept."""
        options = "--no-deps", "--no-index", "--link-mode=copy", "--reinstall", f"--cache-dir={self._cache}"
        done = self._pip("install", *options, wheel)
        for folder in self._cache.glob("[!.]*"):
            if not folder.name.startswith("interpreter"):
                shutil.rmtree(folder, ignore_errors=True)
        if done.code:
            raise done.installer_error(f"cannot install {wheel.name}")

    def _install(self, arguments: Sequence[str], lines: Sequence[str] = ()) -> Outcome:
        command = [arguments[0], f"--python={self._python}", *arguments[1:]]
        return run_installer(command, lines, self._config.folder, self._spec.build_vars)

    def _pip(self, *arguments: str | Path) -> Outcome:
        return run_uv(["pip", *arguments, "--python", self._python], self._config.folder, self._spec.build_vars)

    def _remove_local_builds(self, present: Mapping[str, Distribution]) -> None:
        local = [name for name, found in present.items() if not is_from_index(found)]
        names = [name for name in local if "conda" not in str(present[name].read_text("INSTALLER"))]
        if names and (done := self._pip("uninstall", *names)).code:
            raise done.installer_error("cannot uninstall the previous commit")
