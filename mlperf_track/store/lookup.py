"""Which config a command uses and, where there is none, where its results go."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from mlperf_track.model.settings import Config
from mlperf_track.store.catalog import LISTING
from mlperf_track.store.config import FILE_NAMES, load_config
from mlperf_track.store.updating import MACHINE_FILE

log = logging.getLogger(__name__)

OWN_FOLDER = ".mlperf-track"


def find_config(path: Path | None, *, has_runner: bool) -> Config:
    """The config; else `results/`, if it holds asv results; else our own folder, if it exists or a runner needs it."""
    config = load_config(path or _config_nearby())
    if config.path is not None:
        return config
    clone = enclosing_repository(config.folder)
    root = clone or config.folder
    own = root / OWN_FOLDER
    if not (has_runner or own.is_dir()):
        return config
    results = next(filter(_holds_asv_results, (config.results_dir, root / "results")), own / "results")
    return replace(
        config,
        folder=root,
        project=root.name or config.project,
        repo=str(clone) if clone else None,
        results_dir=results,
        html_dir=own / "html",
        env_dir=own / "env",
        triage_dir=results.parent,
        own_folder=own,
    )


def _config_nearby() -> Path | None:
    """Many libraries keep their config in `benchmarks/` or `asv_bench/`, and commands get typed in any folder."""
    if _configs_in([Path()]):
        return None
    found = _configs_in(Path().glob("[!.]*/")) or _configs_above()
    if len(found) > 1:
        log.warning("Found several configs: choose %s with --config.", " or ".join(map(str, found)))
    if len(found) != 1:
        return None
    log.info("Using %s", found[0])
    return found[0]


def _configs_in(folders: Iterable[Path]) -> list[Path]:
    return sorted(path for folder in folders for name in FILE_NAMES for path in folder.glob(name))


def _configs_above() -> list[Path]:
    """The nearest within the repository, else those in the subfolders of its top. Results kept here come first."""
    here = Path.cwd()
    top = enclosing_repository(here)
    if top is None or top == here or _holds_asv_results(here / "results"):
        return []
    above = (_configs_in([folder]) for folder in here.parents if folder.is_relative_to(top))
    return next(filter(None, above), None) or _configs_in(top.glob("[!.]*/"))


def enclosing_repository(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def _holds_asv_results(folder: Path) -> bool:
    """Many ML repositories have a `results/` of their own."""
    return (folder / LISTING).is_file() or any(folder.glob(f"*/{MACHINE_FILE}"))
