"""Which config a command uses and, where there is none, where its results go."""

import logging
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
    config = load_config(path or _config_in_subfolder())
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


def _config_in_subfolder() -> Path | None:
    """Many libraries keep their config in `benchmarks/` or `asv_bench/`."""
    if any(Path(name).exists() for name in FILE_NAMES):
        return None
    found = sorted(path for name in FILE_NAMES for path in Path().glob(f"[!.]*/{name}"))
    if len(found) > 1:
        log.warning("Found several configs: choose %s with --config.", " or ".join(map(str, found)))
    if len(found) != 1:
        return None
    log.info("Using %s", found[0])
    return found[0]


def enclosing_repository(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def _holds_asv_results(folder: Path) -> bool:
    """Many ML repositories have a `results/` of their own."""
    return (folder / LISTING).is_file() or any(folder.glob(f"*/{MACHINE_FILE}"))
