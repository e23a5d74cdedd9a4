"""asv's results folder, with our records beside asv's files."""

import glob
import logging
import math
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from mlperf_track.model.benchmarks import Benchmark, Case, Commit, Measurement, RunFacts, State, Testbed
from mlperf_track.model.comparisons import Comparison, Unreached
from mlperf_track.model.explanations import Explanation
from mlperf_track.store.catalog import remember_versions, save_listing
from mlperf_track.store.files import DamagedFileError
from mlperf_track.store.parsed import Parsed
from mlperf_track.store.records import RecordKind
from mlperf_track.store.result_file import (
    MEAN,
    Cell,
    ResultFile,
    notes_path,
    result_path,
    result_paths,
    sample_statistics,
)
from mlperf_track.store.updating import Update, is_same_version
from mlperf_track.store.upgrades import tells_of_timeout, upgrade_comparison, upgrade_explanation
from mlperf_track.store.writer import Writer, writing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reason:
    """Why a case failed or was skipped."""

    case: Case
    version: str | None
    skipped: bool
    text: str
    measured_at: float
    timed_out: bool = False


Reasons = dict[tuple[Case, str | None, State], Reason]

REASONS = RecordKind("reason", Reason)
FACTS = RecordKind("facts", RunFacts)
COMMITS = RecordKind("commit", Commit)
COMMITS_FILE = "commits.jsonl"
_COMPARISONS = RecordKind("comparison", Comparison, (upgrade_comparison,))
_UNREACHED = RecordKind("unreached", Unreached)
_EXPLANATIONS = RecordKind("explanation", Explanation, (upgrade_explanation,))


def read_reasons(result_file: Path) -> dict[tuple[Case, str | None, State], str]:
    return {key: reason.text for key, reason in _read_reasons(notes_path(result_file)).items()}


def _read_reasons(notes: Path) -> Reasons:
    """The newest reason, by case, version and state."""
    reasons = sorted(REASONS.read(notes), key=lambda reason: reason.measured_at)
    return {(r.case, r.version, State.SKIPPED if r.skipped else State.FAILED): r for r in reasons}


def _read_measurements(path: Path, commit_hash: str, benchmarks: Sequence[Benchmark]) -> list[list[Measurement]]:
    """For each of the benchmarks."""
    try:
        file = ResultFile.read(path)
    except DamagedFileError as error:
        log.warning("%s", error)
        return [[] for _ in benchmarks]
    reasons = _read_reasons(notes_path(path))
    return [list(_stored(file, benchmark, reasons)) if file.is_of(commit_hash) else [] for benchmark in benchmarks]


