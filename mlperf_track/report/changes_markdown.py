"""Changes as Markdown that fits a GitHub comment."""

from collections.abc import Iterator

from mlperf_track.model.changes import Change
from mlperf_track.model.series import Analysis
from mlperf_track.model.units import format_value
from mlperf_track.report import changes_digest as digest
from mlperf_track.report.changes_notes import side_notes
from mlperf_track.report.text import (
    capitalised,
    counted,
    escape_markdown,
    fit_to_limit,
    markdown_commit,
    markdown_header,
    markdown_row,
    short_markdown,
)

SHOWN_IN_FULL = 200  # changes; in a longer report one commit must not crowd out the others
MOST_LINES = 10
_HEADER = markdown_header(
    ("Benchmark", "Kind", "Before", "After", "Change", "Interval", "Status"), numeric=("Before", "After", "Change")
)


def changes_markdown(analysis: Analysis, include_refuted: bool, commit_url: str) -> str:
    changes = digest.shown_changes(analysis, include_refuted)
    groups = digest.group_by_commit(changes)
    most = MOST_LINES if len(changes) > SHOWN_IN_FULL else len(changes)
    sections = ["\n".join(commit_section(group, analysis, most, commit_url)) for group in groups]
    headline = f"**{escape_markdown(digest.headline(analysis))}**"
    notes = [_folded(title, lines) for title, lines in side_notes(analysis).items()]

    def render(count: int) -> str:
        omitted = counted(sum(len(group.changes) for group in groups[count:]), "more change")
        rest = f"… and {omitted} at {counted(len(groups) - count, 'commit')}: `--format json` lists all."
        return "\n\n".join([headline, *sections[:count], *[rest] * (count < len(groups)), *notes])

    return fit_to_limit(render, len(groups))


def commit_section(group: digest.CommitGroup, analysis: Analysis, most: int, commit_url: str) -> Iterator[str]:
    commit = f"{markdown_commit(group.commit, commit_url)} {short_markdown(group.commit.subject)}".rstrip()
    span = short_markdown(group.span)
    yield f"### {commit if group.is_exact else capitalised(span)}"
    second = f"{capitalised(span)}." if group.is_exact else f"Up to {commit}."
    yield " ".join([second, *map(short_markdown, group.remarks)])
    yield ""
    yield _HEADER
    yield from (_row(change, digest.remarks_of(change, group, analysis)) for change in group.changes[:most])
    if rest := group.changes[most:]:
        yield f"\n… and {len(rest):,} more at this commit."


def _row(change: Change, remarks: list[str]) -> str:
    levels = [format_value(value, change.unit, change.ops) for value in (change.before, change.after)]
    cells = [change.kind.value, *levels, *digest.size_of(change), digest.status_of(change)]
    return markdown_row(["<br>".join(map(short_markdown, [change.case.label, *remarks])), *map(short_markdown, cells)])


def _folded(title: str, lines: list[str]) -> str:
    items = [f"- {short_markdown(line)}" for line in lines[:MOST_LINES]]
    if rest := lines[MOST_LINES:]:
        items.append(f"- … and {len(rest):,} more")
    return "\n".join([f"<details><summary>{title}</summary>", "", *items, "", "</details>"])
