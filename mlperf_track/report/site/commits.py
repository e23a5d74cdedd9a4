"""The table of commits, and all that was found at each."""

import zlib
from collections import defaultdict
from collections.abc import Mapping

from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.findings import Comparison, Explanation, Verdict
from mlperf_track.model.series import Analysis
from mlperf_track.report.site.contents import Contents
from mlperf_track.report.site.folder import SiteFolder
from mlperf_track.report.site.records import Record, finding_record

CHANGES_PER_FILE = 512  # at most about this many, on average


def named_hashes(analysis: Analysis) -> set[str]:
    """The commits that comparisons and explanations speak of. Some, such as pull requests, are in no series."""
    pairs = [(one.base, one.head) for one in analysis.timeline.comparisons]
    pairs += [(one.base, one.head) for one in analysis.timeline.explanations]
    return {commit_hash for pair in pairs for commit_hash in pair}


def loose_comparisons(analysis: Analysis) -> list[Comparison]:
    """The newest of each comparison that is no change's evidence. Cases that both sides skipped say nothing."""

    def key(one: Comparison) -> tuple[object, ...]:
        return one.case, one.base, one.head, one.machine, one.env_name

    shown = {key(change.evidence) for change in analysis.changes if change.evidence}
    newest = {key(one): one for one in analysis.timeline.comparisons if key(one) not in shown}
    return [one for one in newest.values() if one.verdict is not Verdict.SKIPPED]


def all_explanations(analysis: Analysis) -> list[Explanation]:
    """The newest for each case, environment and pair of commits."""
    attached = [change.explanation for change in analysis.changes if change.explanation]
    found = analysis.timeline.explanations + attached
    return list({(one.case, one.base, one.head, one.evidence and one.evidence.env_name): one for one in found}.values())


def write_commits(contents: Contents, known: Mapping[str, Commit], site: SiteFolder) -> str:
    """The measured commits come first, in order. `known` has those and the others that anything names."""
    findings: dict[str, Record] = defaultdict(lambda: {"changes": [], "comparisons": [], "explanations": []})
    for placed in contents.changes:
        findings[placed.change.commit.hash]["changes"].append(placed.record)
    for comparison in loose_comparisons(contents.analysis):
        findings[comparison.head]["comparisons"].append(finding_record(comparison))
    for explanation in all_explanations(contents.analysis):
        findings[explanation.head]["explanations"].append(finding_record(explanation))

    files: list[Record] = [{} for _ in range(2 ** (len(contents.changes) // CHANGES_PER_FILE).bit_length())]
    file_of = {commit_hash: zlib.crc32(commit_hash.encode()) % len(files) for commit_hash in findings}
    for commit_hash, found in findings.items():
        files[file_of[commit_hash]][commit_hash] = found
    ordered = {commit.hash: commit for commit in contents.commits} | dict(known)
    return site.add_json(
        {
            "commits": [vars(commit) | {"file": file_of.get(commit.hash)} for commit in ordered.values()],
            "measured": len(contents.commits),
            "files": [site.add_json(file) for file in files],
        }
    )
