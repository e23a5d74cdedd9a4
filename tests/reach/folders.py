"""The real prover and workers, on versions of a library that are plain folders: no git, build or environment."""

import contextlib
import hashlib
import os
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

from mlperf_track.measure.environments import Installation
from mlperf_track.measure.jobs import ReachJob
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.prover import Prover
from mlperf_track.reach.contents import Contents
from tests import sides


class Versions:
    """Stands for an environment. A version is the base's files with some replaced, or removed by None."""

    def __init__(self, folder, files, **suite):
        self.folder = folder
        self.project = SimpleNamespace(cache=folder / "cache")
        self.testbed = SimpleNamespace(env_name="here", python="{}.{}".format(*sys.version_info))
        self.files = {"base": {name: textwrap.dedent(text) for name, text in files.items()}}
        self.installed = []
        self.suite = sides.asv_suite(folder, **suite)
        self.targets = sides.targets(self.suite, PYTHONPATH=str(self._written("base")))
        self.prover = Prover(self, self.suite)

    def add(self, edits, onto="base"):
        """Each edit is a file's new text, or a pair of a text in it and what takes its place."""
        files, name = dict(self.files[onto]), str(len(self.files))
        for file, edit in edits.items():
            if isinstance(edit, tuple):
                assert edit[0] in files[file]
                edit = files[file].replace(*edit, 1) if edit[0] else files[file] + edit[1]
            files[file] = edit
        self.files[name] = {file: text for file, text in files.items() if text is not None}
        return name

    def reached(self, *versions, guess=False):
        """For each version after the first, the short names of the cases that it reaches."""
        results = self.prover.reach(ReachJob(versions, tuple(self.targets), guess=guess), Budget())
        return [{case.name.rpartition(".")[2].partition("_")[2] for case in each.cases} for each in results]

    def contents(self, version, may_build):
        files = {name: text.encode() for name, text in self.files[version].items()}
        return Contents({name: hashlib.sha256(data).hexdigest() for name, data in files.items()}, "", files.get)

    def prefer_slot(self, version):
        return 0

    @contextlib.contextmanager
    def install(self, version, slot):
        self.installed.append(version)
        folder = self._written(version)
        yield Installation(Path(sys.executable), {**os.environ, "PYTHONPATH": str(folder)}, {}, {}, None, False, folder)

    def _written(self, version):
        folder = self.folder / "versions" / version
        return folder if folder.exists() else sides.write(folder, self.files[version])
