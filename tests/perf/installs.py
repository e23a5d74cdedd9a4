"""Install the last commit three ways, and take each from `init` to a site: python -m tests.perf.installs

Each gets a clean environment, with pip and no ML framework. The pins are emptied, since the toy library needs none.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from uv import find_uv_bin

from tests import toy

CHECKOUT = Path(__file__).parents[2]
SUITE = """\
def time_toy():
    import toy

    toy.work()
"""


def call(*command, folder):
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def sources(root):
    toy.git(root, "clone", "--quiet", CHECKOUT, "source")
    call(find_uv_bin(), "build", "--sdist", "--wheel", "--out-dir", root / "dist", folder=root / "source")
    (wheel,), (sdist,) = (root.glob(f"dist/{pattern}") for pattern in ("*.whl", "*.tar.gz"))
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{(root / 'source').as_uri()}"}


def try_install(source, python, root):
    root.mkdir()
    call(python, "-m", "venv", "venv", folder=root)
    call(root / "venv/bin/pip", "install", "--quiet", "--no-compile", source, folder=root)
    installed = {path.name for path in root.glob("venv/lib/*/site-packages/*")}
    assert not installed & {"benchmarks", "torch", "tensorflow", "transformers", "dask"}

    library, tracker = root / "library", root / "venv/bin/mlperf-track"
    hashes = toy.library(library, [toy.sleeping(work=seconds) for seconds in (0.01, 0.01, 0.02)])
    for arguments in (["--version"], ["init", "--github"], ["doctor"]):
        call(tracker, *arguments, folder=library)
    written = {path.relative_to(library).as_posix() for path in library.glob("benchmarks/**/*") if path.is_file()}
    assert written == set(toy.git(root.parent / "source", "ls-files", "benchmarks").split())

    (library / "benchmarks/mine.py").write_text(SUITE)
    (library / "benchmarks/requirements.txt").write_text("")
    changes = json.loads(call(tracker, "walk", "-b", "time_toy", "--format", "json", folder=library))["changes"]
    assert [(change["commit"], change["status"]) for change in changes] == [(hashes[2], "confirmed")]
    assert (library / ".asv/html/index.html").is_file()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable], help="the installs take these in turn")
    pythons = parser.parse_args().pythons
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, source) in enumerate(sources(Path(scratch)).items()):
            python, started = pythons[number % len(pythons)], time.monotonic()
            try_install(source, python, Path(scratch, name))
            version = call(python, "--version", folder=scratch).strip()
            print(f"{name} on {version}: from install to a site in {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
