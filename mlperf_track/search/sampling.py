"""A walk's first step: which commits get a value before anything is suspected, and in which order."""

import math
from collections.abc import Sequence

from mlperf_track.measure.progress import Budget
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Commit
from mlperf_track.search.spacing import coarse_to_fine, fill_gaps

BATCH_GROWTH = 3  # each batch of cases costs two switches of commit


def choose(
    session: Session, commits: Sequence[Commit], targets: Sequence[Target], count: int, *, newest_first: bool
) -> list[Commit]:
    """Both ends, and up to `count` commits in all: tags first, then where the gaps are longest."""
    stored = {position: len(session.measurer.stored(commit, targets)) for position, commit in enumerate(commits)}
    complete = {position for position, cases in stored.items() if cases == len(targets)}
    newest = len(commits) - 1
    ends = {0, newest}
    new = ends - complete
    tags = _tags(commits, complete | ends, count - len(new))
    new |= tags
    new |= set(fill_gaps(complete | ends | tags, count - len(new)))
    if session.options.retry:
        new |= {position for position, cases in stored.items() if cases}
    # A project's first commits seldom build, so a whole branch is taken from its newest end.
    order = sorted(new | ends, reverse=True) if newest_first else coarse_to_fine(sorted(new | ends))
    leading = {newest} if newest_first else ends
    order.sort(key=lambda position: (position not in leading, position not in tags))
    return [commits[position] for position in order]


def _tags(commits: Sequence[Commit], taken: set[int], count: int) -> set[int]:
    """Up to `count` more tagged commits, spread evenly among the tags."""
    row = [position for position, commit in enumerate(commits) if commit.tags or position in taken]
    anchors = [index for index, position in enumerate(row) if position in taken]
    return {row[index] for index in fill_gaps(anchors, count)}


def measure(session: Session, samples: Sequence[Commit], targets: Sequence[Target], budget: Budget) -> None:
    # Under a budget, a large suite would else spend all of it on one commit, and leave nothing to compare.
    count = 1
    while math.isfinite(budget.left) and count < len(targets):
        session.measurer.measure(dict.fromkeys(samples[:2], targets[:count]), budget)
        count *= BATCH_GROWTH
    session.measurer.measure(dict.fromkeys(samples, targets), budget)


def commits_left(session: Session, samples: Sequence[Commit], targets: Sequence[Target]) -> int:
    return sum(bool(session.measurer.missing(commit, targets)) for commit in samples)
