"""How often a runner is right on CPU-bound work: python -m tests.perf.runner_verdicts --runner script"""

import argparse
import contextlib
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests import toy
from tests.perf import trials

LOOPS = 10 * trials.LOOPS
COMMAND_LOOPS = 100 * trials.LOOPS  # Python's own start must not dilute the 15%
OPTIONS = {
    "pytest": ("--pytest", "perf"),
    "script": ("--script", "repro.py"),
    "command": ("--command", "python repro.py"),
}


def repository(folder, module, loops):
    """Commits 0 to 2 do the same work, and 3 to 5 do 15% more. `model` has no build file."""
    source = "toy/__init__.py" if module == "toy" else "model.py"
    revisions = [{source: f"# {n}\n" + toy.spinning(work=loops * (1.15 if n > 2 else 1))} for n in range(6)]
    revisions[0] |= {
        "repro.py": f"import {module}\n\n{module}.work()\n",
        "perf/test_work.py": f"import {module}\n\n\ndef test_work(benchmark):\n    benchmark({module}.work)\n",
        **({} if module == "toy" else {"pyproject.toml": ""}),
    }
    return toy.Project(folder, folder, toy.library(folder, revisions))


def afresh(project, runner, *arguments):
    """With an empty store, in the environments that are there."""
    shutil.rmtree(project.folder / ".mlperf-track" / "results", ignore_errors=True)
    return project.json(*arguments, *OPTIONS[runner], "--measure-all")


def verdict(project, runner, base, head):
    start = time.monotonic()
    results = afresh(project, runner, "compare", project.hashes[base], project.hashes[head], "--no-explain")["results"]
    assert all(result["calls"] for result in results), "nothing was measured"
    outcome = " and ".join(sorted({result["verdict"] for result in results}))
    trials.note(f"  {outcome}: {[result['calls'] for result in results]} calls, {time.monotonic() - start:.0f} s")
    return outcome


def search(project, runner):
    culprits = afresh(project, runner, "bisect", f"{project.hashes[0]}..main")["culprits"]
    outcome = "the culprit" if [each["commit"] for each in culprits] == [project.hashes[3]] else "not the culprit"
    if runner != "command":
        explained = project.json("explain", project.hashes[3], *OPTIONS[runner])["results"]
        names = [function["name"] for each in explained for function in each["functions"][:1]]
        outcome += " and the function" if names == ["work"] else " but not the function"
    return outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runner", choices=OPTIONS, required=True)
    parser.add_argument("--unchanged", type=int, default=30)
    parser.add_argument("--slower", type=int, default=10, help="trials with 15%% more work")
    parser.add_argument("--searches", type=int, default=1, help="in a library, and in a repository with no build file")
    parser.add_argument("--load", action="store_true", help="compete for the cores")
    options = parser.parse_args()
    runner = options.runner
    loops = {"pytest": trials.LOOPS, "script": LOOPS, "command": COMMAND_LOOPS}[runner]
    with tempfile.TemporaryDirectory() as root, trials.competing_load() if options.load else contextlib.nullcontext():
        library, unpackaged = (repository(Path(root, module), module, loops) for module in ("toy", "model"))
        trials.tally("unchanged", Counter(verdict(library, runner, 1, 2) for _ in range(options.unchanged)))
        trials.tally("15% more work", Counter(verdict(library, runner, 2, 3) for _ in range(options.slower)))
        for title, project in (("bisect", library), ("bisect with no build file", unpackaged)):
            trials.tally(title, Counter(search(project, runner) for _ in range(options.searches)))
            assert toy.git(project.repo, "status", "--short") == ""


if __name__ == "__main__":
    main()
