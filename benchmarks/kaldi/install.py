"""Install Kaldi from conda-forge where the suite finds it: python benchmarks/kaldi/install.py [--cuda]"""

# This file runs as a script, before anything is installed, so it imports only the standard library.
from __future__ import annotations

import argparse
import contextlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

CLIENTS = ("micromamba", "mamba", "conda")
# Later releases need a newer libstdc++ than the one that NumPy may already have loaded into the process.
VERSION = "5.5.1112"
CPU_BUILD = "cpu_h7360626_9" if (sys.platform, platform.machine()) == ("linux", "x86_64") else "cpu*"
CPU_PACKAGES = [f"kaldi={VERSION}={CPU_BUILD}"]
CUDA_PACKAGES = [
    f"kaldi={VERSION}=cuda120*",
    # The headers that Kaldi's own include, to compile the C++ files here.
    *("cuda-cudart-dev", "cuda-crt", "cuda-nvtx-dev"),
    *("libcublas-dev", "libcurand-dev", "libcusolver-dev", "libcusparse-dev"),
]
SHOWN_LINES = 15
NO_DRIVER = (
    "Its CUDA build needs an NVIDIA driver for CUDA 12, and the solver found none. "
    "Install one, or set CONDA_OVERRIDE_CUDA=12.0 to install without it."
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlperf-track" / "kaldi"


def prefix(*, cuda: bool) -> Path:
    return cache_folder() / f"{VERSION}-{'cuda' if cuda else 'cpu'}"


def is_complete(folder: Path) -> bool:
    # A conda prefix can't be renamed into place, so a marker tells a whole one from an interrupted one.
    return (folder / ".complete").exists()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the right to write `folder`. The system takes it back from a process that dies."""
    import fcntl  # Windows lacks it, and discovery must work there

    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(folder.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install(*, cuda: bool) -> Path:
    folder = prefix(cuda=cuda)
    with locked(folder):
        if is_complete(folder):
            return folder
        client = next(filter(None, map(shutil.which, CLIENTS)), None)
        if client is None:
            sys.exit(
                "Kaldi comes from conda-forge, but none of micromamba, mamba and conda is on PATH. Install micromamba "
                "(https://mamba.readthedocs.io) and run this again, or point KALDI_ROOT at your own build."
            )
        shutil.rmtree(folder, ignore_errors=True)
        options = ["--yes", "--prefix", str(folder), "--override-channels", "--channel", "conda-forge"]
        print(f"Installing Kaldi {VERSION} with {client}", file=sys.stderr)
        command = [client, "create", *options, *(CUDA_PACKAGES if cuda else CPU_PACKAGES)]
        # Not --quiet, with which micromamba hides the solver's error too.
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        if done.returncode:
            sys.exit(_failure(client, done.stdout))
        (folder / ".complete").touch()
    return folder


def _failure(client: str, output: str) -> str:
    ending = output.strip().splitlines()[-SHOWN_LINES:]
    cause = NO_DRIVER if "__cuda" in output else "KALDI_ROOT can name your own build instead."
    return "\n".join([*ending, f"{client} could not install Kaldi. {cause}"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Install Kaldi from conda-forge where the benchmarks find it.")
    parser.add_argument(
        "--cuda", action="store_true", help="add the CUDA 12 build (about 4 GB; needs an NVIDIA driver)"
    )
    arguments = parser.parse_args()
    if sys.platform == "win32":
        sys.exit("The Kaldi benchmarks need Linux or macOS. On Windows, use WSL.")
    try:
        print(f"Kaldi is in {install(cuda=False)}")
        if arguments.cuda:
            print(f"Its CUDA build is in {install(cuda=True)}")
    except OSError as error:
        sys.exit(f"Could not install Kaldi: {error}")


if __name__ == "__main__":
    main()
