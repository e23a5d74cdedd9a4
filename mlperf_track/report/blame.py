"""The report of `blame`. Its Markdown is an issue for the library's tracker."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rich.console import RenderableType

from mlperf_track.model.blame import Blame, Cause
from mlperf_track.model.explanations import Explanation
from mlperf_track.report import blame_digest as digest
from mlperf_track.report.bisection import culprit_json, evidence_json
from mlperf_track.report.comparisons import comparison_json
from mlperf_track.report.explanations import explanation_json, markdown_details, terminal_details
from mlperf_track.report.terminal import terminal_line, to_terminal
from mlperf_track.report.text import fit_to_limit, json_text, markdown_commit, one_line, short_markdown, shorten

LONGEST_SCRIPT = 20_000  # characters of it in Markdown
_EXPLAINED = ("functions", "edited", "modules", "allocations", "explained_share", "output_changed", "output_example")


def render_blame(found: Blame, output_format: str) -> str:
    if output_format == "json":
        return json_text(_as_json(found))
    return _markdown(found) if output_format == "markdown" else _terminal(found)


def _as_json(found: Blame) -> dict[str, Any]:
    ends = sorted(found.ends.items(), key=lambda pair: pair[0].line)
    return {
        "verdict": found.verdict,
        "culprits": list(map(_cause_json, digest.in_order(found))),
        "statements": [{**comparison_json(result), "line": each.line, "code": each.code} for each, result in ends],
        "unresolved": [
            {"benchmark": each.statement.label, "line": each.statement.line}
            | {"good": each.good, "bad": each.bad, "reason": each.reason}
            for each in found.unresolved
        ],
        "skipped": [{"release": release, "reason": reason} for release, reason in found.skipped.items()],
        "notes": found.notes,
        "python": found.python,
        "command": found.command,
    }


def _cause_json(cause: Cause) -> dict[str, Any]:
    no_commit: dict[str, Any] = {"commit": None, "previous_commit": None, "tags": [], "merged_by": None}
    explained = explanation_json(cause.explanation or Explanation(cause.evidence.case, "", ""))
    return {
        **(culprit_json(cause.culprit) if cause.culprit else evidence_json(cause.evidence) | no_commit),
        "line": cause.statement.line,
        "code": cause.statement.code,
        "is_import": cause.statement.is_import,
        "package": cause.package,
        "release": cause.release,
        "previous_release": cause.previous_release,
        "release_speedup": cause.evidence.speedup,
        "subject": cause.culprit and cause.culprit.commit.subject,
        **{key: explained[key] for key in _EXPLAINED},
        "notes": [*cause.notes, *explained["notes"]],
        "next_command": cause.next_command or None,
    }


def _details(cause: Cause) -> Explanation | None:
    """Without the followed package's own version, which the report has told."""
    if cause.explanation is None:
        return None
    others = tuple(each for each in cause.explanation.dependencies if each.name != cause.package)
    return replace(cause.explanation, dependencies=others)


def _terminal(found: Blame) -> str:
    parts: list[RenderableType] = [terminal_line(digest.headline(found), style="bold")]
    for cause in digest.in_order(found):
        parts += ["", *_terminal_cause(found, cause)]
    if others := digest.other_statements(found):
        parts += ["", "Other statements:" if found.causes else "Statements:"]
    for statement, result in others:
        parts.append(terminal_line(f"line {statement.line}  {digest.code_of(statement)}: {digest.outcome(result)}", 2))
    if remarks := list(digest.remarks(found)):
        parts += ["", *map(terminal_line, remarks)]
    # Outside the wrapping, so that a command can be copied whole.
    commands = dict.fromkeys(cause.next_command for cause in found.causes if cause.next_command)
    return "\n".join([to_terminal(*parts), *(f"\nTo go on to the commit:\n  {one_line(each)}" for each in commands)])


def _terminal_cause(found: Blame, cause: Cause) -> Iterator[RenderableType]:
    yield terminal_line(f"line {cause.statement.line}  {digest.code_of(cause.statement)}", style="bold")
    yield terminal_line(f"Release  {digest.release_of(cause)}", 2)
    if culprit := cause.culprit:
        merged = f", merged by {culprit.merged_by.hash[:10]}" if culprit.merged_by else ""
        yield terminal_line(f"Commit   {culprit.commit.hash[:10]} {culprit.commit.subject}{merged}", 2)
    yield terminal_line(f"Change   {digest.size(cause.narrowest)}", 2)
    yield from (terminal_line(note, 2) for note in cause.notes)
    if details := _details(cause):
        yield from terminal_details(details)


def _markdown(found: Blame) -> str:
    causes = ["\n\n".join(_markdown_cause(cause)) for cause in digest.in_order(found)]
    others = [
        "- " + short_markdown(f"Line {statement.line}, {digest.code_of(statement)}: {digest.outcome(result)}")
        for statement, result in digest.other_statements(found)
    ]
    remarks = [f"- {short_markdown(remark)}" for remark in digest.remarks(found)]
    repeat = [
        f"Measured in pairs of fresh processes, on Python {short_markdown(found.python)}. To repeat it:",
        _fenced(one_line(found.command), "sh"),
        "<details><summary>The script</summary>",
        _fenced(shorten(found.script.rstrip(), LONGEST_SCRIPT), "python"),
        "</details>",
    ]

    def render(count: int) -> str:
        lists = "\n".join([*others, *remarks][: max(0, count - len(causes))])
        rest = "… `--format json` has the rest." * (count < len(causes) + len(others) + len(remarks))
        opening = f"**{short_markdown(digest.headline(found))}**"
        return "\n\n".join(filter(None, [opening, *causes[:count], lists, rest, *repeat]))

    return fit_to_limit(render, len(causes) + len(others) + len(remarks))


def _markdown_cause(cause: Cause) -> Iterator[str]:
    yield f"### Line {cause.statement.line}: {short_markdown(digest.size(cause.narrowest))}"
    yield _fenced(shorten(cause.statement.code, LONGEST_SCRIPT // 10), "python")
    facts = [f"- **Release:** {short_markdown(digest.release_of(cause))}"]
    if culprit := cause.culprit:
        link = markdown_commit(replace(culprit.commit, tags=()), cause.commit_url)
        facts.append(f"- **Commit:** {link} {short_markdown(culprit.commit.subject)}")
    yield "\n".join([*facts, *(f"- {short_markdown(note)}" for note in cause.notes)])
    if cause.next_command:
        yield from ("To go on to the commit:", _fenced(one_line(cause.next_command), "sh"))
    if (details := _details(cause)) and (text := markdown_details(details)):
        yield text


def _fenced(code: str, language: str) -> str:
    """With a fence that nothing in the code can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"
