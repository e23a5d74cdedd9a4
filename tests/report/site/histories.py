"""Stored histories for the site's tests, in real repositories and results folders."""

import random

from mlperf_track.model.benchmarks import Benchmark, Case, Commit, Measurement, State, Testbed
from mlperf_track.model.comparisons import Comparison, Round, Verdict
from mlperf_track.model.explanations import Difference, Explanation, FunctionChange
from mlperf_track.project import open_project
from tests import toy

COMMITS = 16
STEP = 8  # the first commit at each new level
HOSTILE = """</script><img src=x onerror="window.ran=1"> & | it's $(id) `id` \\d+"""
FORMULA = "=1+1"
MACHINE = {"machine": "bench-1", "arch": "x86_64", "cpu": "Toy CPU", "num_cpu": "2", "os": "Linux", "ram": "8GB"}
TESTBED = Testbed(MACHINE, "virtualenv-py3.11", "3.11")


def benchmark(name, unit="seconds", version="1", axes=None, **attributes):
    return Benchmark(
        {
            "name": name,
            "type": "time" if unit == "seconds" else "track",
            "unit": unit,
            "version": version,
            "param_names": list(axes or {}),
            "params": list((axes or {}).values()),
            "code": f"def {name.rpartition('.')[2]}(self):\n    return self.work()",
            **attributes,
        }
    )


def measured(case, value):
    return Measurement(case, State.MEASURED, value, (value * 0.98, value, value * 1.04), number=1)


def store(project, index, benchmark, value_of):
    """`value_of(case)` gives a value, or a state and its reason."""
    results = [(case, value_of(case)) for case in benchmark.cases()]
    measurements = [
        Measurement(case, result[0], reason=result[1]) if isinstance(result, tuple) else measured(case, result)
        for case, result in results
    ]
    commit = Commit(project.hashes[index], toy.EPOCH + 3600 * index)
    open_project(project.config).store.save_measurements(TESTBED, commit, benchmark, measurements)


def stepping(root, suite, **config):
    """A project from pairs of a benchmark and `value_at(index, case)`, with 0.5% of noise."""
    project = toy.project(root, [""] * COMMITS, **config)
    _store_all(project, suite)
    return project


def _store_all(project, suite):
    noise = random.Random(0)

    def noisy(value):
        return value if isinstance(value, tuple | int) else value * noise.gauss(1, 0.005)

    open_project(project.config).store.save_benchmarks([one for one, _ in suite])
    for index in range(COMMITS):
        for one, value_at in suite:
            store(project, index, one, lambda case: noisy(value_at(index, case)))  # noqa: B023 (called at once)


def step(before, after, at=STEP):
    return lambda index, case: after if index >= at else before


def rates(root, **config):
    """One rate that doubles, one that halves, and a timing with parameters of which one case slows."""
    sizes = benchmark("suite.time_sizes", axes={"size": ["1", "2"]})
    suite = [
        (benchmark("suite.track_rising", "ops/s"), step(100.0, 200.0)),
        (benchmark("suite.track_falling", "ops/s"), step(100.0, 50.0)),
        (sizes, lambda index, case: 0.02 if index >= 4 and case.params == ("2",) else 0.01),
    ]
    return stepping(root, suite, **config)


def _decoding(index, case):
    device, batch = case.params
    if device == "'cuda'":
        return State.SKIPPED, "no CUDA device"
    return (0.002 + 0.0005 * int(batch)) * (2 if index >= STEP and batch != "1" else 1)


def _crashing(index, case):
    return (State.FAILED, f"ValueError: {HOSTILE}\nTraceback (most recent call last)") if index >= 14 else 0.5


def eventful(root):
    """Something for every part of every page."""
    config = {"project": f"toy {HOSTILE}", "show_commit_url": "https://example.org/toy/commit/"}
    project = toy.project(root, [""] * (COMMITS - 1), **config)
    toy.git(project.repo, "commit", "--allow-empty", "-m", f"{FORMULA} {HOSTILE}")
    project.hashes.append(toy.git(project.repo, "rev-parse", "HEAD"))
    toy.git(project.repo, "tag", "v1.0", project.hashes[2])
    decode_axes = {"device": ["'cpu'", "'cuda'"], "batch": ["64", "1", "8"]}
    edited = benchmark("text.time_edited", version="2")
    suite = [
        (benchmark("text.Decode.time_decode", axes=decode_axes, ops=[64, 1, 8] * 2, smallest_size="full"), _decoding),
        (benchmark("text.time_quoted", axes={"text": [HOSTILE, FORMULA]}), step(0.01, 0.03, at=12)),
        (benchmark("model.track_tokens", "tokens/s"), step(100.0, 200.0, at=5)),
        (benchmark("model.track_memory", "bytes"), step(123_456_789_012, 246_913_578_024, at=4)),
        (benchmark("model.track_score", "points"), step(-3.0, 2.0)),
        (benchmark("model.time_crash"), _crashing),
        (edited, step(0.1, 0.1)),
    ]
    _store_all(project, suite)
    for index in range(6):
        store(project, index, benchmark(edited.name, version="1"), lambda case: 0.4)
    _store_findings(project)
    project.track("triage", "note", project.hashes[STEP], "-m", f"Under review {HOSTILE}")
    project.track("triage", "accept", project.hashes[4], "-m", "A larger cache")
    return project


def _store_findings(project):
    base, head = project.hashes[STEP - 1 : STEP + 1]
    pull_request = toy.git(project.repo, "commit-tree", "-p", "main", "-m", "Try a cache", "main^{tree}")
    case = Case("text.Decode.time_decode", ("'cpu'", "64"))
    where = {"machine": TESTBED.machine_name, "env_name": TESTBED.env_name, "ops": 64, "measured_at": toy.EPOCH}
    rounds = tuple(Round(0.034, 0.068 * factor) for factor in (0.96, 1.03, 1.0, 1.05, 0.99, 1.01))
    results = open_project(project.config).store
    results.save_comparisons(
        [
            Comparison(
                case, base, head, Verdict.SLOWER, 0.034, 0.068, 0.5, (0.48, 0.52), adjacent=True, rounds=rounds, **where
            ),
            Comparison(case, project.hashes[-1], pull_request, Verdict.SAME, 0.068, 0.068, 1.0, (0.98, 1.02), **where),
        ]
    )
    explanation = Explanation(
        case,
        base,
        head,
        functions=(
            FunctionChange("Decoder.clean_up", "toy/decoder.py", 1e-4, 5.2e-4, True, 1, 40, "str.replace"),
            FunctionChange("<listcomp>", "toy/decoder.py", None, 2e-4),
            FunctionChange("lookup", "toy/table.py", 1.2e-4, None),
        ),
        operators=(FunctionChange("aten::copy_", "", 1e-5, 3e-5),),
        edited=(FunctionChange("Decoder.decode", "toy/decoder.py", 5e-4, 1e-3, touched=True),),
        explained_share=0.94,
        dependencies=(Difference("tokenizers", "0.21", "0.22", 0.55), Difference("regex", None, "2025.1")),
        system=(Difference("threads", "2", "1"),),
        output_changed=True,
        output_example=f"- a b\n+ {HOSTILE}",
        source_commits=(Commit("c" * 40, toy.EPOCH, "Clean up each token", "Toy"),),
        notes=("Profiling slowed the call threefold.",),
    )
    results.save_explanations([explanation, Explanation(case, project.hashes[-1], pull_request)])
