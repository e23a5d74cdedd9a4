"""Everything stored for a project, as lanes of ordered series, with every value accounted for."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from mlperf_track.analysis.columns import assign_columns
from mlperf_track.analysis.lanes import LanePlan, plan_lanes
from mlperf_track.analysis.matrix import build_lane
from mlperf_track.analysis.ordering import hashes_in_range, order_commits
from mlperf_track.model.benchmarks import RunFacts, Selection
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.series import OUTSIDE_RANGE, Lane, Timeline
from mlperf_track.project import Project
from mlperf_track.store.catalog import Catalog
from mlperf_track.store.result_file import is_same_cpu, notes_path
from mlperf_track.store.results import FACTS
from mlperf_track.store.runs import Run
from mlperf_track.store.scan import has_results, scan_results
from mlperf_track.store.triage import load_decisions

UNUSABLE = "not a finite number, or in a malformed row"
EXCLUDED = "excluded by triage"
_EVERYTHING = Selection()


def load_timeline(project: Project, commit_range: str | None = None, selection: Selection = _EVERYTHING) -> Timeline:
    store = project.store
    decisions = load_decisions(project.config)
    catalog = Catalog(store.folder)
    repository = project.find_repository() if has_results(store.folder) else None
    with ThreadPoolExecutor(1) as pool:  # its jobs mostly wait for git
        pool.submit(lambda: repository and repository.mainline)  # a head start: ordering meets any error again
        scan = scan_results(store.folder)
        ordering = pool.submit(order_commits, scan.runs, repository, store.imported_commits())
        columns = assign_columns(scan.cases, catalog, project.config.settings, selection, decisions)
    order = ordering.result()
    wanted = hashes_in_range(commit_range, order, repository) if commit_range and scan.runs else None

    left_out = Counter({UNUSABLE: sum(sum(run.unusable.values()) for run in scan.runs)})
    values_read = left_out[UNUSABLE] + sum(len(run.case_ids) for run in scan.runs)
    hidden = set()
    for run in scan.runs:
        commit_hash = order.commits[run.header.commit].hash
        excluded = decisions.excludes(commit_hash, run.machine)
        if excluded or (wanted is not None and commit_hash not in wanted):
            left_out[EXCLUDED if excluded else OUTSIDE_RANGE] += len(run.case_ids)
            hidden.add(run.path)

    # Lanes are planned from all runs, so that a lane has the same id in every range and selection.
    plans = plan_lanes(scan.runs, order.ranks, scan.machines, scan.cases)
    facts = _newest_facts(scan.runs)
    lanes = [build_lane(plan, lambda run: run.path not in hidden, order, columns, facts, left_out) for plan in plans]
    comparisons = store.comparisons()
    with_runs = {(run.machine, run.header.env_name) for run in scan.runs}
    runless = [each for each in comparisons if each.hardware and each.testbed not in with_runs]
    return Timeline(
        lanes=[_with_hosts(lane, plan, runless) for lane, plan in zip(lanes, plans, strict=True) if lane],
        comparisons=comparisons,
        explanations=store.explanations(),
        warnings=[*catalog.warnings, *scan.warnings, *order.warnings, *columns.warnings],
        values_read=values_read,
        left_out=dict(+left_out),
        unreached=store.unreached(),
    )


def _with_hosts(lane: Lane, plan: LanePlan, comparisons: Sequence[Comparison]) -> Lane:
    """A cluster's worker may have done only comparisons. They count for the lanes of its hardware."""
    hosts = {
        each.testbed
        for each in comparisons
        if any(stretch.setup.fits(dict(each.hardware), each.env_name) for stretch in plan.stretches)
    }
    return replace(lane, testbeds=lane.testbeds | hosts)


def _newest_facts(runs: Sequence[Run]) -> dict[Path, RunFacts]:
    newest = {}
    for run in runs:
        for facts in sorted(FACTS.read(notes_path(run.path)), key=lambda one: one.measured_at):
            if facts.commit == run.header.commit and is_same_cpu(facts.system, run.header.params):
                newest[run.path] = facts
    return newest
