"""The report of `walk`: the changes, and how much of the history stands behind them."""

from mlperf_track.model.series import Walk
from mlperf_track.report.bisection import describe_unresolved, unresolved_json
from mlperf_track.report.changes import render_changes
from mlperf_track.report.changes_json import changes_json
from mlperf_track.report.text import counted, escape_markdown, json_text, one_line, shorten

MAX_OPEN_RANGES = 5
LINE_WIDTH = 200


def render_walk(walk: Walk, output_format: str, *, include_refuted: bool = False, commit_url: str = "") -> str:
    if output_format == "json":
        report = changes_json(walk.analysis, include_refuted) | {
            "coverage": {"commits": walk.commits, "measured": walk.measured, "longest_gap": len(walk.longest_gap)},
            "unreached": walk.unreached,
            "unresolved": unresolved_json(walk.unresolved),
            "finished": walk.analysis.unfinished is None,
            "site": str(walk.site),
        }
        return json_text(report)
    changes = render_changes(walk.analysis, output_format, include_refuted=include_refuted, commit_url=commit_url)
    lines = [f"Left open: {shorten(describe_unresolved(left), LINE_WIDTH)}" for left in walk.unresolved]
    if len(lines) > MAX_OPEN_RANGES:
        lines[MAX_OPEN_RANGES:] = [f"{counted(len(lines) - MAX_OPEN_RANGES, 'more range')} left open."]
    lines.append(_coverage(walk))
    if output_format == "markdown":
        return "\n\n".join([changes, *map(escape_markdown, lines)])
    return "\n".join([changes, "", *map(one_line, [*lines, f"Site: {walk.site}"])])


def _coverage(walk: Walk) -> str:
    measured = f"Measured {walk.measured:,} of {counted(walk.commits, 'commit')}"
    if walk.unreached:
        measured += f", and {walk.unreached:,} more can reach no case"
    if not (gap := walk.longest_gap):
        return f"{measured}: no gap."
    where = f"{gap[0].name} to {gap[-1].name}" if len(gap) > 1 else gap[0].name
    return f"{measured}. The longest unmeasured gap is {counted(len(gap), 'commit')} ({where}); walk again to refine."
