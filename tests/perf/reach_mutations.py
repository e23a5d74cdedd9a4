"""Is any case skipped that a change reaches? Mutates sqlparse one thing at a time; nothing is timed.

A mutant reaches a case if the case's output differs or the mutant's counter moves, in a plain untraced process.
Run: python -m tests.perf.reach_mutations [--python 3.12] [--seed 0] [--each 5] [KIND...]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from mlperf_track.measure.progress import Budget
from mlperf_track.measure.session import Options, open_sessions
from mlperf_track.measure.suite import select
from mlperf_track.model.benchmarks import Selection
from mlperf_track.project import open_project
from tests import toy
from tests.perf.reach_mutants import CORE, PACKAGES, Mutants, planted_files

LIBRARY = "sqlparse==0.5.3"
# For these kinds, a function of the library changes, and the case of that name must meet it.
WAYS_TO_RUN = ("thread", "child", "fork", "setup_cache", "later_call", "random_call", "own_tracer")
SUITE = f"""
import ctypes, dataclasses, dis, gc, importlib.metadata, importlib.util, inspect, itertools, os, pickle, random
import subprocess, sys, threading, zlib
import sqlparse, sqlparse.lazy, sqlparse.listed, sqlparse.quoted, sqlparse.starred
from sqlparse import planted

SQL = "select a, b + 1, f(c) over (order by a), date '2020-01-01' from t where x = 1 and y in (1, 2); -- why\\ndrop t"
HERE = os.path.dirname(sqlparse.__file__)
calls, chance = itertools.count(1), random.Random(2)

def digest(value): return zlib.crc32(repr(value).encode())
def five(name, module=planted): return [getattr(module, name + str(i)) for i in range(5)]
def work(): return sqlparse.format(SQL, reindent=True)

def track_split(): return digest(sqlparse.split(SQL))
def track_parse(): return digest([[(type(t).__name__, str(t)) for t in each] for each in sqlparse.parse(SQL)])
def track_reindent(): return digest(work())
def track_aligned(): return digest(sqlparse.format(SQL, reindent_aligned=True))
def track_case(): return digest(sqlparse.format(SQL, keyword_case="upper", identifier_case="upper", truncate_strings=3))
def track_output(): return digest(sqlparse.format(SQL, strip_comments=True, output_format="python"))

def track_thread():
    thread = threading.Thread(target=globals()["work"])
    thread.start()
    thread.join()
    return 0

def track_child():
    return subprocess.call([sys.executable, "-c", f"import sqlparse; sqlparse.format({{SQL!r}}, reindent=True)"])

def track_fork():
    if not (child := os.fork()):
        try: globals()["work"]()
        finally: os._exit(0)
    return os.waitpid(child, 0)[1]

def track_own_tracer():
    sys.settrace(lambda *_: None)
    return digest(globals()["work"]())

def time_later_call():
    if next(calls) % 200_000 == 0: work()

def time_random_call():
    if chance.random() < 1e-5: work()

class Cached:
    def setup_cache(self): return work()
    def track_setup_cache(self, text): return digest(text)

def track_constants(): return digest(five("DOUBLE_") + five("BUILT_"))
def track_defaults(): return digest([each() for each in five("sized_")])
def track_descriptors(): return digest([each().value for each in five("Holder")])
def track_fields(): return digest([(f.name, f.type) for each in five("Record") for f in dataclasses.fields(each)])
def track_enums(): return digest(list(map(len, five("Kind"))))
def track_starred(): return digest(five("name_", sqlparse.starred))
def track_lazy(): return digest([each.VALUE for each in five("part_", sqlparse.lazy)])
def track_names(): return digest(dir(sqlparse.listed))
def track_subclasses(): return digest([each.__subclasses__() for each in five("Base")])
def track_registry(): return len(planted.TABLE)
def track_docstrings(): return digest([each.__doc__ for each in five("documented_")])
def track_source(): return digest(list(map(inspect.getsource, five("quoted_", sqlparse.quoted))))
def track_bytecode(): return digest([step.argval for each in five("compiled_") for step in dis.get_instructions(each)])
def track_pickles(): return digest([pickle.loads(b"csqlparse.planted\\nPickled%d\\n)R." % i).size for i in range(5)])
def track_read(): return digest([open(f"{{HERE}}/read/{{i}}.txt").read() for i in range(5)])
def track_listed(): return len(os.listdir(f"{{HERE}}/plugins"))
def track_tested(): return digest([os.path.exists(f"{{HERE}}/flags/{{i}}.txt") for i in range(5)])
def track_modules(): return digest([not importlib.util.find_spec(f"sqlparse.optional_{{i}}") for i in range(10)])
def track_version(): return digest(importlib.metadata.version("sqlparse"))
def track_packages(): return digest([not importlib.util.find_spec(name) for name in {PACKAGES}])
def track_native(): return ctypes.CDLL(f"{{HERE}}/native.so").number()
def track_memory(): return sum(map(sys.getsizeof, gc.get_objects())) // 2**22 * 2**22
track_memory.unit = "bytes"

def track_settings():
    return digest((sys.getswitchinterval(), sys.getrecursionlimit(), gc.isenabled(), gc.get_threshold(), os.umask(2)))
"""
COUNTER = """
import os

def hit():
    if "HITS" in os.environ and not os.path.exists(os.environ["HITS"]):
        open(os.environ["HITS"], "w").close()