class ResultStore:
    """Every write is atomic, and locked against other processes and threads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.writes = 0  # by this process, so that it can tell whether what it derived from the store still holds
        self._measurements = Parsed[dict[Hashable, list[Measurement]]](lambda _: {})
        self._comparisons = Parsed(_COMPARISONS.read)
        self._explanations = Parsed(_EXPLANATIONS.read)

    def _writing(self) -> AbstractContextManager[Writer]:
        self.writes += 1
        return writing(self.folder)

    def save_benchmarks(self, benchmarks: Sequence[Benchmark], *, replace_suite: bool = True) -> None:
        """With `replace_suite`, they are the whole asv suite as it is now."""
        with self._writing() as writer:
            save_listing(writer, benchmarks, replace_suite=replace_suite)

    def save_measurements(
        self, testbed: Testbed, commit: Commit, benchmark: Benchmark, measurements: Sequence[Measurement]
    ) -> None:
        self.save_results(testbed, commit, [(benchmark, measurement) for measurement in measurements])

    def save_results(self, testbed: Testbed, commit: Commit, results: Sequence[tuple[Benchmark, Measurement]]) -> None:
        """Cases of any benchmarks, in one write."""
        results = [(benchmark, one) for benchmark, one in results if one.state is not State.ABSENT]
        if not results:
            return
        now = time.time()
        benchmarks = {benchmark.name: benchmark for benchmark, _ in results}
        by_name, reasons = defaultdict(list), []
        for benchmark, one in results:
            by_name[benchmark.name].append(one)
            if one.state is not State.MEASURED:
                skipped = one.state is State.SKIPPED
                reasons.append(Reason(one.case, benchmark.version, skipped, one.reason, now, one.timed_out))
        with self._writing() as writer:
            update = Update(writer, testbed, commit)
            for name, own in by_name.items():
                cells = {one.case.params: _cell(one) for one in own}
                duration = round(sum(one.duration for one in own), 4)
                update.merge(benchmarks[name], cells, int(now * 1000), duration)
            # The result goes last, so that a kill leaves none without its unit or reason.
            remember_versions(writer, [benchmark.entry for benchmark in benchmarks.values()])
            REASONS.append(writer, notes_path(update.path), reasons)
            update.save()

    def measurements(
        self, testbed: Testbed, commit_hash: str, benchmarks: Sequence[Benchmark]
    ) -> dict[Case, Measurement]:
        """What is stored for these versions. A NaN without a reason was not selected, and is left out."""
        found: dict[Case, Measurement] = {}
        for path in filter(Path.exists, result_paths(self.folder, testbed, commit_hash)):
            # Only the benchmarks that were asked for are kept: whole files of a long history wouldn't fit in memory.
            known = self._measurements.of(path)
            wanted = {(commit_hash, b.name, b.version, repr(b.entry.get("params"))): b for b in benchmarks}
            if unread := [key for key in wanted if key not in known]:
                read = _read_measurements(path, commit_hash, [wanted[key] for key in unread])
                known |= zip(unread, read, strict=True)
            found |= {one.case: one for key in wanted for one in known[key]}
        return found

    def save_facts(self, facts: RunFacts) -> None:
        path = notes_path(result_path(self.folder, facts.machine, facts.env_name, facts.commit))
        with self._writing() as writer:
            FACTS.append(writer, path, [facts])

    def facts(self, commit_hash: str) -> list[RunFacts]:
        """From every testbed, oldest first."""
        paths = sorted(self.folder.glob(f"*/{glob.escape(commit_hash[:8])}-*.jsonl"))
        found = [facts for path in paths for facts in FACTS.read(path) if facts.commit == commit_hash]
        return sorted(found, key=lambda facts: facts.measured_at)

    def save_comparisons(self, comparisons: Sequence[Comparison]) -> None:
        with self._writing() as writer:
            _COMPARISONS.append(writer, self.folder / "comparisons.jsonl", comparisons)

    def comparisons(self) -> list[Comparison]:
        """Oldest first."""
        return sorted(self._comparisons.of(self.folder / "comparisons.jsonl"), key=lambda record: record.measured_at)

    def save_explanations(self, explanations: Sequence[Explanation]) -> None:
        with self._writing() as writer:
            _EXPLANATIONS.append(writer, self.folder / "explanations.jsonl", explanations)

    def explanations(self) -> list[Explanation]:
        """Oldest first."""
        return sorted(self._explanations.of(self.folder / "explanations.jsonl"), key=lambda record: record.measured_at)

    def save_unreached(self, stretches: Sequence[Unreached]) -> None:
        with self._writing() as writer:
            _UNREACHED.append(writer, self.folder / "unreached.jsonl", stretches)

    def unreached(self) -> list[Unreached]:
        return _UNREACHED.read(self.folder / "unreached.jsonl")

    def imported_commits(self) -> dict[str, Commit]:
        """The subjects and authors that came with imported results, for use without the repository."""
        return {commit.hash: commit for commit in COMMITS.read(self.folder / COMMITS_FILE)}


def _stored(file: ResultFile, benchmark: Benchmark, reasons: Reasons) -> Iterator[Measurement]:
    if benchmark.name not in file.rows or not is_same_version(file.rows[benchmark.name], benchmark):
        return
    cells = file.cells(benchmark.name)
    for case in (case for case in benchmark.cases() if case.params in cells):
        state = _state(cells[case.params])
        reason = reasons.get((case, benchmark.version, state))
        if state is not State.SKIPPED or reason is not None:
            yield _measurement(case, state, cells[case.params], reason)


def _cell(measurement: Measurement) -> Cell:
    if measurement.state is not State.MEASURED or measurement.value is None:
        return {"result": math.nan if measurement.state is State.SKIPPED else None}
    cell: Cell = {"result": float(measurement.value)}
    if samples := [float(sample) for sample in measurement.samples]:
        cell |= sample_statistics(samples, measurement.number or 1) | {"samples": samples, MEAN: measurement.mean}
    return cell


def _state(cell: Cell) -> State:
    value = cell.get("result")
    return State.FAILED if value is None else State.SKIPPED if math.isnan(value) else State.MEASURED


def _measurement(case: Case, state: State, cell: Cell, reason: Reason | None) -> Measurement:
    if state is not State.MEASURED:
        if reason is None:
            return Measurement(case, state)
        timed_out = state is State.FAILED and (reason.timed_out or tells_of_timeout(reason.text))
        return Measurement(case, state, reason=reason.text, timed_out=timed_out)
    samples = cell.get("samples")
    return Measurement(
        case,
        state,
        float(cell["result"]),
        tuple(samples) if isinstance(samples, list) else (),
        cell.get("stats_number"),
        mean=mean if isinstance(mean := cell.get(MEAN), float) else None,
    )
