"""Compiles this package's C++ files against a Kaldi."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from ._cache import built_once
from ._installation import Installation, KaldiError


def revision_of(name: str) -> str:
    """A C++ file without its comments and layout, for a benchmark's version."""
    return re.sub(r"//.*|\s", "", Path(__file__).with_name(name).read_text(encoding="utf-8"))


def compiled(kaldi: Installation, name: str, *options: str) -> Path:
    source = Path(__file__).with_name(name)
    library = next(kaldi.library_folder.glob("libkaldi-cudamatrix.[sd][oy]*"), None)  # .so or .dylib
    if library is None:
        raise NotImplementedError(f"The Kaldi in {kaldi.root} has no shared libraries: configure it with --shared")
    command = _command(kaldi, *options, "-o", source.stem, name)

    def build(folder: Path) -> None:
        if shutil.which(command[0]) is None:
            raise NotImplementedError(f"No C++ compiler ({command[0]}) for {name}: install g++, or set CXX")
        shutil.copy(source, folder)
        result = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
        if result.returncode:
            log = folder / "compiler.log"
            log.write_text(f"{shlex.join(command)}\n{result.stderr}", encoding="utf-8")
            cause = next((line for line in result.stderr.splitlines() if "error" in line), "no message")
            raise KaldiError(f"{name} doesn't compile against {kaldi.root}: {cause} (all of it is in {log})")

    # Kaldi's inline code ends up in the result, so a rebuilt Kaldi needs a new one.
    recipe = repr((source.read_bytes(), command, library.stat().st_size, library.stat().st_mtime_ns))
    return built_once(source.stem, recipe, build) / source.stem


def _command(kaldi: Installation, *arguments: str) -> list[str]:
    includes, folders = list(kaldi.include_folders), [kaldi.library_folder]
    flags = ["-lkaldi-cudamatrix", "-lkaldi-matrix", "-lkaldi-base"]
    if kaldi.has_cuda:
        toolkit = _cuda_toolkit(kaldi)
        includes.append(toolkit / "include")
        folders += [toolkit / "lib", toolkit / "lib64"]
        flags += ["-DHAVE_CUDA=1", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM", "-lcudart"]
    return [
        *shlex.split(os.environ.get("CXX") or "c++"),
        *("-std=c++17", "-O2", "-pthread", *arguments),
        *(f"-I{folder}" for folder in includes),
        *(word for folder in folders for word in (f"-L{folder}", "-Xlinker", "-rpath", "-Xlinker", str(folder))),
        *flags,
        *shlex.split(os.environ.get("CXXFLAGS", "")),
    ]


def _cuda_toolkit(kaldi: Installation) -> Path:
    """Prefer the toolkit that Kaldi was built with: conda's is in the prefix, and configure records its choice."""
    settings = kaldi.root / "src" / "kaldi.mk"
    recorded = re.findall(r"^CUDATKDIR *= *(.*\S)", settings.read_text(), re.MULTILINE) if settings.exists() else []
    candidates = [*kaldi.root.glob("targets/*"), *recorded, os.environ.get("CUDA_HOME") or "/usr/local/cuda", "/usr"]
    for folder in map(Path, candidates):
        if (folder / "include" / "cublas_v2.h").exists():
            return folder
    raise NotImplementedError(f"The Kaldi in {kaldi.root} has CUDA, but its headers are missing: set CUDA_HOME")
