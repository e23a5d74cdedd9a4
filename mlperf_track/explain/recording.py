"""Profile both sides in turns, over several fresh pairs of processes."""

import contextlib
import logging
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlperf_track.explain.profiles import Round, from_entries, from_operators, typical
from mlperf_track.explain.ranking import Ranking, Scale, rank_functions
from mlperf_track.explain.stacks import Stacks, sample_stacks
from mlperf_track.measure.local import LocalExecutor
from mlperf_track.measure.process import CaseFailed, CaseSkipped
from mlperf_track.measure.progress import Budget, Ticker
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import Target
from mlperf_track.measure.turns import Sides, warm_up
from mlperf_track.stats import paired
from mlperf_track.stats.paired import Pair

log = logging.getLogger(__name__)

LOOKS = (3, *paired.LOOKS)  # three rounds can't tell a change in time, but can one in calls
MOST_ROUNDS = 20
MOST_TURNS = 12  # of profiles for each side in a round
ROUND_SECONDS = 0.4  # of unprofiled calls: slow ones get fewer turns
LONGEST_ROUND = 3.0  # wall seconds of turns, which slow setups can use up
CHEAP_CLOCK = 0.25  # of a call
LOAD_SAMPLES = 2  # for each side, to see how much time other programs take
OUTPUT_ROUNDS = (2, 1, 1)  # outputs kept from the first rounds: they must agree within a process and between them
FIRST_CALL_OUTPUTS = 2  # processes, where each has only one


@dataclass
class Recording:
    target: Target
    seconds: Pair  # of one unprofiled call
    differs: bool  # paired measurement is sure of a change
    wants_stacks: bool = True
    is_called_once: bool = False  # in each process
    functions: list[Round] = field(default_factory=list)
    operators: list[Round] = field(default_factory=list)
    outputs: tuple[list[Any], list[Any]] = field(default_factory=lambda: ([], []))
    runtime: list[dict[str, Any]] = field(default_factory=list)  # the base's and the head's
    with_builtins: Round = field(default_factory=lambda: ({}, {}))
    stacks: list[Stacks] = field(default_factory=list)  # the base's and the head's
    cpu_time: bool = False  # the clock of the profiles
    failure: str = ""
    operator_failure: str = ""
    stack_failure: str = ""

    @property
    def scale(self) -> Scale:
        return Scale(self.seconds, self.target.ops, by_shares=self.differs and self.is_called_once)

    def ranking(self) -> Ranking:
        return rank_functions(at_last_look(self.functions), self.scale)


def at_last_look(rounds: list[Round]) -> list[Round]:
    """Evidence is judged after fixed numbers of rounds only."""
    return rounds[: max((look for look in LOOKS if look <= len(rounds)), default=0)]


@contextlib.contextmanager
def both_sides(local: LocalExecutor, commits: Sequence[str]) -> Iterator[Sides]:
    """Raises BuildError."""
    sides = {}
    with contextlib.ExitStack() as stack:
        for slot, index in sorted(zip(local.slots(*commits), (0, 1), strict=True)):
            installation = stack.enter_context(local.environment.install(commits[index], slot))
            sides[index] = stack.enter_context(Side(installation, local.suite))
        yield sides[0], sides[1]


def record(sides: Sides, recordings: Sequence[Recording], folder: Path, budget: Budget, patience: Budget) -> None:
    """Fill the recordings in. Once `patience` is spent, unclear functions are no reason for more rounds."""
    active = list(recordings)
    ticker = Ticker()
    while active and budget.left:
        if ticker.is_due():
            log.info("  round %d: %d of %d left", len(active[0].functions) + 1, len(active), len(recordings))
        for recording in active:
            try:
                if budget.left and recording.is_called_once:
                    _round_of_first_calls(sides, recording, folder)
                elif budget.left:
                    _round(sides, recording, folder)
            except (CaseFailed, CaseSkipped) as error:
                recording.failure = str(error).partition("\n")[0]
                for side in sides:
                    side.end_process()
        for side in sides:
            side.end_process()
        active = [recording for recording in active if not _is_complete(recording, patience)]


def _is_complete(recording: Recording, patience: Budget) -> bool:
    rounds = len(recording.functions)
    if recording.failure or rounds not in LOOKS:
        return bool(recording.failure)
    ranking = recording.ranking()
    if rounds == LOOKS[0]:
        return bool(ranking.sure) and ranking.is_settled
    too_soon = recording.differs and not ranking.sure and rounds == LOOKS[1]
    return rounds >= MOST_ROUNDS or not patience.left or (ranking.is_settled and not too_soon)


