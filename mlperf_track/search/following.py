"""A walk's second step: narrow every suspect down, until no new one comes up."""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.bisections import Bisection
from mlperf_track.model.series import Analysis
from mlperf_track.search import suspects
from mlperf_track.search.coverage import record_culprits
from mlperf_track.search.narrowing import narrow

log = logging.getLogger(__name__)


def follow_suspects(
    session: Session, commits: Sequence[Commit], targets: Sequence[Target], analyse: Callable[[], Analysis]
) -> Bisection:
    """Each pass stores values and verdicts, which can bring out new suspects."""
    found = Bisection()
    followed: set[Hashable] = set()
    while new := [span for span in suspects.find(session, commits, targets, analyse()) if span.key not in followed]:
        # A tentative span is followed again once the detector backs it, since a reported change needs a verdict.
        followed |= {span.key for span in new} | {replace(span, tentative=True).key for span in new}
        log.info("Step 2 of 4: following up %d suspect%s", len(new), "s" * (len(new) > 1))
        result = narrow(session, commits, new)
        record_culprits(session, result.culprits, targets)
        found += result
    return found
