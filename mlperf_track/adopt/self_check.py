"""Check the tracker on this machine's devices, with work whose verdicts are known and with the suite."""

import json
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mlperf_track.adopt.bundled import CONFIG_NAME, SUITE_NAME, TEMPLATES, copy_suite
from mlperf_track.adopt.checks import Outcome
from mlperf_track.measure.environments import environments
from mlperf_track.measure.jobs import CompareJob, Measured, RunJob
from mlperf_track.measure.local import LocalExecutor
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.suite import Target, select, suite_options
from mlperf_track.measure.system import gpus
from mlperf_track.model.benchmarks import Benchmark, Measurement, Selection, State
from mlperf_track.model.comparisons import Comparison, Verdict
from mlperf_track.model.thresholds import Thresholds
from mlperf_track.project import open_project
from mlperf_track.report.reasons import reason_of
from mlperf_track.report.text import format_ratio
from mlperf_track.store.config import OUR_KEY

TOTAL_SECONDS = 420
COMPARE_SECONDS = 45
LONGEST_TIMEOUT = 120
WAITED_SHARE = 0.8  # of the work's true time. Merely queueing it takes a few percent
KNOWN_WORK = "known_work"
# These stand where commits do. Nothing is installed, and the known work reads the name to choose its size.
BASE, UNCHANGED, MORE = "base", "unchanged", "more"
CUDA_GRAPHS = r"Loss\.time_loss\('cuda', 'dqn', 'reduce-overhead', 'backward'\)"
_VARIABLES = {"HF_HUB_OFFLINE": "1", "MLPERF_TRACK_KALDI_MODEL": ""}  # no download, and no model of unknown size


def self_check() -> Iterator[Outcome]:
    budget = Budget(TOTAL_SECONDS)
    with tempfile.TemporaryDirectory(prefix="mlperf-track-check-") as folder:
        executor = _executor(Path(folder))
        benchmarks = executor.discover(BASE).benchmarks
        for device in _devices():
            yield from _check_verdicts(executor, benchmarks, device, budget)
        for device in _devices():
            yield from _check_workloads(executor, benchmarks, device, budget)


def _devices() -> list[str]:
    is_apple_silicon = (sys.platform, platform.machine()) == ("darwin", "arm64")
    return ["cpu", *["cuda"] * bool(gpus()), *["mps"] * is_apple_silicon]


def _executor(folder: Path) -> LocalExecutor:
    copy_suite(folder / SUITE_NAME)
    shutil.copy(TEMPLATES / f"{KNOWN_WORK}.py", folder / SUITE_NAME)
    config = {"version": 1, "environment_type": "existing", OUR_KEY: {"env": _VARIABLES}}
    (folder / CONFIG_NAME).write_text(json.dumps(config))
    project = open_project(folder / CONFIG_NAME)
    (environment,) = environments(project)
    return LocalExecutor(environment, suite_options(project, "standard"))


def _check_verdicts(
    executor: LocalExecutor, benchmarks: Sequence[Benchmark], device: str, budget: Budget
) -> Iterator[Outcome]:
    def known(method: str) -> Target:
        (target,) = select(benchmarks, Selection((rf"^{KNOWN_WORK}\..*\.{method}",), device), "quick")
        return _limited(target, budget)

    def compare(method: str, head: str, seconds: float) -> Comparison:
        job = CompareJob(BASE, head, (known(method),), Thresholds(), min(seconds, budget.left))
        (comparison,) = executor.compare([job])
        return comparison

    least = _measure(executor, known("track_waited_seconds"))
    if least.state is not State.MEASURED or least.value is None:
        yield _outcome(device, "known work", least)
        return
    for name, head, expected in (("unchanged work", UNCHANGED, Verdict.SAME), ("10% more work", MORE, Verdict.SLOWER)):
        found = compare("time_work", head, COMPARE_SECONDS)
        detail = f"{found.verdict.value}, {format_ratio(found.speedup)} ops/s" if found.speedup else reason_of(found)
        yield Outcome(device, name, "pass" if found.verdict is expected else "fail", detail.partition("\n")[0])
    waiting = compare("time_waiting", UNCHANGED, COMPARE_SECONDS / 3)
    if waiting.before is None:
        yield Outcome(device, "asynchronous work", "fail", reason_of(waiting).partition("\n")[0])
    else:
        status = "pass" if waiting.before >= WAITED_SHARE * least.value else "fail"
        detail = f"{least.value * 1000:.1f} ms reads as {waiting.before * 1000:.1f} ms"
        yield Outcome(device, "asynchronous work", status, detail)


def _check_workloads(
    executor: LocalExecutor, benchmarks: Sequence[Benchmark], device: str, budget: Budget
) -> Iterator[Outcome]:
    chosen: dict[str, Target] = {}
    for target in select(benchmarks, Selection((), device), "quick"):
        module = target.benchmark.name.rsplit(".", 2)[0]
        if module != KNOWN_WORK and target.benchmark.is_timing and "CuDevice" not in target.benchmark.name:
            chosen.setdefault(module, target)  # CuDevice would skip without a CUDA build, though Kaldi is there
    for target in select(benchmarks, Selection((), device), "standard"):
        if re.search(CUDA_GRAPHS, target.case.label):
            chosen["CUDA graphs"] = target
    for name, target in chosen.items():
        if budget.left:
            yield _outcome(device, name, _measure(executor, _limited(target, budget)))
        else:
            yield Outcome(device, name, "fail", f"not reached in {TOTAL_SECONDS // 60} minutes")


def _limited(target: Target, budget: Budget) -> Target:
    """One round, with a timeout that leaves room for each of its steps."""
    timeout = min(LONGEST_TIMEOUT, max(budget.left / 2, 10))
    entry = {**target.benchmark.entry, "rounds": 1, "timeout": timeout}
    return replace(target, benchmark=Benchmark(entry))


def _measure(executor: LocalExecutor, target: Target) -> Measurement:
    (measured,) = (each for each in executor.run([RunJob(BASE, (target,))]) if isinstance(each, Measured))
    return measured.measurement


def _outcome(device: str, name: str, measurement: Measurement) -> Outcome:
    if measurement.state is State.MEASURED and measurement.value is not None:
        return Outcome(device, name, "pass", f"{measurement.value * 1000:.1f} ms a call")
    status = "skip" if measurement.state is State.SKIPPED else "fail"
    return Outcome(device, name, status, measurement.reason.partition("\n")[0])
