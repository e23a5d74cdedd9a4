"""Once a walk has confirmed a change, no later command alters what `detect` says of it."""

import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlperf_track.analysis.changes import Analyses, analyse
from mlperf_track.measure.progress import Budget
from mlperf_track.model.benchmarks import Benchmark, Selection
from mlperf_track.search import sampling
from mlperf_track.search.following import follow_suspects
from tests.simulation import History
from tests.stored import Folder, entry

LENGTH = 7
POSITIONS = st.integers(0, LENGTH - 1)
THRESHOLDS = st.sampled_from([0.01, 0.05, 0.2, 0.5, 3.0])
LEVELS = st.lists(st.sampled_from([100, 100, 103, 108, 130, 260]), min_size=LENGTH, max_size=LENGTH)
COMMANDS = st.tuples(st.sampled_from(["compare", "run", "walk"]), THRESHOLDS, POSITIONS, POSITIONS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("property"), commits=LENGTH)


def do(history, command, threshold, first, second):
    session, commits, targets = history.session(threshold), history.commits, history.targets
    if command == "compare":
        session.comparer.compare_afresh(commits[first], commits[second], targets, Budget())
    elif command == "run":
        session.measurer.measure(dict.fromkeys(commits[first : second + 1], targets), Budget())
    else:
        sampling.measure(
            session, sampling.choose(session, commits, targets, first, newest_first=True), targets, Budget()
        )
        follow_suspects(session, commits, targets, Analyses(history.project, None, Selection(), threshold).asked)


def confirmed(project):
    changes = [change for change in analyse(project).changes if change.status == "confirmed"]
    return {
        (each.case, each.previous_commit.hash, each.commit.hash, each.kind, each.before, round(each.after, 6))
        for each in changes
    }


@settings(max_examples=25, deadline=None, derandomize=True)
@given(LEVELS, LEVELS, POSITIONS, st.lists(COMMANDS, min_size=1, max_size=4))
def test_a_confirmed_change_outlasts_every_command_at_every_threshold(folder, first, second, samples, commands):
    shutil.rmtree(folder.results, ignore_errors=True)
    history = History(mem_a=first, mem_b=second)
    history.targets = [
        replace(each, benchmark=Benchmark(entry(each.case.name, unit="bytes"))) for each in history.targets
    ]
    history.track_in(folder.project())
    do(history, "walk", None, samples, 0)
    known = confirmed(history.project)
    assert {case.name for case, *_ in known} >= {name for name, own in history.levels.items() if own[-1] > 2 * own[0]}
    for command in commands:
        do(history, *command)
        now = confirmed(history.project)
        assert now >= known
        known = now
