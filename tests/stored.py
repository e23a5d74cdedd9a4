"""Results folders as asv writes them, made without running anything."""

import hashlib
import json
from pathlib import Path

import numpy as np

from mlperf_track.analysis.timeline import load_timeline
from mlperf_track.project import open_project
from tests import toy

MACHINE = {"arch": "x86_64", "cpu": "Fast CPU", "num_cpu": "4", "os": "Linux 6.1", "ram": "16GB"}
COLUMNS = ["result", "params", "version"]


def commit_hash(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def entry(name, **fields):
    """A benchmark's entry in benchmarks.json."""
    timed = name.rpartition(".")[2].startswith("time_")
    kind = {"type": "time", "unit": "seconds"} if timed else {"type": "track", "unit": "unit"}
    return {"name": name, "code": "", "version": "v1", "params": [], "param_names": [], **kind, **fields}


class Folder:
    """A project's folder. With `commits`, it has a real repository of that many."""

    def __init__(self, path: Path, commits=0, **settings):
        self.path, self.results, self.repo = path, path / "results", path / "library"
        self.results.mkdir(parents=True, exist_ok=True)
        self.hashes = toy.library(self.repo, [""] * commits) if commits else []
        self.configure(**settings)

    def configure(self, **settings):
        repo = {"repo": "library", "branches": ["main"]} if self.hashes else {}
        config = {"version": 1, "project": "toy", "environment_type": "existing", **repo, "mlperf_track": settings}
        (self.path / "asv.conf.json").write_text(json.dumps(config))

    def listing(self, *entries):
        (self.results / "benchmarks.json").write_text(json.dumps({"version": 2} | {e["name"]: e for e in entries}))

    def hash(self, number):
        return self.hashes[number] if self.hashes else commit_hash(number)

    def run(self, number, rows, machine="box", python="3.11", env=None, commit=None, requirements=None, **params):
        """Write one result file. A row is a number, or asv's `[result, params, version]`."""
        commit, env = commit or self.hash(number), env or f"virtualenv-py{python}"
        about = MACHINE | {"machine": machine} | params
        content = {
            "version": 2,
            "commit_hash": commit,
            "date": (toy.EPOCH + 3600 * number) * 1000,
            "env_name": env,
            "python": python,
            "params": {key: value for key, value in about.items() if value} | {"python": python},
            "requirements": requirements or {},
            "result_columns": COLUMNS,
            "results": {name: row if isinstance(row, list) else [[row], [], "v1"] for name, row in rows.items()},
        }
        path = self.results / machine / f"{commit[:8]}-{env}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(content))
        return path

    def history(self, noise=0.002, **levels):
        """One run per commit. Each keyword is a benchmark of `suite`, with its level at each commit."""
        rng = np.random.default_rng(0)
        for number, values in enumerate(zip(*levels.values(), strict=True)):
            noisy = np.array(values) * np.exp(rng.normal(0, noise, len(values)))
            self.run(number, {f"suite.{name}": float(value) for name, value in zip(levels, noisy, strict=True)})

    def project(self):
        return open_project(self.path / "asv.conf.json")

    def timeline(self, *arguments):
        """Also checks that every value is accounted for."""
        timeline = load_timeline(self.project(), *arguments)
        shown = sum(np.count_nonzero(lane.states) for lane in timeline.lanes)
        assert timeline.values_read == shown + sum(timeline.left_out.values())
        return timeline

    def lane(self):
        (lane,) = self.timeline().lanes
        return lane

    def cli(self, *arguments, code=0):
        from click.testing import CliRunner

        from mlperf_track.cli import main

        result = CliRunner().invoke(main, [*map(str, arguments), "--config", str(self.path / "asv.conf.json")])
        assert result.exit_code == code, result.output or repr(result.exception)
        return result

    def changes(self):
        return json.loads(self.cli("detect", "--format", "json").stdout)["changes"]

    def asv(self, *arguments):
        project = toy.Project(self.path, self.repo, self.hashes)
        return project.command("asv", *arguments, env={"HOME": str(self.path)})


def contents(folder):
    """The files that a user would commit."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".mlperf-track" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def columns(lane):
    """Each series' values, with None where it has none."""
    values = np.where(np.isnan(lane.values), None, lane.values)
    return {series.case.label: values[:, column].tolist() for column, series in enumerate(lane.series)}


def pytest_benchmark_file(number, seconds, **fields):
    """The content of a pytest-benchmark file, with one benchmark per item of `seconds`."""

    def stats(value):
        return {"median": value, "mean": value * 1.1, "q1": value * 0.99, "q3": value * 1.01, "rounds": 100}

    return {
        "machine_info": {"node": "runner", "python_version": "3.11.7", "cpu": {"brand_raw": "Fast CPU", "count": 4}},
        "commit_info": {"id": commit_hash(number), "time": f"2024-01-01T00:{number:02}:00+01:00", "dirty": False},
        "datetime": f"2024-01-01T01:{number:02}:00",
        "benchmarks": [{"fullname": name, "stats": stats(value)} for name, value in seconds.items()],
    } | fields


def data_js_entry(number, benches, tool="pytest", **fields):
    """One run of a data.js. `benches` holds (name, value, unit)."""
    return {
        "commit": {"id": commit_hash(number), "message": f"Change {number}\n\nBody", "author": {"name": "Zoë"}},
        "date": (toy.EPOCH + 3600 * number) * 1000,
        "tool": tool,
        "benches": [{"name": name, "value": value, "unit": unit} for name, value, unit in benches],
    } | fields


def data_js(suites):
    return "window.BENCHMARK_DATA = " + json.dumps({"entries": suites}, indent=2, ensure_ascii=False)
