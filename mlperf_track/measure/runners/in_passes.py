"""Runners whose cases get their values together, from one pass in a fresh process."""

from abc import abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mlperf_track.measure.process import CaseFailed, CaseSkipped
from mlperf_track.measure.runners.base import Runner
from mlperf_track.model.benchmarks import Case
from mlperf_track.model.units import BYTES

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side
    from mlperf_track.measure.suite import Target

PEAKS = {"host": "peak memory", "device": "peak device memory"}


@dataclass(frozen=True)
class Reading:
    """One case in one pass."""

    value: float
    free: float | None = None  # the time on a free core, where that can be known
    calls: int = 1
    first_call: float | None = None  # of a statement that is repeated; not among `calls`


Results = Mapping[Case, Reading | Exception]  # CaseFailed or CaseSkipped


@dataclass(frozen=True)
class Pass:
    results: Results
    single_threaded_from: int | None = None  # the step from which on it used one thread, and never waited
    peak_bytes: int = 0
    is_disturbed: bool = False  # it shared a core, and what that cost a timed step can't be told


# Pauses wherever the other side's pass may go on. Two that are advanced in turns keep in step.
PassInSteps = Generator[None, None, Pass]


@dataclass(frozen=True)
class Hold:
    """Share a core with the other side from a step on. No step below it uses threads, which would inherit that."""

    core: int
    first_step: int


def peak_reading(peaks: Mapping[str, int | str], where: str) -> Reading | Exception:
    """The worker gives bytes, or why there are none."""
    peak = peaks[where]
    return CaseSkipped(peak) if isinstance(peak, str) else Reading(peak)


def finish_in_turns(passes: Sequence[PassInSteps]) -> list[Pass]:
    finished: dict[int, Pass] = {}
    while len(finished) < len(passes):
        for index in (index for index in range(len(passes)) if index not in finished):
            try:
                next(passes[index])
            except StopIteration as end:
                finished[index] = end.value
    return [finished[index] for index in range(len(passes))]


class PassRunner(Runner):
    can_be_traced = False

    def peak_entries(self, entry: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The further cases that `--memory` adds to a timing."""
        shared = {**entry, "type": "peakmemory", "unit": BYTES, "shortest": 0}
        peaks = PEAKS if self.config.settings.memory else {}
        return [{**shared, "name": f"{entry['name']} [{title}]", "peak": where} for where, title in peaks.items()]

    @abstractmethod
    def pass_in_steps(self, side: "Side", targets: Sequence["Target"], hold: Hold | None = None) -> PassInSteps:
        """Its processes have ended when it returns."""

    def make_pass(self, side: "Side", targets: Sequence["Target"]) -> Pass:
        (made,) = finish_in_turns([self.pass_in_steps(side, targets)])
        return made

    def verified(self, side: "Side", results: Results) -> Results:
        """End the pass. If the wrong code ran, or it wrote where it mustn't, none of its values count."""
        try:
            side.finish()
        except CaseFailed as error:
            return dict.fromkeys(results, error)
        finally:
            side.end_process()
        return results
