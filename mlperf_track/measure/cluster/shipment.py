"""A project's files and refs, packed by the client and unpacked by each worker."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mlperf_track.history.command import run_git, without_credentials
from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.runners import runner_for
from mlperf_track.measure.runners.base import files_under
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.project import Project
from mlperf_track.store.files import MEGABYTE

MAX_BYTES = 256 * MEGABYTE  # it travels as one message
_BESIDE_CONFIG = ("pyproject.toml", "uv.toml", "environment.yml")  # the installers read these


@dataclass(frozen=True)
class Shipment:
    """Paths are the client's. A worker keeps the files in the same places under a folder of its own."""

    config: Config
    releases: str | None
    slug: str
    files: dict[Path, tuple[bytes, int]]  # the content and the mode
    repository: Path
    head: str
    refs: dict[str, str]  # builds take their version from tags, and replace refs order a release history
    shallow: str  # the content of git's file of that name
    origin: str  # relative submodule addresses start from here

    @cached_property
    def name(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:20]

    @property
    def history(self) -> str:
        """Names the store of git objects. A shallow clone's commit promises fewer ancestors than a full one's."""
        return digest(str(self.repository), self.shallow)


def pack(project: Project) -> Shipment:
    config, repository = project.config, project.repository
    paths = sorted({file for path in _needed(config) for file in files_under(path, config)})
    if (size := sum(path.stat().st_size for path in paths)) > MAX_BYTES:
        raise TrackError(
            f"the suite is too large to send to workers ({size // MEGABYTE} MB, over "
            f"{MAX_BYTES // MEGABYTE}): let the benchmarks download their data"
        )
    refs = repository.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/tags", "refs/replace")
    return Shipment(
        config,
        project.releases,
        project.slug,
        files={path: (path.read_bytes(), path.stat().st_mode) for path in paths},
        repository=repository.path,
        head=repository.resolve("HEAD").hash,
        refs=dict(line.split(" ") for line in refs.split("\n") if line),
        shallow=repository.git_path("shallow").read_text() if repository.is_shallow else "",
        origin=without_credentials(repository.git("config", "--default", "", "--get", "remote.origin.url")),
    )


def _needed(config: Config) -> Iterator[Path]:
    steps = (config.asv.get(f"{step}_command") or [] for step in ("build", "install", "uninstall"))
    commands = " ".join(step if isinstance(step, str) else " ".join(step) for step in steps)
    named = re.findall(r"""\{conf_dir\}/([^\s"']+)""", commands)
    yield from runner_for(config).paths()
    yield from (config.folder / name for name in config.settings.with_requirements)
    for name in filter(None, (*_BESIDE_CONFIG, config.settings.pins, config.asv.get("conda_environment_file"), *named)):
        yield Path(os.path.normpath(config.folder / name))


def unpack(shipment: Shipment, folder: Path) -> None:
    """Whole or not at all. The repository's objects come separately."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        root = Path(scratch, "root")
        for path, (content, mode) in shipment.files.items():
            file = moved(path, root)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(mode)
        moved(shipment.config.folder, root).mkdir(parents=True, exist_ok=True)
        _create_repository(shipment, moved(shipment.repository, root))
        root.rename(folder)


def _create_repository(shipment: Shipment, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    hash_format = "sha1" if len(shipment.head) == hashlib.sha1().digest_size * 2 else "sha256"
    options = "--quiet", "--template=", f"--object-format={hash_format}"
    run_git(folder, "init", *options, env={"GIT_DEFAULT_REF_FORMAT": "files"})
    if shipment.origin:
        run_git(folder, "config", "--", "remote.origin.url", shipment.origin)
    refs = "".join(f"{target} {name}\n" for name, target in shipment.refs.items())
    for name, text in {"HEAD": f"{shipment.head}\n", "packed-refs": refs, "shallow": shipment.shallow}.items():
        if text:
            (folder / ".git" / name).write_text(text, errors="surrogateescape")


def moved(path: Path, root: Path) -> Path:
    return root / path.relative_to(path.anchor)


def moved_config(shipment: Shipment, root: Path, env_dir: Path) -> Config:
    config = shipment.config
    pins = config.settings.pins and os.path.relpath(config.folder / config.settings.pins, config.folder)
    return replace(
        config,
        path=config.path and moved(config.path, root),
        folder=moved(config.folder, root),
        repo=str(moved(shipment.repository, root)),
        benchmark_dir=moved(config.benchmark_dir, root),
        results_dir=moved(config.results_dir, root),
        html_dir=moved(config.html_dir, root),
        env_dir=env_dir,
        own_folder=None,
        settings=replace(config.settings, pins=pins),
    )
