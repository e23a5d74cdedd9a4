"""The front page. Only the start of each list is in `index.html`."""

from collections import Counter, defaultdict

from mlperf_track.analysis.failures import failures_of
from mlperf_track.model.comparisons import Verdict
from mlperf_track.report.site import troubles
from mlperf_track.report.site.commits import is_about_its_head
from mlperf_track.report.site.contents import Contents, PlacedChange
from mlperf_track.report.site.folder import SiteFolder
from mlperf_track.report.site.known_commits import KnownCommits
from mlperf_track.report.site.records import Record

TO_DO = 10  # commits with open regressions
FIRST_ITEMS = 3  # of every other list
CHANGES_PER_CARD = 3  # `cardChanges` in cards.js chooses the same ones


def write_overview(contents: Contents, known: KnownCommits, site: SiteFolder) -> Record:
    failures = failures_of(contents.analysis.timeline)
    lists = {
        "failing": [troubles.failure_record(one, known) for one in failures if not one.old],
        "failed": [troubles.failure_record(one, known) for one in failures if one.old],
        "watch": [troubles.watch_record(one, contents) for one in contents.analysis.watch],
        "skipped": troubles.skipped_records(contents),
        "noisy": troubles.noisy_records(contents),
        "muted": troubles.muted_records(contents),
        "comparisons": _compared_commits(contents, known),
    }
    return _change_sections(contents, known) | {name: _list(items, site) for name, items in lists.items() if items}


def _list(items: list[Record], site: SiteFolder) -> Record:
    first = [
        item | {"cases": item["cases"][: troubles.NAMED_CASES]} if "cases" in item else item
        for item in items[:FIRST_ITEMS]
    ]
    count = sum(item.get("count", 1) for item in items)
    return {"length": len(items), "count": count, "first": first, "all": site.add_json(items)}


def _change_sections(contents: Contents, known: KnownCommits) -> Record:
    """All their changes are in the commits' files, where a search finds them."""
    sections: dict[str, dict[str, list[PlacedChange]]] = defaultdict(lambda: defaultdict(list))
    for placed in contents.changes:
        sections[placed.record.section][placed.change.commit.hash].append(placed)
    overview = {}
    for name, by_commit in sections.items():
        groups = list(by_commit.values())
        first = groups[:FIRST_ITEMS]
        if name == "regressions":
            first = [group for group in groups[:TO_DO] if group[0].change.remaining]
        cards = [_card(group, known) for group in first]
        overview[name] = {"length": len(groups), "count": sum(map(len, groups)), "first": cards}
    return overview


def _card(group: list[PlacedChange], known: KnownCommits) -> Record:
    """The few changes shown are of different benchmarks where possible, which says more about the commit."""
    first_of = {placed.record.name: place for place, placed in reversed(list(enumerate(group)))}
    preferred = dict.fromkeys([*sorted(first_of.values()), *range(min(len(group), CHANGES_PER_CARD))])
    return {
        "commit": known.record(group[0].change.commit.hash),
        "previous": known.record(group[0].change.previous_commit.hash),
        "count": len(group),
        "changes": [group[place].record for place in sorted(list(preferred)[:CHANGES_PER_CARD])],
    }


def _compared_commits(contents: Contents, known: KnownCommits) -> list[Record]:
    """Commits with measurements that no change leads to, such as pull requests. The last measured is first."""
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    times: dict[str, int] = defaultdict(int)
    changed = {change.commit.hash for change in contents.analysis.changes}
    found = [
        (one.head, str(one.verdict), one.measured_at)
        for one in contents.comparisons
        if is_about_its_head(one, known) and (one.head in known.branch_tips or one.verdict is not Verdict.SAME)
    ]
    found += [(one.head, "explained", one.measured_at) for one in contents.explanations]
    for head, verdict, measured_at in found:
        if head not in changed:
            verdicts[head][verdict] += 1
            times[head] = max(times[head], measured_at)
    heads = sorted(verdicts, key=times.__getitem__, reverse=True)
    return [{"commit": known.record(head), "verdicts": verdicts[head]} for head in heads]
