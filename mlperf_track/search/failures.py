"""Where a case began to fail. That needs no pairs: plain runs tell, and leave in the store what reports show it by."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mlperf_track.measure.session import Session
from mlperf_track.model.benchmarks import Case, Commit, State
from mlperf_track.model.bisections import FirstFailure
from mlperf_track.search.spacing import fill_gaps
from mlperf_track.search.spans import Span

log = logging.getLogger(__name__)


class FailureSearch:
    def __init__(self, session: Session, commits: Sequence[Commit]) -> None:
        self._session = session
        self._commits = commits
        self.found: dict[Case, FirstFailure] = {}
        self.cut_short: list[Span] = []  # by the budget

    def follow(self, spans: Sequence[Span], cuts: int) -> list[Span]:
        """One step for each span. Returns what is left of them."""
        plans = [(span, [span.low, *fill_gaps(span.ends, cuts), span.high]) for span in spans]
        wanted: defaultdict[Commit, dict[Case, Span]] = defaultdict(dict)
        for span, positions in plans:
            for position in positions:
                wanted[self._commits[position]][span.target.case] = span
        targets = {commit: [span.target for span in own.values()] for commit, own in wanted.items()}
        measurer = self._session.measurer
        measurer.measure(targets, self._session.options.budget)
        stored = {commit: measurer.stored(commit, own) for commit, own in targets.items()}
        leads = []
        for span, positions in plans:
            case, newest = span.target.case, self._commits[-1]
            results = {position: stored[self._commits[position]].get(case) for position in positions}
            working = [position for position, each in results.items() if each and each.state is not State.FAILED]
            reason = last.reason if (last := results[span.high]) else ""
            self.found.setdefault(case, FirstFailure(case, newest, None, reason, self._session.env_name))
            if None in results.values():
                self.cut_short.append(span)
            elif working and span.high not in working:
                low = working[-1]
                high = positions[positions.index(low) + 1]
                if high - low > 1:
                    leads.append(replace(span, low=low, high=high))
                    continue
                self.found[case] = replace(self.found[case], since=self._commits[high])
                log.info("%s fails since %s", case.label, self._commits[high].name)
        return leads
