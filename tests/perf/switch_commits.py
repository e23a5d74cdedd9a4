"""What it costs to set an environment up and to switch commits, on a toy library. Prints seconds.

Usage: python -m tests.perf.switch_commits [COMMITS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mlperf_track.measure.environments import environments
from mlperf_track.project import open_project
from tests import toy

BUILD_SYSTEMS = {
    "flit": toy.PYPROJECT,
    "setuptools": toy.PYPROJECT.replace("flit_core>=3.9", "setuptools").replace(
        "flit_core.buildapi", "setuptools.build_meta"
    ),
}


def main(commits: int) -> None:
    for name, pyproject in BUILD_SYSTEMS.items():
        with tempfile.TemporaryDirectory() as folder:
            revisions = [{"pyproject.toml": pyproject, "toy/__init__.py": f"X = {number}"} for number in range(commits)]
            project = toy.project(Path(folder), revisions)
            [environment] = environments(open_project(project.config))
            seconds = []
            for commit_hash in project.hashes:
                start = time.perf_counter()
                with environment.install(commit_hash) as installation:
                    command = [installation.python, "-c", "import asv_runner.discovery, toy"]
                    subprocess.run(command, env=installation.env, cwd=folder, check=True)
                seconds.append(time.perf_counter() - start)
            print(f"{name}: first {seconds[0]:.2f}, each later one {sum(seconds[1:]) / (commits - 1):.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
