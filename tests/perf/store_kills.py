"""Kill `run`, `import` and `publish` at random moments, then start 8 writers at once. Nothing may be lost.

    python -m tests.perf.store_kills [KILLS]

A third of the kills fall anywhere in the command's life. The others come within milliseconds of a write's start,
where harm is likeliest.
"""

import base64
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.project import open_project
from mlperf_track.report.site.folder import BADGE, CHANGES, FEED, INDEX, PARTS
from mlperf_track.store.importers.importing import import_files
from tests import toy
from tests.stored import columns, data_js, data_js_entry

COMMITS, CASES, WRITERS = 3, 6, 8
SUITE = "import toy\n" + "".join(
    f"def track_{name}(n):\n    return toy.REVISION * 100 + n\ntrack_{name}.params = list(range({CASES}))\n"
    for name in "abcd"
)


def stored_values(project):
    """Fails if a file is damaged, whether for the standard parser or for ours."""
    results = project.folder / "results"
    for path in results.rglob("*.json*"):
        for text in path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]:
            json.loads(text)
    timeline = load_timeline(open_project(project.config))
    assert not timeline.left_out and not [warning for warning in timeline.warnings if str(results) in warning]
    return {
        (commit.hash, label): value
        for lane in timeline.lanes
        for label, values in columns(lane).items()
        for commit, value in zip(lane.commits, values, strict=True)
        if value is not None
    }


def check_site(html):
    """Every part that the front page leads to is there and whole."""
    index = (html / INDEX).read_bytes()
    assert index.rstrip().endswith(b"</html>")
    assert all((html / name.decode()).stat().st_size for name in re.findall(rb"%b/\w+\.\w+" % PARTS.encode(), index))
    unread, seen = [index], set()
    while unread:
        for key in set(re.findall(rb'"([0-9a-f]{20})"', unread.pop())) - seen:
            seen.add(key)
            unread.append(
                zlib.decompress(base64.b64decode((html / PARTS / f"{key.decode()}.js").read_text().split('"')[3]))
            )
    assert seen
    json.loads((html / CHANGES).read_text())
    for name in (FEED, BADGE):
        ElementTree.parse(html / name)


def start(project, *arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([toy.BIN / "mlperf-track", *arguments], cwd=project.folder, start_new_session=True, **quiet)


def unfinished(project):
    patterns = ("results/.*.tmp", "results/*/.*.tmp", f"html/{PARTS}/*.partial")
    return {path for pattern in patterns for path in project.folder.glob(pattern)}


def kill_during(project, arguments, lifetime, rng):
    """Says where the kill fell, or None if the command finished first."""
    earlier = unfinished(project)
    process = start(project, *arguments)
    if rng.random() < 1 / 3:
        time.sleep(rng.uniform(0, lifetime))
    else:
        for _ in range(rng.randint(1, 4)):
            while process.poll() is None and not unfinished(project) - earlier:
                earlier &= unfinished(project)
                time.sleep(0.001)
            time.sleep(rng.choice([0, rng.uniform(0, 0.005)]))
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() in (0, -signal.SIGKILL), f"{arguments} failed after an earlier kill"
    if process.returncode == 0:
        return None
    return "with a write unfinished" if unfinished(project) - earlier else "between writes"


def write_import(project, name, commits=12):
    """Every file adds its benchmark to the same result files."""
    runs = [data_js_entry(number, [(name, number + 1, "s")], "go") for number in range(commits)]
    (project.folder / f"{name}.js").write_text(data_js({"CI": runs}))
    return f"{name}.js"


def arguments_for(command, project, number):
    """Makes sure that the command has work to do."""
    if command == "run":
        if len(stored_values(project)) > (COMMITS - 1) * CASES * 4:
            shutil.rmtree(project.folder / "results")
        return ["run", "main"]
    if command == "import":
        return ["import", write_import(project, f"import{number}")]
    import_files(project.folder / "results", [project.folder / write_import(project, f"publish{number}")])
    return ["publish"]


def expected_value(project, commit, label):
    if match := re.fullmatch(r"suite.track_.\((\d+)\)", label):
        return project.hashes.index(commit) * 100 + int(match[1])
    return next(number + 1 for number in range(99) if data_js_entry(number, [])["commit"]["id"] == commit)


def kill_many(project, command, kills, rng):
    arguments = arguments_for(command, project, 0)
    began = time.monotonic()
    project.track(*arguments)
    lifetime, outcomes, number = min(time.monotonic() - began, 6), Counter(), 0
    while outcomes.total() < kills:
        number += 1
        arguments = arguments_for(command, project, number)
        before = stored_values(project)
        if outcome := kill_during(project, arguments, lifetime, rng):
            outcomes[outcome] += 1
        after = stored_values(project)
        assert before.items() <= after.items(), "a result was lost"
        assert all(value == expected_value(project, *key) for key, value in after.items()), "a result is wrong"
        if command == "publish":
            check_site(project.folder / "html")
    project.track(*arguments)
    print(f"{command}: {kills} kills, {dict(outcomes)}; nothing lost or damaged", flush=True)


def write_at_once(project):
    shutil.rmtree(project.folder / "results")
    commands = [["run", "main", "-b", f"track_{name}"] for name in "abcd"]
    commands += [["import", write_import(project, f"writer{number}", 90)] for number in range(WRITERS - len(commands))]
    processes = [start(project, *arguments) for arguments in commands]
    assert [process.wait() for process in processes] == [0] * WRITERS
    values = stored_values(project)
    assert len(values) == 4 * COMMITS * CASES + 4 * 90
    assert all(value == expected_value(project, *key) for key, value in values.items())
    print(f"{WRITERS} writers at once: all {len(values)} values are stored")


def main(kills=200):
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        project = toy.project(Path(folder), [f"REVISION = {number}" for number in range(COMMITS)], SUITE)
        for index, command in enumerate(("run", "import", "publish")):
            kill_many(project, command, (kills + 2 - index) // 3, rng)
        write_at_once(project)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
