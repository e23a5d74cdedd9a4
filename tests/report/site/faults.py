"""A history with what has misled readers: gaps, a bisection's steps, a mute, failures, odd names and many cases."""

import json
import math

from mlperf_track.model.benchmarks import Benchmark, Case, Commit, Measurement, State, Testbed
from mlperf_track.model.comparisons import Comparison, Round, Verdict
from mlperf_track.model.explanations import Explanation, Frame, FunctionChange
from tests import stored, toy

MEASURED = range(0, 40, 2)
CULPRIT, STEP, GAP_END, FAILS_FROM = 13, 18, 24, 32
NODE_ID = "perf/test_toy.py::test_work[z-a #1&x=%20 é]"
STATEMENT = 'repro.py: for x in xs:\n\ttotal += f(x, "<b>$HOME</b>")  # it\'s `slow`!'
COMMAND = "=cmd|' /C calc'!A0 && python train.py --steps 50 > \"$OUT\""
ODD_NAMES = (NODE_ID, STATEMENT, COMMAND)
SIZES = [str(2**power) for power in range(12)]
ENTRIES = [
    *(stored.entry(f"suite.time_{name}") for name in ("bisected", "gap", "muted", "breaks", "faster")),
    stored.entry("suite.time_wide", params=[SIZES], param_names=["batch_size"]),
    stored.entry("suite.time_text", params=[["'a b'", "'('"]], param_names=["text"]),
    *(stored.entry(name, type="time", unit="seconds") for name in (STATEMENT, COMMAND)),
    stored.entry(
        NODE_ID,
        type="time",
        unit="seconds",
        runner="pytest",
        options=["--pytest", "my perf", "--env", "HF_TOKEN=secret"],
    ),
]
TRACEBACK = "ValueError: no such shape\nTraceback\n" + "  File lib.py\n" * 2000 + "the last line"


def _rows(number):
    def step(at, factor):
        return factor if number >= at else 1

    # The last four sizes were measured at commits that the first eight lack, and nothing of them at the newest.
    wide = [1 + index if index >= 8 or number < 30 else math.nan for index in range(len(SIZES))]
    return {
        "suite.time_bisected": step(CULPRIT, 1.125),
        "suite.time_gap": step(GAP_END, 3),
        "suite.time_faster": step(8, 0.05),
        "suite.time_muted": [[None if number == 38 else step(10, 2)], [], "v1" if number > 4 else "v0"],
        "suite.time_breaks": [[None if number >= FAILS_FROM else 1], [], "v1"],
        "suite.time_text": [[step(GAP_END, 1.3), 1], ENTRIES[6]["params"], "v1"],
        **({"suite.time_wide": [wide, [SIZES], "v1"]} if number < 38 else {}),
        **{name: step(at, 1.5) for name, at in zip(ODD_NAMES, (6, 16, 28), strict=True)},
    }


def build(path, commits=40):
    """Without `commits`, it has no repository."""
    folder = stored.Folder(path, commits)
    config = json.loads((path / "asv.conf.json").read_text())
    links = {"environment_type": "virtualenv", "show_commit_url": "https://example.org/toy/commit/"}
    (path / "asv.conf.json").write_text(json.dumps(config | links))
    folder.listing(*ENTRIES)
    for number in MEASURED:
        folder.run(number, _rows(number))
    folder.run(0, {"suite.time_faster": 1}, machine="gpu-box", cpu="Zen 4")
    if commits:
        for tag, number in (("v1.0", 2), ("v2.0", 36), ("v2.1", 37)):
            toy.git(folder.repo, "tag", tag, folder.hash(number))
        _store_findings(folder)
        folder.cli("triage", "mute", "suite.time_muted", "-m", "The disk is shared")
    return folder


def _store_findings(folder):
    def slower(name, base, head):
        ends, rounds = (folder.hash(base), folder.hash(head)), (Round(1, 1.125),) * 6
        where = {"machine": "box", "env_name": "virtualenv-py3.11", "version": "v1", "adjacent": head - base == 1}
        return Comparison(Case(name), *ends, Verdict.SLOWER, 1, 1.125, 1 / 1.125, (0.88, 0.9), rounds=rounds, **where)

    store = folder.project().store
    steps = [slower("suite.time_bisected", base, head) for base, head in ((0, STEP), (0, 15), (CULPRIT - 1, CULPRIT))]
    muted = slower("suite.time_muted", CULPRIT - 1, CULPRIT)
    store.save_comparisons([*steps, muted])
    stacks = (
        Frame(0, "one operation", "", (1, 1.125)),
        Frame(1, "decode", "toy/a b.py", (1, 1.125), ("src/toy/a b.py", "src/toy/a b.py"), (3, 5)),
        Frame(2, "<b>clean_up</b>", "toy/new.py", (0, 0.625), ("", "src/toy/new.py"), (0, 9)),
        Frame(2, "lookup", "toy/old.py", (0.5, 0), ("src/toy/old.py", ""), (7, 0)),
        Frame(2, "str.join", "", (0.5, 0.5)),
    )
    functions = (FunctionChange("<b>clean_up</b>", "toy/new.py", None, 0.625),)
    store.save_explanations(
        [
            Explanation(one.case, one.base, one.head, functions, evidence=one, stacks=stacks)
            for one in (steps[-1], muted)
        ]
    )
    testbed = Testbed(stored.MACHINE | {"machine": "box"}, "virtualenv-py3.11", "3.11")
    failure = Measurement(Case("suite.time_breaks"), State.FAILED, reason=TRACEBACK)
    for number in (FAILS_FROM, MEASURED[-1]):
        commit = Commit(folder.hash(number), toy.EPOCH + 3600 * number)
        store.save_measurements(testbed, commit, Benchmark(ENTRIES[3]), [failure])
