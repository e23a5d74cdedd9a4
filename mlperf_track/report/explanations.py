"""Explanations for the terminal, Markdown and JSON."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mlperf_track.model.explanations import Difference, Explanation, FunctionChange
from mlperf_track.report.explanations_digest import findings, measured, sections
from mlperf_track.report.terminal import terminal_line, to_terminal
from mlperf_track.report.text import (
    TEXT_WIDTH,
    fit_to_limit,
    json_text,
    markdown_header,
    markdown_row,
    one_line,
    short_markdown,
    shorten,
)

REMARK_WIDTH = 60  # beyond which each remark gets a line
OUTPUT_WORDS = {True: "The output changed.", False: "The output is the same.", None: ""}


def render_explanations(base: str, head: str, explanations: Sequence[Explanation], output_format: str) -> str:
    """`base` and `head` are as shown."""
    if output_format == "json":
        results = [explanation_json(explanation) for explanation in explanations]
        return json_text({"results": results})
    title = f"{head} against {base}"
    if output_format == "table":
        parts = [part for explanation in explanations for part in _terminal(explanation, explanations)]
        return to_terminal(terminal_line(title, style="bold"), *parts)
    blocks = [f"### {short_markdown(_name(each, explanations))}\n\n{_markdown(each)}" for each in explanations]

    def render(count: int) -> str:
        rest = [f"… and {len(blocks) - count:,} more: `--format json` lists all."] * (count < len(blocks))
        return "\n\n".join([f"**{short_markdown(title)}**", *blocks[:count], *rest])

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
        "modules": list(map(asdict, explanation.modules)),
        "allocations": list(map(asdict, explanation.allocations)),
        "dependencies": [{**_difference_json(each), "speedup": each.speedup} for each in explanation.dependencies],
        "system": list(map(_difference_json, explanation.system)),
        "output_changed": explanation.output_changed,
        "output_example": explanation.output_example,
        "source_commits": [{"commit": each.hash, "subject": each.subject} for each in explanation.source_commits],
        "notes": list(explanation.notes),
    }


def folded_markdown(explanation: Explanation, beside: Sequence[Explanation]) -> str:
    # Inside <summary> Markdown is off, so only HTML needs escaping. GitHub links nothing in <code>.
    name = html.escape(shorten(one_line(_name(explanation, beside)), TEXT_WIDTH), quote=False)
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


def _terminal(explanation: Explanation, beside: Sequence[Explanation]) -> Iterator[RenderableType]:
    yield ""
    yield terminal_line(_name(explanation, beside), style="bold")
    yield from (terminal_line(text, 2) for text in [measured(explanation.evidence)] if text)
    yield from terminal_details(explanation)


def terminal_details(explanation: Explanation) -> Iterator[RenderableType]:
    yield from (terminal_line(text, 2) for text in findings(explanation))
    for section in sections(explanation):
        table = Table(box=None, pad_edge=False)
        table.add_column(Text(section.title), overflow="fold")
        for column in section.columns:
            table.add_column(column, justify="right", overflow="fold")
        for (name, *cells), remarks in zip(section.rows, section.remarks, strict=True):
            lines = remarks if sum(map(len, remarks)) > REMARK_WIDTH else filter(None, [", ".join(remarks)])
            first = Text.assemble(one_line(name), *((f"\n  {one_line(line)}", "dim") for line in lines))
            table.add_row(first, *(Text(one_line(cell)) for cell in cells))
        yield from ("", Padding(table, (0, 0, 0, 2), expand=False))
        yield from [terminal_line(section.ending, 2, "dim")] * bool(section.ending)
    if closing := OUTPUT_WORDS[explanation.output_changed]:
        yield from ("", terminal_line(closing, 2, "bold yellow" if explanation.output_changed else ""))
        yield from (terminal_line(line, 4) for line in explanation.output_example.splitlines())
    yield from [""] * bool(explanation.notes)
    yield from (terminal_line(note, 2) for note in explanation.notes)


def _markdown(explanation: Explanation) -> str:
    return "\n\n".join(filter(None, [short_markdown(measured(explanation.evidence)), markdown_details(explanation)]))


def markdown_details(explanation: Explanation) -> str:
    blocks = list(map(short_markdown, findings(explanation)))
    for section in sections(explanation):
        lines = [markdown_header((section.title, *section.columns), section.columns)]
        for (name, *cells), remarks in zip(section.rows, section.remarks, strict=True):
            first = short_markdown(name) + f"<br><sub>{short_markdown(', '.join(remarks))}</sub>" * bool(remarks)
            lines.append(markdown_row([first, *map(short_markdown, cells)]))
        blocks += ["\n".join(lines), short_markdown(section.ending)]
    blocks.append(OUTPUT_WORDS[explanation.output_changed])
    # An indented block, which no text inside can end.
    blocks.append("\n".join(f"    {one_line(line)}" for line in explanation.output_example.splitlines()))
    return "\n\n".join(filter(None, [*blocks, *map(short_markdown, explanation.notes)]))
