"""Explanations for the terminal, Markdown and JSON."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mlperf_track.model.findings import Comparison, Difference, Explanation, FunctionChange
from mlperf_track.model.units import format_value
from mlperf_track.report.text import (
    escape_markdown,
    fit_to_limit,
    format_interval,
    format_speedup,
    markdown_header,
    markdown_row,
    one_line,
    shorten,
    to_terminal,
)

MOST_FUNCTIONS = 8
MOST_OPERATORS = 4
MOST_DIFFERENCES = 20
TEXT_WIDTH = 300
OUTPUT_WORDS = {True: "The output changed.", False: "The output is the same.", None: ""}


@dataclass(frozen=True)
class _Section:
    """Plain text. The first column names a thing, and the others are right-aligned."""

    title: str
    columns: Sequence[str]
    rows: list[list[str]]
    remarks: list[str]  # one for each row
    left_out: int

    @property
    def ending(self) -> str:
        return f"… and {self.left_out:,} more" if self.left_out else ""


def render_explanations(base: str, head: str, explanations: Sequence[Explanation], output_format: str) -> str:
    """`base` and `head` are as shown."""
    if output_format == "json":
        results = [explanation_json(explanation) for explanation in explanations]
        return json.dumps({"results": results}, indent=2, allow_nan=False)
    title = f"{head} against {base}"
    if output_format == "table":
        parts = [part for explanation in explanations for part in _terminal(explanation, explanations)]
        return to_terminal(_line(title, style="bold"), *parts)
    blocks = [f"### {_escaped(_name(each, explanations))}\n\n{_markdown(each)}" for each in explanations]

    def render(count: int) -> str:
        rest = [f"… and {len(blocks) - count:,} more: `--format json` lists all."] * (count < len(blocks))
        return "\n\n".join([f"**{_escaped(title)}**", *blocks[:count], *rest])

    return fit_to_limit(render, len(blocks))


def explanation_json(explanation: Explanation) -> dict[str, Any]:
    evidence = explanation.evidence
    return {
        "benchmark": explanation.case.label,
        "commit": explanation.head,
        "previous_commit": explanation.base,
        "environment": evidence and evidence.env_name,
        "verdict": evidence and evidence.verdict.value,
        "speedup": evidence and evidence.speedup,
        "functions": list(map(_function_json, explanation.functions)),
        "explained_share": explanation.explained_share,
        "edited": list(map(_function_json, explanation.edited)),
        "operators": list(map(_function_json, explanation.operators)),
        "dependencies": [{**_difference_json(each), "speedup": each.speedup} for each in explanation.dependencies],
        "system": list(map(_difference_json, explanation.system)),
        "output_changed": explanation.output_changed,
        "output_example": explanation.output_example,
        "source_commits": [{"commit": each.hash, "subject": each.subject} for each in explanation.source_commits],
        "notes": list(explanation.notes),
    }


def summary(explanation: Explanation | None) -> str:
    """One plain line for a list of changes; empty if there is nothing to say."""
    if explanation is None:
        return ""
    parts = [f"from {each.hash[:8]} ({shorten(each.subject, 60)})" for each in explanation.source_commits[:2]]
    if functions := explanation.functions:
        top, others = functions[0], len(functions) - 1
        share = "" if explanation.explained_share is None else f", {_percent(explanation.explained_share)} explained"
        parts.append(f"{top.name} {_signed(top.difference)} per op" + f" and {others} more" * (others > 0) + share)
    elif explanation.explained_share is not None:
        parts.append("no function stands out")
    if moved := explanation.dependencies:
        named = " ".join(filter(None, (moved[0].name, moved[0].before, "→", moved[0].after or "absent")))
        parts.append(named if len(moved) == 1 else f"{len(moved)} packages moved")
    parts += ["the output changed"] * bool(explanation.output_changed)
    return f"Why: {'; '.join(parts)}" if parts else ""


def folded_markdown(explanation: Explanation, beside: Sequence[Explanation]) -> str:
    # Inside <summary> Markdown is off, so only HTML needs escaping. GitHub links nothing in <code>.
    name = shorten(one_line(_name(explanation, beside)), TEXT_WIDTH)
    name = name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    warning = " (the output changed)" * bool(explanation.output_changed)
    opening = f"<details><summary>Why <code>{name}</code> changed{warning}</summary>"
    return f"{opening}\n\n{_markdown(explanation)}\n\n</details>"


def _function_json(change: FunctionChange) -> dict[str, Any]:
    return {
        "name": change.name,
        "file": change.file,
        "before": change.before,
        "after": change.after,
        "calls_before": change.calls_before,
        "calls_after": change.calls_after,
        "native": change.native,
        "touched": change.touched,
    }


def _difference_json(difference: Difference) -> dict[str, Any]:
    return {"name": difference.name, "before": difference.before, "after": difference.after}


def _name(explanation: Explanation, beside: Sequence[Explanation]) -> str:
    several = len({each.evidence.env_name for each in beside if each.evidence}) > 1
    evidence = explanation.evidence
    return explanation.case.label + (f" [{evidence.env_name}]" if several and evidence else "")


def _measured(evidence: Comparison | None) -> str:
    if evidence is None:
        return ""
    if evidence.before is None or evidence.after is None:
        return evidence.verdict.value
    before, after = (format_value(value, evidence.unit, evidence.ops) for value in (evidence.before, evidence.after))
    interval = format_interval(evidence.interval, evidence.unit, evidence.direction)
    size = format_speedup(evidence.speedup, evidence.unit, evidence.direction) + (interval and f" ({interval})")
    return ", ".join(filter(None, (f"{evidence.verdict.value}: {before} → {after}", size)))


def _findings(explanation: Explanation) -> Iterator[str]:
    for commit in explanation.source_commits:
        yield f"Caused by {commit.hash[:10]} in the library's repository: {commit.subject}"
    if explanation.profiled and not explanation.functions:
        yield "No function's own time changed beyond the noise."


def _sections(explanation: Explanation) -> list[_Section]:
    share = explanation.explained_share
    explained = "" if share is None else f", explaining {_percent(share)} of the change"
    sections = (
        _times(f"Own time per operation{explained}", explanation.functions, MOST_FUNCTIONS),
        _times("Edited functions, with all that they call", explanation.edited, MOST_OPERATORS),
        _times("torch operators", explanation.operators, MOST_OPERATORS),
        _versions("Packages that moved", explanation.dependencies, explanation.evidence),
        _versions("Settings and hardware", explanation.system, explanation.evidence),
    )
    return [section for section in sections if section.rows]


def _times(title: str, changes: Sequence[FunctionChange], most: int) -> _Section:
    rows, remarks = [], []
    for change in changes[:most]:
        before = "new" if change.before is None else _duration(change.before)
        after = "gone" if change.after is None else _duration(change.after)
        rows.append([change.name, before, after, _signed(change.difference)])
        calls = [
            f"{count:,.0f}" if count >= 100 else f"{count:.3g}" for count in (change.calls_before, change.calls_after)
        ]
        recounted = calls[0] != calls[1] and None not in (change.before, change.after)
        file = change.file + " (changed)" * change.touched
        details = (file, change.native and f"in {change.native}", f"{calls[0]} → {calls[1]} calls" * recounted)
        remarks.append(", ".join(filter(None, details)))
    return _Section(title, ("Before", "After", "Change"), rows, remarks, len(changes[most:]))


def _versions(title: str, differences: Sequence[Difference], evidence: Comparison | None) -> _Section:
    weighed = evidence is not None and any(each.speedup for each in differences)
    rows = []
    for each in differences[:MOST_DIFFERENCES]:
        alone = [format_speedup(each.speedup, evidence.unit, evidence.direction)] if evidence and weighed else []
        rows.append([each.name, each.before or "absent", each.after or "absent", *alone])
    columns = ("Before", "After", *["Alone"] * weighed)
    return _Section(title, columns, rows, [""] * len(rows), len(differences[MOST_DIFFERENCES:]))


def _terminal(explanation: Explanation, beside: Sequence[Explanation]) -> Iterator[RenderableType]:
    yield ""
    yield _line(_name(explanation, beside), style="bold")
    yield from (_line(text, 2) for text in (_measured(explanation.evidence), *_findings(explanation)) if text)
    for section in _sections(explanation):
        table = Table(box=None, pad_edge=False)
        table.add_column(Text(section.title), overflow="fold")
        for column in section.columns:
            table.add_column(column, justify="right", overflow="fold")
        for (name, *cells), remark in zip(section.rows, section.remarks, strict=True):
            first = Text.assemble(one_line(name), (remark and f"\n  {one_line(remark)}", "dim"))
            table.add_row(first, *(Text(one_line(cell)) for cell in cells))
        yield from ("", Padding(table, (0, 0, 0, 2), expand=False))
        yield from [_line(section.ending, 2, "dim")] * bool(section.ending)
    if closing := OUTPUT_WORDS[explanation.output_changed]:
        yield from ("", _line(closing, 2, "bold yellow" if explanation.output_changed else ""))
        yield from (_line(line, 4) for line in explanation.output_example.splitlines())
    yield from [""] * bool(explanation.notes)
    yield from (_line(note, 2) for note in explanation.notes)


def _markdown(explanation: Explanation) -> str:
    blocks = [_escaped(text) for text in (_measured(explanation.evidence), *_findings(explanation)) if text]
    for section in _sections(explanation):
        lines = [markdown_header((section.title, *section.columns), section.columns)]
        for (name, *cells), remark in zip(section.rows, section.remarks, strict=True):
            first = _escaped(name) + (remark and f"<br><sub>{_escaped(remark)}</sub>")
            lines.append(markdown_row([first, *map(_escaped, cells)]))
        blocks += ["\n".join(lines), section.ending]
    blocks.append(OUTPUT_WORDS[explanation.output_changed])
    # An indented block, which no text inside can end.
    blocks.append("\n".join(f"    {one_line(line)}" for line in explanation.output_example.splitlines()))
    return "\n\n".join(filter(None, [*blocks, *map(_escaped, explanation.notes)]))


def _line(text: str, indent: int = 0, style: str = "") -> RenderableType:
    return Padding(Text(one_line(text), style, overflow="fold"), (0, 0, 0, indent), expand=False)


def _escaped(text: str) -> str:
    return escape_markdown(shorten(text, TEXT_WIDTH))


def _percent(share: float) -> str:
    return f"{math.floor(100 * share)}%"


def _signed(seconds: float) -> str:
    return ("-" if seconds < 0 else "+") + _duration(abs(seconds))


def _duration(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    unit, size = next(((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if rounded >= s), ("ns", 1e-9))
    return f"{rounded / size:,.0f} {unit}" if rounded / size >= 99.95 else f"{rounded / size:#.3g} {unit}"
