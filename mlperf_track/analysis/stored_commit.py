"""All that is stored for one commit."""

from collections.abc import Iterator
from dataclasses import dataclass

from mlperf_track.analysis.ordering import resolve_commit
from mlperf_track.evidence.index import Evidence, Key
from mlperf_track.model.benchmarks import Commit, Measurement, Selection, State, StoredResult
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.explanations import Explanation
from mlperf_track.model.thresholds import Thresholds
from mlperf_track.project import Project
from mlperf_track.store.catalog import Catalog
from mlperf_track.store.result_file import MEAN, ResultFile
from mlperf_track.store.results import read_reasons
from mlperf_track.store.runs import Run
from mlperf_track.store.scan import Scan, scan_results


@dataclass(frozen=True)
class StoredCommit:
    commit: Commit
    results: list[StoredResult]
    comparisons: list[Comparison]  # with the commit on either side
    explanations: list[Explanation]
    warnings: list[str]


def stored_for(project: Project, ref: str, selection: Selection, threshold: float | None) -> StoredCommit:
    store, repository = project.store, project.find_repository()
    scan, catalog = scan_results(store.folder), Catalog(store.folder)
    commit_hash = resolve_commit(ref, {run.header.commit for run in scan.runs}, repository)
    runs = [run for run in scan.runs if commit_hash.startswith(run.header.commit)]
    known = repository.lookup([commit_hash]) if repository else store.imported_commits()
    commit = known.get(commit_hash) or Commit(commit_hash, runs[0].header.date if runs else 0)

    own = [each for each in store.comparisons() if commit_hash in (each.base, each.head)]
    evidence = Evidence(own, store.explanations())
    comparisons = evidence.all_verdicts(Thresholds.of(project.config, threshold))
    results = [result for run in runs for result in _results(run, scan, catalog, commit)]

    cases = {result.measurement.case for result in results} | {each.case for each in comparisons}
    selection = selection.among(cases)
    wanted = {case for case in cases if selection.admits(case, catalog.meaning(case, None).device)}
    comparisons = [each for each in comparisons if each.case in wanted]
    explained = (evidence.explanation(Key.of(each), [each.testbed]) for each in comparisons if each.head == commit_hash)
    return StoredCommit(
        commit,
        sorted((each for each in results if each.measurement.case in wanted), key=lambda each: each.measurement.case),
        comparisons,
        [each for each in explained if each],
        [*catalog.warnings, *scan.warnings],
    )


def _results(run: Run, scan: Scan, catalog: Catalog, commit: Commit) -> Iterator[StoredResult]:
    reasons, file = read_reasons(run.path), ResultFile.read(run.path)
    cells = {name: file.cells(name) for name in file.rows}
    columns = run.case_ids.tolist(), map(State, run.states.tolist()), run.values.tolist()
    for case_id, state, value in zip(*columns, strict=True):
        case, version = scan.cases[case_id]
        reason = reasons.get((case, version, state))
        if state is State.SKIPPED and reason is None:
            continue  # it wasn't selected
        mean = cells.get(case.name, {}).get(case.params, {}).get(MEAN)
        measurement = Measurement(
            case,
            state,
            value if state is State.MEASURED else None,
            reason=reason or "",
            mean=mean if isinstance(mean, float) else None,
        )
        meaning = catalog.meaning(case, version)
        yield StoredResult(commit, run.header.env_name, measurement, meaning.unit, meaning.ops)