def _round(sides: Sides, recording: Recording, folder: Path) -> None:
    for side in sides:
        side.open(recording.target)
    for side in sides:
        side.ready()
    done = len(recording.functions)
    for _ in range(OUTPUT_ROUNDS[done] if done < len(OUTPUT_ROUNDS) else 0):
        for side, outputs in zip(sides, recording.outputs, strict=True):
            outputs.append(side.call("output", folder=tempfile.mkdtemp(dir=folder)))
    warmed = warm_up(sides)
    number, one_core = warmed.number, warmed.one_core
    if not done:
        recording.runtime = [side.call("runtime") for side in sides]
        recording.with_builtins = _turn(sides, recording, number=number, cpu_time=False, builtins=True)
    if one_core and not recording.cpu_time and _cpu_clock_is_better(sides, recording, number):
        recording.cpu_time = True
        recording.with_builtins = _turn(sides, recording, number=number, cpu_time=True, builtins=True)
    recording.functions.append(_profiles(sides, recording, number))
    if not (_record_operators(sides, recording) and _record_stacks(sides, recording)):
        for side in sides:
            side.end_process()
        return
    for side in sides:
        side.finish()


def _round_of_first_calls(sides: Sides, recording: Recording, folder: Path) -> None:
    """Each look at the call takes a process of its own."""
    done = len(recording.functions)
    for side, outputs in zip(sides, recording.outputs, strict=True) if done < FIRST_CALL_OUTPUTS else ():
        outputs.append(_call(side, recording, "output", folder=tempfile.mkdtemp(dir=folder)))
    if not done:
        one_core = True
        for side in sides:
            with side.opened(recording.target):
                one_core &= side.call("first_call")["one_core"]
                recording.runtime.append(side.call("runtime"))
        recording.with_builtins = _turn(sides, recording, number=1, cpu_time=False, builtins=True)
        recording.cpu_time = one_core and _cpu_clock_is_better(sides, recording, 1)
    recording.functions.append(_profiles(sides, recording, 1))
    if any("torch threads" in side["system"] for side in recording.runtime):
        _record_operators(sides, recording)
    _record_stacks(sides, recording)


def _ready(side: Side, recording: Recording) -> contextlib.AbstractContextManager[None]:
    """For one more call."""
    return side.opened(recording.target) if recording.is_called_once else contextlib.nullcontext()


def _call(side: Side, recording: Recording, method: str, **arguments: Any) -> Any:
    with _ready(side, recording):
        return side.call(method, **arguments)


def _cpu_clock_is_better(sides: Sides, recording: Recording, number: int) -> bool:
    """It is slow to read, but deaf to other programs: take the clock that adds less foreign time."""
    overhead = min(side["cpu_time_overhead"] for side in recording.runtime)
    calls = (sum(cost.calls for cost in profile.values()) for profile in recording.with_builtins)
    cost = max(count * overhead / seconds for count, seconds in zip(calls, recording.seconds, strict=True))
    if cost <= CHEAP_CLOCK:
        return True
    samples = [_call(side, recording, "sample", number=number) for _ in range(LOAD_SAMPLES) for side in sides]
    lost = [timed / free - 1 for timed, free in samples if free]
    return bool(lost) and cost < sum(lost) / len(lost)


def _profiles(sides: Sides, recording: Recording, number: int) -> Round:
    turns: list[Round] = []
    most = 1 if recording.is_called_once else MOST_TURNS
    wanted = min(most, ROUND_SECONDS / number / sum(recording.seconds))
    deadline = time.monotonic() + LONGEST_ROUND
    while not turns or (len(turns) < wanted and time.monotonic() < deadline):
        turns.append(_turn(sides, recording, number=number, cpu_time=recording.cpu_time))
    return typical(turns, recording.with_builtins)


def _turn(sides: Sides, recording: Recording, **arguments: Any) -> Round:
    entries = {index: _call(sides[index], recording, "profile", **arguments) for index in random.sample((0, 1), 2)}
    return from_entries(entries[0]), from_entries(entries[1])


def _record_operators(sides: Sides, recording: Recording) -> bool:
    """Returns whether the workers are still fit. If torch's profiler fails, the functions are worth having alone."""
    # One entry is only the rest of the call: a case without operators needs no second look.
    if recording.operator_failure or (recording.operators and max(map(len, recording.operators[0])) <= 1):
        return True
    try:
        base, head = (from_operators(_call(side, recording, "operators")) for side in sides)
    except (CaseFailed, CaseSkipped) as error:
        recording.operator_failure = str(error).partition("\n")[0]
        return False
    recording.operators.append((base, head))
    return True


def _record_stacks(sides: Sides, recording: Recording) -> bool:
    """Once, and last in its round, so that it disturbs no profile. Returns whether the workers are still fit."""
    if recording.stacks or recording.stack_failure or not (recording.differs and recording.wants_stacks):
        return True
    try:
        stacks = []
        for side, seconds in zip(sides, recording.seconds, strict=True):
            with _ready(side, recording):
                stacks.append(sample_stacks(side, seconds, recording.cpu_time, once=recording.is_called_once))
        recording.stacks = stacks
    except (CaseFailed, CaseSkipped) as error:
        recording.stack_failure = str(error).partition("\n")[0]
    return not recording.stack_failure
