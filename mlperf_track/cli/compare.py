"""`mlperf-track compare`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlperf_track.cli import gate
from mlperf_track.cli import options as shared
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.comparisons import Verdict

if TYPE_CHECKING:
    from mlperf_track.measure.session import Options
    from mlperf_track.project import Project


@click.command("compare")
@click.argument("base")
@click.argument("head", required=False)
@shared.measured_project_options
@shared.selection_options
@shared.measuring_options
@shared.threshold_option
@shared.measure_all_option
@click.option("--stored", is_flag=True, help="Measure nothing: compare stored or imported runs, unpaired.")
@click.option("--no-explain", is_flag=True, help="Don't profile the cases that changed.")
@shared.format_option
@gate.gate_options
def command(
    project: "Project",
    base: str,
    head: str | None,
    selection: Selection,
    options: "Options",
    stored: bool,
    no_explain: bool,
    output_format: str,
    fail_on: set[Verdict],
) -> None:
    """Compare two commits, tags or releases by paired measurement.

    BASE...HEAD compares with the merge base, as a pull request should. Without HEAD, or with `.`, the
    uncommitted tree is compared. Two result files, or two commits without a config, imply --stored.

    \b
    Example:
      mlperf-track compare main...my-branch --format markdown
    """
    from mlperf_track.analysis.unpaired import compare_stored
    from mlperf_track.explain.commands import explain_comparisons
    from mlperf_track.measure.runners.suggestions import nothing_to_measure
    from mlperf_track.model.errors import TrackError
    from mlperf_track.report.comparisons import ComparisonReport, render_comparison
    from mlperf_track.search.compare import compare
    from mlperf_track.store.scan import has_results

    threshold = options.threshold or project.config.settings.threshold
    is_file = Path(base).suffix in (".json", ".csv")
    if stored or not project.config.can_measure or is_file:
        if not (stored or is_file or has_results(project.store.folder)):
            raise nothing_to_measure()
        if head is None:
            raise TrackError(
                "comparing stored runs needs both BASE and HEAD. To measure, add --pytest, --script or --command"
            )
        results = compare_stored(project, base, head, selection, options.threshold)
        report = ComparisonReport(base, head, results, threshold)
    else:
        base, head, results = compare(project, base, head, selection, options)
        explanations = [] if no_explain else explain_comparisons(project, results, options)
        report = ComparisonReport(base, head, results, threshold, explanations)
    click.echo(render_comparison(report, output_format))
    slower = any(result.verdict is Verdict.SLOWER for result in report.results)
    failed = any(result.head_failed for result in report.results)
    inconclusive = any(result.verdict is Verdict.INCONCLUSIVE for result in report.results)
    gate.exit_on(fail_on, slower=slower, failed=failed, inconclusive=inconclusive)
