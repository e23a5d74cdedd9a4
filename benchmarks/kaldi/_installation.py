"""Finds Kaldi, and runs its programs."""

from __future__ import annotations

import functools
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..harness.state import record_fact
from . import install

REMEDY = "run `make kaldi` or `python benchmarks/kaldi/install.py`, or point KALDI_ROOT at your own build"


class KaldiError(RuntimeError):
    """Kaldi is there, but it or its configuration doesn't work: a failure, not a skip."""


@dataclass(frozen=True)
class Installation:
    root: Path
    program_folders: tuple[Path, ...]
    include_folders: tuple[Path, ...]
    library_folder: Path

    def program(self, name: str) -> Path:
        for folder in self.program_folders:
            if (folder / name).is_file():
                return folder / name
        raise KaldiError(f"The Kaldi in {self.root} lacks the program {name}: finish its build")

    def run(self, name: str, *arguments: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
        """Run one of Kaldi's programs, or the one at an absolute path."""
        result = self._start(name, *arguments, cwd=cwd)
        if result.returncode:
            raise KaldiError(f"{name} failed in {cwd or Path.cwd()}: {_cause(result)}")
        return result

    @functools.cached_property
    def has_cuda(self) -> bool:
        return self._answer("cuda-compiled")

    @functools.cached_property
    def has_gpu(self) -> bool:
        return self.has_cuda and self._answer("cuda-gpu-available")

    def _answer(self, name: str) -> bool:
        result = self._start(name)
        if result.returncode == 127:  # the loader's status: the program never ran
            raise KaldiError(f"The Kaldi in {self.root} doesn't start: {_cause(result)}")
        return result.returncode == 0

    def _start(self, name: str, *arguments: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
        # A wav.scp may pipe its audio through Kaldi's programs. BLAS threads would fight the decoder's.
        path = os.pathsep.join([*map(str, self.program_folders), os.environ.get("PATH", os.defpath)])
        threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")
        return subprocess.run(
            [self.program(name), *arguments],
            cwd=cwd,
            env={**os.environ, **threads, "PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )


def _cause(result: subprocess.CompletedProcess[str]) -> str:
    lines = result.stderr.strip().splitlines() or [f"exit status {result.returncode}"]
    return next((line for line in lines if line.startswith(("ERROR", "ASSERTION_FAILED"))), lines[-1])


@functools.cache
def _at(root: Path) -> Installation:
    source, openfst = root / "src", root / "tools" / "openfst"
    if (source / "base" / "kaldi-common.h").is_file():
        programs = (*sorted(source.glob("*bin")), openfst / "bin")
        return Installation(root, programs, (source, openfst / "include"), source / "lib")
    if (root / "include" / "kaldi").is_dir():
        libraries = root / ("lib64" if any(root.glob("lib64/libkaldi-*")) else "lib")
        return Installation(root, (root / "bin",), (root / "include" / "kaldi", root / "include"), libraries)
    raise KaldiError(
        f"{root} is not a Kaldi: KALDI_ROOT must hold src/base (a source tree) or include/kaldi (a prefix)"
    )


def find(device: str = "cpu", *, needs_cuda: bool = False) -> Installation:
    """Return the Kaldi to measure, or skip if there is none that can use `device`."""
    needs_cuda = needs_cuda or device == "cuda"
    # The CPU build serves all that it can, so that adding the CUDA build moves no CPU result.
    prefixes = install.prefix(cuda=needs_cuda), install.prefix(cuda=not needs_cuda)
    installed = list(filter(install.is_complete, prefixes))
    if root := os.environ.get("KALDI_ROOT"):
        kaldi = _at(Path(root).expanduser().resolve())
    elif installed:
        kaldi = _at(installed[0].resolve())
    else:
        raise NotImplementedError(f"Kaldi is not installed: {REMEDY}")
    if needs_cuda and not kaldi.has_cuda:
        raise NotImplementedError(
            "This Kaldi was built without CUDA: run `python benchmarks/kaldi/install.py --cuda`, "
            "or point KALDI_ROOT at a CUDA build"
        )
    if device == "cuda" and not kaldi.has_gpu:
        raise NotImplementedError("no cuda device: Kaldi's cuda-gpu-available finds none")
    _record_facts(kaldi, device)
    return kaldi


@functools.cache
def _record_facts(kaldi: Installation, device: str) -> None:
    """Kaldi tells its version and its GPU only in its log."""
    log = kaldi._start("copy-vector", f"ark:{os.devnull}", f"ark:{os.devnull}").stderr  # copying nothing exits 1
    if version := re.search(r"LOG \(\S*?\[(.+?)\]", log):
        record_fact("kaldi", version[1])
    if device == "cuda" and (
        gpu := re.search(r"active GPU is \[\d+\]: (.+?)\t", kaldi.run("cuda-gpu-available").stderr)
    ):
        record_fact("kaldi_gpu", f"{gpu[1]} (device {os.environ.get('CUDA_VISIBLE_DEVICES', '0')})")
