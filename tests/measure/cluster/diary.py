"""A suite whose cases write down who ran them, and wait for as long as a test tells them to."""

import json
import subprocess

from tests import toy
from tests.processes import wait_until

SUITE = """\
import json, os, time
from pathlib import Path

import toy

NOTES = Path({notes!r})


def note(case):
    started = time.time()
    entry = {{"case": case, "worker": os.environ["WORKER_NAME"], "pid": os.getpid(), "file": __file__}}
    entry |= {{"commit": os.environ["ASV_COMMIT"], "environ": dict(os.environ), "started": started}}
    with (NOTES / "entries").open("a") as file:
        file.write(json.dumps(entry) + "\\n")
    while (NOTES / f"hold-{{case}}").exists():
        time.sleep(0.05)
    return toy.VALUE


def track_a():
    return note("a")


def track_b():
    return note("b")


track_a.timeout = track_b.timeout = 600
"""


class Diary:
    def __init__(self, root, values=(1,), **config):
        self.notes = root / "notes"
        self.notes.mkdir(parents=True)
        (self.notes / "entries").touch()
        revisions = [f"VALUE = {value}" for value in values]
        self.project = toy.project(root, revisions, SUITE.format(notes=str(self.notes)), **config)

    def hold(self, case):
        (self.notes / f"hold-{case}").touch()

    def release(self, case):
        (self.notes / f"hold-{case}").unlink()

    def entries(self, case=None):
        lines = (self.notes / "entries").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if case in (None, entry["case"])]

    def wait_for(self, case, count=1):
        return wait_until(lambda: self.entries(case)[count - 1 :])[0]

    def start(self, *arguments):
        return subprocess.Popen(
            [toy.BIN / "mlperf-track", *arguments],
            cwd=self.project.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def stored(self):
        """(commit, case, machine, value) for every value in asv's files."""
        return sorted(
            (content["commit_hash"], name[-1], path.parent.name, row[0][0])
            for path in self.project.folder.glob("results/*/*-*.json")
            for content in [json.loads(path.read_text())]
            for name, row in content["results"].items()
        )
