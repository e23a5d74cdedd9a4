"""Things that are built once for each user: the compiled C++ and the model."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from . import install


def built_once(name: str, recipe: str, build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` filled for this recipe. It appears whole or not at all."""
    folder = install.cache_folder().resolve() / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}"
    if folder.exists():
        return folder
    with install.locked(folder):
        if not folder.exists():
            partial = folder.with_name(folder.name + ".partial")
            shutil.rmtree(partial, ignore_errors=True)  # left by a build that failed or was killed
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder
