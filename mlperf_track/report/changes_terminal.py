"""Changes for a terminal. Names get a line of their own, so that nothing is cut off in 80 columns."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from mlperf_track.model.changes import Change, Status
from mlperf_track.model.series import Analysis
from mlperf_track.model.units import Kind
from mlperf_track.report import changes_digest as digest
from mlperf_track.report.changes_notes import side_notes
from mlperf_track.report.terminal import terminal_line, to_terminal
from mlperf_track.report.text import capitalised, counted, format_levels, one_line, shorten

SHOWN_IN_FULL = 100  # changes; a longer report keeps to the top of each list
MOST_COMMITS = 20
MOST_LINES = 5
SUBJECT_WIDTH = 200
_COLOURS = {Kind.REGRESSION: "red", Kind.IMPROVEMENT: "green", Kind.CHANGED: "yellow"}


def changes_terminal(analysis: Analysis, include_refuted: bool) -> str:
    changes = digest.shown_changes(analysis, include_refuted)
    groups = digest.group_by_commit(changes)
    is_long = len(changes) > SHOWN_IN_FULL
    parts = [terminal_line(digest.headline(analysis), style="bold")]
    for group in groups[: MOST_COMMITS if is_long else None]:
        parts += _group(group, analysis, MOST_LINES if is_long else len(changes))
    if is_long and (rest := groups[MOST_COMMITS:]):
        omitted = counted(sum(len(group.changes) for group in rest), "more change")
        parts += ["", terminal_line(f"… and {omitted} at {counted(len(rest), 'commit')}.")]
    if is_long:
        parts += ["", terminal_line("Narrow the report with RANGE or --bench, or get all of it with --format json.")]
    for title, lines in side_notes(analysis).items():
        parts += ["", terminal_line(title, style="bold"), *(terminal_line(line, 2) for line in lines[:MOST_LINES])]
        if rest_count := len(lines[MOST_LINES:]):
            parts.append(terminal_line(f"… and {rest_count:,} more", 2, "dim"))
    return to_terminal(*parts)


def _group(group: digest.CommitGroup, analysis: Analysis, most: int) -> Iterator[RenderableType]:
    yield ""
    commit = f"{group.commit.name}  {shorten(group.commit.subject, SUBJECT_WIDTH)}"
    title, second = (commit, group.span) if group.is_exact else (capitalised(group.span), f"up to {commit}")
    yield terminal_line(title, style="bold")
    yield from (terminal_line(text, 2, "dim") for text in (second, *group.remarks))
    for change in group.changes[:most]:
        yield from _change(change)
        yield from (terminal_line(text, 4, "dim") for text in digest.remarks_of(change, group, analysis))
    if rest := group.changes[most:]:
        yield terminal_line(f"… and {len(rest):,} more at this commit", 2, "dim")


def _change(change: Change) -> Iterator[RenderableType]:
    colour = "dim" if change.status is Status.REFUTED else _COLOURS[change.kind]
    name = Text.assemble((change.kind.value, colour), "  ", one_line(change.case.label), overflow="fold")
    yield Padding(name, (0, 0, 0, 2), expand=False)
    size, interval = digest.size_of(change)
    figures = Text(one_line(format_levels(change.before, change.after, change.unit, change.ops)))
    figures.append(size and f"  {size}", colour).append(interval and f" ({interval})")
    yield Padding(figures.append(f"  {digest.status_of(change)}"), (0, 0, 0, 4), expand=False)