"""
# Each case in a fork of its own. The counter is off during the imports, which are not what a case measures.
TRUTH = """
import contextlib, gc, json, os, signal, sys, tempfile
import suite

def run(name):
    if name == "track_setup_cache":
        return suite.Cached().track_setup_cache(suite.Cached().setup_cache())
    function = getattr(suite, name)
    return [function() for _ in range(200_000 if name.startswith("time_") else 1)][-1]

with tempfile.TemporaryDirectory() as folder:
    for name in sys.argv[1:]:
        if not (child := os.fork()):
            os.setpgid(0, 0)
            signal.setitimer(signal.ITIMER_VIRTUAL, 1)  # a mutant may loop for ever
            signal.alarm(5)
            os.environ["HITS"] = f"{folder}/{name}"
            try:
                output = run(name)
                gc.collect()
            except Exception as error:
                output = repr(error)
            print(json.dumps([name, output, os.path.exists(os.environ["HITS"])]), flush=True)
            os._exit(0)
        os.waitpid(child, 0)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
"""


def library_files(root):
    subprocess.run(
        [toy.BIN / "uv", "pip", "install", "-q", "--python", sys.executable, "--target", root, LIBRARY], check=True
    )
    files = {path.relative_to(root).as_posix(): path.read_text() for path in root.glob("sqlparse/**/*.py")}
    return {"pyproject.toml": toy.PYPROJECT.replace('"toy"', '"sqlparse"'), **files, **planted_files()}


def commit(repo, files):
    for name, content in files.items():
        path = repo / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    toy.git(repo, "add", "-A")
    toy.git(repo, "commit", "-q", "--allow-empty", "-m", "Mutant")
    return toy.git(repo, "rev-parse", "HEAD")


class Trial:
    def __init__(self, session, project, base):
        self._session, self._project = session, project
        self._base = session.project.repository.resolve(base)
        self._targets = select(session.discovery.at(self._base), Selection(), "quick")
        self._names = {target.case: target.case.name.rpartition(".")[2] for target in self._targets}
        self._expected = self._outputs(base, 0)
        assert len(self._expected) == len(self._names) and not any(
            type(out) is str for out, _ in self._expected.values()
        )
        self.pairs = Counter()

    def _outputs(self, commit_hash, slot):
        with self._session.environment.install(commit_hash, slot) as installed:
            command = [installed.python, "-c", TRUTH, *self._names.values()]
            done = subprocess.run(
                command, env=installed.env, cwd=self._project.folder / "benchmarks", capture_output=True
            )
        return {name: outcome for name, *outcome in map(json.loads, done.stdout.splitlines())}

    def try_mutant(self, files, required):
        """None if no case meets it, or the required one doesn't. Else the cases that were wrongly skipped."""
        toy.git(self._project.repo, "checkout", "-q", self._base.hash)
        head = self._session.project.repository.resolve(commit(self._project.repo, files))
        outputs = self._outputs(head.hash, 1)
        really = {name for name, expected in self._expected.items() if outputs.get(name) != expected}
        if not any(name.endswith(required) for name in really):
            return None
        reached = self._session.reach.between(self._base, head, self._targets, Budget())
        skipped = {name for case, name in self._names.items() if case not in reached.cases}
        self.pairs.update(reached=len(really), others=len(self._names) - len(really), skipped=len(skipped - really))
        return really & skipped


def try_kind(trial, kind, mutants, wanted):
    tried, wrong, seen = 0, 0, []
    for files in mutants:
        if files in seen:
            continue
        seen.append(files)
        missed = trial.try_mutant(files, kind if kind in WAYS_TO_RUN else "")
        tried, wrong = tried + (missed is not None), wrong + bool(missed)
        if missed:
            print(f"  WRONGLY SKIPPED: {', '.join(sorted(missed))}, by mutant {len(seen)} in {', '.join(files)}")
        if tried == wanted:
            break
    print(f"{kind}: {tried} reached of {len(seen)} made, {wrong} with a wrong skip", flush=True)
    return Counter(tried=tried, wrong=wrong, short=tried < wanted)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*")
    parser.add_argument("--python", default="{}.{}".format(*sys.version_info))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        files = library_files(root / "download")
        (root / "counter").mkdir()
        (root / "counter" / "hits.py").write_text(COUNTER)
        settings = {"pythons": [arguments.python], "matrix": {"env_nobuild": {"PYTHONPATH": str(root / "counter")}}}
        project = toy.project(root, [{}], SUITE, environment_type="uv", project="sqlparse", **settings)
        base = commit(project.repo, files)
        mutants, totals = Mutants(files, random.Random(arguments.seed)), Counter()
        kinds = [*(name for name in vars(Mutants) if not name.startswith("_")), *WAYS_TO_RUN]
        with open_sessions(open_project(project.config), Options()) as [session]:
            trial = Trial(session, project, base)
            for kind in arguments.kinds or kinds:
                made = mutants.body(CORE) if kind in WAYS_TO_RUN else getattr(mutants, kind)()
                totals += try_kind(trial, kind, made, arguments.each)
    pairs = trial.pairs
    print(f"Python {arguments.python}: {totals['tried']} mutants reached a case, {totals['wrong']} with a wrong skip")
    print(
        f"{pairs['reached']} pairs were really reached; {pairs['skipped']} of the other {pairs['others']} were skipped"
    )
    sys.exit(bool(totals["wrong"] or totals["short"]))


if __name__ == "__main__":
    main()
