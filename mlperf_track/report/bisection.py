"""The report of `bisect`, and of the ranges that a walk leaves open."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.bisections import Bisection, Culprit, FirstFailure, Unresolved
from mlperf_track.model.comparisons import Comparison
from mlperf_track.report.comparisons import comparison_json, figures
from mlperf_track.report.reasons import why_unresolved
from mlperf_track.report.text import counted, escape_markdown, fit_to_limit, json_text, markdown_commit, one_line


def render_bisection(found: Bisection, output_format: str, commit_url: str = "") -> str:
    if output_format == "json":
        culprits = [culprit_json(culprit) for culprit in found.culprits]
        report = {"verdict": found.verdict, "culprits": culprits, "unresolved": unresolved_json(found.unresolved)}
        failures = [_failure_json(failure) for failure in found.failures]
        return json_text(
            report | {"failures": failures, "searched_again": [each.label for each in found.searched_again]}
        )
    if output_format == "table":
        return "\n".join(_lines(found, one_line, lambda commit: one_line(commit.name), "  "))
    lines = _lines(found, escape_markdown, lambda commit: markdown_commit(commit, commit_url), "- ")

    def render(shown: int) -> str:
        rest = ["", f"{counted(len(lines) - shown, 'more line')} left out."] if shown < len(lines) else []
        return "\n".join([*lines[:shown], *rest])

    return fit_to_limit(render, len(lines))


def unresolved_json(unresolved: Sequence[Unresolved]) -> list[dict[str, Any]]:
    return [
        {
            "benchmark": left.case.label,
            "good": left.good.hash,
            "bad": left.bad.hash,
            "commits": left.commits,
            "reason": why_unresolved(left),
        }
        for left in unresolved
    ]


def describe_unresolved(left: Unresolved) -> str:
    where = f"{left.good.name}..{left.bad.name} ({counted(left.commits, 'commit')})"
    return f"{left.case.label} in {where}: {why_unresolved(left)}"


def _failure_json(failure: FirstFailure) -> dict[str, Any]:
    return {
        "benchmark": failure.case.label,
        "commit": failure.commit.hash,
        "since": failure.since and failure.since.hash,
        "environment": failure.env_name,
        "reason": failure.reason.partition("\n")[0],
    }


def culprit_json(culprit: Culprit) -> dict[str, Any]:
    return {
        **evidence_json(culprit.evidence),
        "commit": culprit.commit.hash,
        "previous_commit": culprit.evidence.base,
        "tags": culprit.commit.tags,
        "merged_by": culprit.merged_by and culprit.merged_by.hash,
    }


def evidence_json(evidence: Comparison) -> dict[str, Any]:
    shown = {key: value for key, value in comparison_json(evidence).items() if key != "verdict"}
    return shown | {"kind": evidence.verdict.kind.value}


def _lines(found: Bisection, text: Callable[[str], str], link: Callable[[Commit], str], bullet: str) -> list[str]:
    commits = list(dict.fromkeys(culprit.commit for culprit in found.culprits))
    headlines = {
        "found": f"Found {counted(len(commits), 'commit')}, confirmed against the parent.",
        "inconclusive": "Inconclusive: no commit could be confirmed.",
        "no change": "No change between the two ends.",
    }
    lines = [headlines[found.verdict]]
    ordered = sorted(found.culprits, key=lambda culprit: commits.index(culprit.commit))
    for (commit, merge), culprits in groupby(ordered, lambda culprit: (culprit.commit, culprit.merged_by)):
        merged = f", merged by {link(merge)}" if merge else ""
        lines += ["", f"{link(commit)} {text(commit.subject)} ({text(commit.author)}){merged}"]
        for evidence in (culprit.evidence for culprit in culprits):
            before, after, size, remark = figures(evidence)
            outcome = f"{evidence.verdict.kind} {size}".rstrip()
            remark = remark and f" ({remark})"
            lines.append(bullet + text(f"{evidence.case.label}: {outcome}, {before} → {after}{remark}"))
    if found.failures:
        lines += ["", "Failing:"]
    for failure in found.failures:
        since = failure.since
        when = f"since {link(since)} {text(since.subject)}" if since else f"at {link(failure.commit)}"
        summary = failure.reason.partition("\n")[0]
        lines.append(f"{bullet}{text(failure.case.label)} {when}" + (summary and f": {text(summary)}"))
    if found.searched_again:
        lines += ["", "Searched again without skipping, since no commit that reaches them explained the ends:"]
        lines += (bullet + text(case.label) for case in found.searched_again)
    if found.unresolved:
        lines += ["", "Left open:", *(bullet + text(describe_unresolved(left)) for left in found.unresolved)]
    return lines
