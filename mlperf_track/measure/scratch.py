"""The folders that one side writes to. The other side must never find what it left there."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

_COMPILE_CACHES = (
    *("TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "PYTORCH_KERNEL_CACHE_PATH", "TRITON_CACHE_DIR"),
    *("NUMBA_CACHE_DIR", "CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "CYTHON_CACHE_DIR", "VLLM_CACHE_ROOT"),
)
_COMPILE_CACHES_IF_SET = ("JAX_COMPILATION_CACHE_DIR",)  # setting it would turn the cache on
_COMPILED_IN_HOME = ("triton", "pytensor", "theano", "nv", "cupy", "jax", "numba")
# Under ~/.cache, and addressed by content or version. Shared even if the first side has to make them.
_DOWNLOADS = ("huggingface", "torch", "pip", "uv", "mlperf-track")


class Scratch:
    PREFIX = "mlperf-track-"

    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix=self.PREFIX))
        self.temporary, self._home = self.root / "tmp", self.root / "home"
        self._bytecode: Path | None = None  # of the modules that lie here
        self._home_links: list[tuple[Path, Path, set[str]]] = []

    def forget_writes(self) -> None:
        """Only the compile caches last."""
        for folder in (self.temporary, self._home):
            shutil.rmtree(folder, ignore_errors=True)
        self.temporary.mkdir(exist_ok=True)
        for real, private, left_out in self._home_links:
            _link_entries(real, private, left_out)

    def remove(self) -> None:
        for folder in filter(None, (self.root, self._bytecode)):
            shutil.rmtree(folder, ignore_errors=True)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.root))

    def variables(self, env: Mapping[str, str], tracked: Collection[str]) -> dict[str, str]:
        """`env`, with a temporary folder, compile caches and a home of this side's own.

        What the user's home and cache already hold is linked, so settings and data sets stay within reach, except
        for the folders named after a `tracked` module or a compiler.
        """
        temporary, home = self.temporary, self._home
        if prefix := env.get("PYTHONPYCACHEPREFIX"):
            self._bytecode = Path(prefix, *self.root.resolve().parts[1:])
        real_home = Path(env.get("HOME") or Path.home())
        real_cache = Path(env.get("XDG_CACHE_HOME") or real_home / ".cache")
        private = {name.lower() for name in (*tracked, *_COMPILED_IN_HOME)} - set(_DOWNLOADS)
        _make_download_folders(real_cache)
        self._home_links = [(real_home, home, private | {"cache"}), (real_cache, home / ".cache", private)]
        self.forget_writes()
        caches = [*_COMPILE_CACHES, *(name for name in _COMPILE_CACHES_IF_SET if name in env)]
        for name in caches:
            (self.root / name.lower()).mkdir()
        return {
            **env,
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
            **{name: str(self.root / name.lower()) for name in caches},
            "HOME": str(home),
            "XDG_CACHE_HOME": str(home / ".cache"),
        }


def _make_download_folders(cache: Path) -> None:
    for name in _DOWNLOADS:
        try:
            (cache / name).mkdir(parents=True, exist_ok=True)
        except OSError:  # a read-only home: each side then downloads for itself
            return


def _link_entries(real: Path, private: Path, left_out: Collection[str]) -> None:
    private.mkdir(exist_ok=True)
    for name in os.listdir(real) if real.is_dir() and os.access(real, os.R_OK) else ():  # noqa: PTH208
        is_hidden_or_cached = name.startswith(".") or private.name == ".cache"
        if not (is_hidden_or_cached and name.lower().lstrip(".") in left_out):
            (private / name).symlink_to(real / name)
