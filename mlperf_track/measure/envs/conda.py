"""Creates a conda environment from the config's matrix and environment file."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from mlperf_track.measure.envs.base import Spec
from mlperf_track.measure.envs.programs import clean_environment, run_program
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.store.files import read_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CondaPackages:
    channels: list[str]
    packages: list[str]
    from_pip: list[str]


def conda_packages(config: Config, spec: Spec) -> CondaPackages:
    in_file = _environment_file(config)
    channels = [*in_file.channels, *(config.asv.get("conda_channels") or ()), "conda-forge"]
    matrix = [
        f"{name}={version}" if version else name for name, version in spec.requirements.items() if name[:4] != "pip+"
    ]
    others = [package for package in in_file.packages if not re.match(r"python($|[\s=<>])", package)]
    packages = [f"python={spec.testbed.python}", "pip", "wheel", *others, *matrix]
    if option := next((name for name in [*packages, *channels] if name.startswith("-")), None):
        raise TrackError(f"{option!r} is not a conda package or channel")
    return CondaPackages([name for name in dict.fromkeys(channels) if name != "nodefaults"], packages, in_file.from_pip)


def create_conda(prefix: Path, config: Config, spec: Spec) -> None:
    log.info("Creating %s with %s", spec.testbed.env_name, Path(spec.executable).name)
    wanted = conda_packages(config, spec)
    channels = [f"--channel={name}" for name in wanted.channels]
    command = [spec.executable, "create", "--yes", "--quiet", f"--prefix={prefix}", *channels, *wanted.packages]
    done = run_program(command, config.folder, {**clean_environment(), **spec.build_vars})
    if done.code:
        raise TrackError(f"cannot create {spec.testbed.env_name}: {done.summary}")


def _environment_file(config: Config) -> CondaPackages:
    import yaml  # type: ignore[import-untyped,unused-ignore]

    name = config.asv.get("conda_environment_file")
    path = config.folder / (name or "environment.yml")
    if name == "IGNORE" or not (name or path.exists()):
        return CondaPackages([], [], [])
    try:
        content = yaml.safe_load(read_text(path))
        entries = content.get("dependencies") or []
        from_pip = [str(line) for entry in entries if isinstance(entry, dict) for line in entry["pip"]]
        packages = [entry for entry in entries if isinstance(entry, str)]
        return CondaPackages([str(channel) for channel in content.get("channels") or ()], packages, from_pip)
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise TrackError(f"{path} is not a conda environment file: {' '.join(str(error).split())}") from None
