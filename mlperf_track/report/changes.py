"""The report of `detect` and `walk`, in each format."""

from mlperf_track.model.series import Analysis
from mlperf_track.report.changes_json import changes_json
from mlperf_track.report.changes_markdown import changes_markdown
from mlperf_track.report.changes_terminal import changes_terminal
from mlperf_track.report.text import json_text


def render_changes(
    analysis: Analysis, output_format: str, *, include_refuted: bool = False, commit_url: str = ""
) -> str:
    if output_format == "json":
        return json_text(changes_json(analysis, include_refuted))
    if output_format == "markdown":
        return changes_markdown(analysis, include_refuted, commit_url)
    return changes_terminal(analysis, include_refuted)
