"""A toy package with releases on the loopback index, and a repository that builds without any tool."""

import contextlib
import textwrap

from click.testing import CliRunner

from mlperf_track.cli import main
from tests import toy

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """\
import zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{wheel_directory}/toy-0-py3-none-any.whl", "w") as wheel:
        wheel.write("toy/__init__.py")
        wheel.writestr("toy-0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: toy\\nVersion: 0\\n")
        wheel.writestr("toy-0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("toy-0.dist-info/RECORD", "")
    return "toy-0-py3-none-any.whl"
"""
FAST, SLOW = 0.01, 0.08


def source(seconds, result=1):
    functions = f"def wait():\n    time.sleep({seconds})\n\ndef work():\n    wait()\n    return {result}\n"
    return f"import time\n\n{functions}"


class Folder(toy.Project):
    def track(self, *arguments, code=0):
        """In this process, as starting one costs more than most of these searches."""
        with contextlib.chdir(self.folder):
            done = CliRunner().invoke(main, list(map(str, arguments)))
        assert done.exit_code == code, done.output
        return done


def folder_with(folder, script, **files):
    folder.mkdir()
    for name, text in {"repro.py": script, **files}.items():
        (folder / name).write_text(textwrap.dedent(text))
    return Folder(folder, None, [])
