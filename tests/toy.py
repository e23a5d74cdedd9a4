"""Real toy libraries in git, with ordinary asv projects that track them."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

EPOCH = 1_700_000_000
BIN = Path(sys.executable).parent
PYPROJECT = """\
[build-system]
requires = ["flit_core>=3.9"]
build-backend = "flit_core.buildapi"

[project]
name = "toy"
version = "1.0"
description = "A library to track"
"""
SUITE = """\
import toy


def time_work():
    return toy.work()
"""


def spinning(**loops):
    """Library source with one CPU-bound function per keyword. 100,000 loops take a few milliseconds."""
    body = "def {}():\n    total = 0\n    for i in range({}):\n        total ^= i\n    return total >= 0\n"
    return "\n\n".join(body.format(name, int(count)) for name, count in loops.items())


def sleeping(**seconds):
    """Library source with one sleeping function per keyword, whose timing a busy machine hardly moves."""
    body = "def {}():\n    time.sleep({})\n"
    return "\n\n".join(["import time\n", *(body.format(name, value) for name, value in seconds.items())])


def git(repo, *arguments, stdin=None):
    identity = ["-c", "user.name=Toy", "-c", "user.email=toy@example.org"]
    done = subprocess.run(["git", "-C", repo, *identity, *arguments], input=stdin, capture_output=True, check=True)
    return done.stdout.decode().strip()


def library(repo, revisions):
    """Commit each revision to `main`, and return the hashes, oldest first.

    A revision is the source of `toy/__init__.py`, or a dict of files to write. Sources get a
    numbered comment, so that each commit changes the installed files.
    """
    repo.mkdir(parents=True)
    git(repo, "init", "-q", "-b", "main")
    stream = ""
    for number, revision in enumerate(revisions):
        files = revision if isinstance(revision, dict) else {"toy/__init__.py": f"# revision {number}\n{revision}"}
        if number == 0:
            files = {"pyproject.toml": PYPROJECT, **files}
        stream += f"commit refs/heads/main\ncommitter Toy <toy@example.org> {EPOCH + 3600 * number} +0000\n"
        stream += f"data <<END\nChange {number}\nEND\n"
        for path, text in files.items():
            stream += f"M 644 inline {path}\ndata {len(text.encode())}\n{text}\n"
    git(repo, "fast-import", "--quiet", stdin=stream.encode())
    git(repo, "reset", "-q", "--hard")
    return git(repo, "rev-list", "--reverse", "main").split()


@dataclass
class Project:
    folder: Path
    repo: Path
    hashes: list

    @property
    def config(self):
        return self.folder / "asv.conf.json"

    def command(self, program, *arguments, code=0, env=None):
        """Run an installed program in the project's folder, and check its exit code unless that is None."""
        path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        # Reports wrap at the terminal's width, which the test runner may have set.
        environment = {**os.environ, "PATH": path, "COLUMNS": "120", **(env or {})}
        done = subprocess.run(
            [BIN / program, *map(str, arguments)],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def track(self, *arguments, **options):
        return self.command("mlperf-track", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.track(*arguments, "--format", "json", **options).stdout)


def project(root, revisions, suite=SUITE, **config):
    """An asv project in `root/project` that knows nothing of us, tracking the library in `root/library`."""
    repo, folder = root / "library", root / "project"
    hashes = library(repo, revisions)
    (folder / "benchmarks").mkdir(parents=True)
    (folder / "benchmarks" / "__init__.py").touch()
    (folder / "benchmarks" / "suite.py").write_text(textwrap.dedent(suite))
    defaults = {"version": 1, "project": "toy", "repo": "../library", "branches": ["main"]}
    (folder / "asv.conf.json").write_text(json.dumps({**defaults, "environment_type": "virtualenv", **config}))
    return Project(folder, repo, hashes)
