"""The table of commits, and all that was found at each."""

import zlib
from collections import defaultdict

from mlperf_track.analysis.failures import failures_at_each_commit
from mlperf_track.model.comparisons import Comparison
from mlperf_track.model.explanations import Explanation
from mlperf_track.report.site.contents import Contents
from mlperf_track.report.site.folder import SiteFolder
from mlperf_track.report.site.known_commits import KnownCommits
from mlperf_track.report.site.records import Record, finding_record
from mlperf_track.report.site.troubles import NAMED_CASES, failure_record, watch_record

CHANGES_PER_FILE = 512  # at most about this many, on average


def is_about_its_head(comparison: Comparison, known: KnownCommits) -> bool:
    """A difference across several commits, as in a step of a bisection, is no claim about the last of them."""
    return comparison.adjacent or comparison.head in known.branch_tips


def write_commits(contents: Contents, known: KnownCommits, site: SiteFolder) -> str:
    findings = _findings(contents, known, site)
    files: list[Record] = [{} for _ in range(2 ** (len(contents.changes) // CHANGES_PER_FILE).bit_length())]
    file_of = {commit_hash: zlib.crc32(commit_hash.encode()) % len(files) for commit_hash in findings}
    for commit_hash, found in findings.items():
        files[file_of[commit_hash]][commit_hash] = found
    series = (one for index in contents.lanes.values() for one in index.lane.series)
    return site.add_json(
        {
            "commits": [known.record(name) | {"file": file_of.get(name)} for name in known],
            "measured": len(contents.commits),
            "files": [site.add_json(file) for file in files],
            "ranked": list(dict.fromkeys(placed.change.commit.hash for placed in contents.changes)),
            "axes": list({one.case.name: one.param_names for one in series if one.param_names}.items()),
            "sweeps": list(contents.sweeps.items()),
        }
    )


def _findings(contents: Contents, known: KnownCommits, site: SiteFolder) -> dict[str, dict[str, list[object]]]:
    findings: dict[str, dict[str, list[object]]] = defaultdict(lambda: defaultdict(list))
    for placed in contents.changes:
        findings[placed.change.commit.hash]["changes"].append(placed.record)
    for failure in failures_at_each_commit(contents.analysis.timeline):
        findings[failure.commit.hash]["failures"].append(failure_record(failure, known, NAMED_CASES))
    for watch in contents.analysis.watch:
        findings[watch.commit.hash]["watch"].append(watch_record(watch, contents))
    measured = {commit.hash for commit in contents.commits}
    for comparison in contents.comparisons:
        if is_about_its_head(comparison, known):
            findings[comparison.head]["comparisons"].append(finding_record(comparison))
        elif {comparison.base, comparison.head} <= measured:
            findings[comparison.head]["ranges"].append(finding_record(comparison))  # for the Compare view
    for explanation in contents.explanations:
        findings[explanation.head]["explanations"].append(_explanation_record(explanation, site))
    return findings


def _explanation_record(explanation: Explanation, site: SiteFolder) -> Record:
    """Its stacks load only when they are drawn."""
    return finding_record(explanation) | {"stacks": site.add_json(explanation.stacks) if explanation.stacks else None}
