"""The main job: sample a history, bisect where levels differ, confirm, and publish."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from mlperf_track.analysis.changes import Analyses
from mlperf_track.explain.commands import explain_confirmed
from mlperf_track.measure.progress import Budget
from mlperf_track.measure.session import Options, Session, open_sessions
from mlperf_track.measure.suite import Target
from mlperf_track.measure.targets import unmuted
from mlperf_track.model.benchmarks import Commit, Selection, State
from mlperf_track.model.bisections import Obstacle, Unresolved
from mlperf_track.model.series import Unfinished, Walk
from mlperf_track.project import Project
from mlperf_track.report.site.publish import publish_site
from mlperf_track.report.text import counted
from mlperf_track.search import coverage, sampling
from mlperf_track.search.covering import Cover
from mlperf_track.search.following import follow_suspects
from mlperf_track.search.spacing import longest_gap

log = logging.getLogger(__name__)

GUESSING_SHARE = 0.25  # of a budget, for finding the cases that few commits reach
EXPLAINING_SHARE = 0.1  # of a budget. Else noise could use it all, and leave a confirmed change without its cause
SAMPLING_SHARE = 0.5  # of a budget. Samples without time to follow them up name no commit


def walk(
    project: Project,
    commit_range: str | None,
    selection: Selection,
    options: Options,
    samples: int,
    explain: bool = True,
) -> Walk:
    """An interrupted walk returns too, with what it has stored."""
    commits = coverage.commits_in(project.repository, commit_range)
    if commit_range:
        commits = coverage.with_baseline(project.repository, commits)
        older = " ".join(f"^{parent}" for parent in project.repository.parents(commits[0].hash))
        commit_range = f"{commits[-1].hash} {older}"
    analyses = Analyses(project, commit_range, selection, options.threshold)
    # A requirement bounds a history of releases as a range does, so its oldest end is no abandoned one.
    newest_first = not (commit_range or project.releases)
    with open_sessions(project, options) as sessions:
        parts = [_Part(session, commits, analyses) for session in sessions]
        try:
            explains = explain and options.scheduler is None  # profiles come from this machine, not from a cluster
            searching = options.budget.share(1 - EXPLAINING_SHARE if explains else 1)
            _work(parts, searching, selection, samples, newest_first)
            for part in parts if explains else ():
                part.explain(options.budget)
            unfinished = None if all(part.is_finished for part in parts) else Unfinished.OUT_OF_TIME
        except KeyboardInterrupt:
            unfinished = Unfinished.INTERRUPTED
        started = [part for part in parts if part.targets]
        # For each commit, the share of the cases that have a result, where that is least.
        shares = [min((part.share_stored(commit) for part in started), default=0) for commit in commits]
        complete = [at for at in range(len(commits)) if started and all(part.is_complete_at(at) for part in started)]
    measured = [position for position, share in enumerate(shares) if share]
    log.info("Step 4 of 4: publishing")
    site = publish_site(project, analyses.whole(), project.config.html_dir)
    start, length = longest_gap(complete, len(commits))
    # Overlapping suspects can end in the same range.
    ranges = {(left.case, left.good, left.bad): left for part in parts for left in part.unresolved}
    unresolved = list(ranges.values())
    analysis = replace(analyses.asked(), unfinished=unfinished)
    gap, unreached = commits[start : start + length], len({*complete} - {*measured})
    return Walk(analysis, len(commits), len(measured), gap, unresolved, site, unreached)


def _work(parts: Sequence["_Part"], budget: Budget, selection: Selection, samples: int, newest_first: bool) -> None:
    """Environments take turns. What one leaves of its share goes to the others, until all are done or it is spent."""
    waiting = list(parts)
    while waiting:
        for done, part in enumerate(waiting):
            if not budget.left and part is not parts[0]:
                break
            if not part.targets:
                part.plan(selection, samples, newest_first, budget.share(GUESSING_SHARE / (len(waiting) - done)))
            part.take_turn(budget.share(1 / (len(waiting) - done)))
        waiting = [part for part in waiting if not part.is_finished and budget.left]
    for part in parts:
        part.warn()


class _Part:
    """One environment's part of a walk."""

    def __init__(self, session: Session, commits: Sequence[Commit], analyses: Analyses) -> None:
        self._session = session
        self._commits = commits
        self._analyses = analyses
        self._samples: list[Commit] = []
        self._sampled: list[Target] = []  # the cases that too many commits reach to cover them all
        self._cover = Cover(session, commits)
        self.targets: list[Target] = []
        self.unresolved: list[Unresolved] = []
        self.is_finished = False

    def plan(self, selection: Selection, samples: int, newest_first: bool, budget: Budget) -> None:
        self._session.require_installation()
        self.targets = coverage.discover_targets(self._session, self._commits, selection, newest_first=newest_first)
        self._cover.choose(self.targets, samples, budget)
        self._sampled = [target for target in self.targets if target not in self._cover.targets]
        self._samples = sampling.choose(self._session, self._commits, self._sampled, samples, newest_first=newest_first)

    def take_turn(self, budget: Budget) -> None:
        session, targets = self._session, self.targets
        session.options = replace(session.options, budget=budget)
        first_step = budget.share(SAMPLING_SHARE)
        if self._cover.targets:
            self._cover.work(first_step.share(len(self._cover.targets) / len(targets)))
        if left := sampling.commits_left(session, self._samples, self._sampled):
            log.info("Step 1 of 4: measuring %s in %s", counted(left, "commit"), session.env_name)
            sampling.measure(session, self._samples, self._sampled, first_step)
        wanted = unmuted(session.project.config, targets)
        self.unresolved = list(follow_suspects(session, self._commits, wanted, self._analyses.asked).unresolved)
        was_cut = not budget.left and any(each.cause is Obstacle.OUT_OF_TIME for each in self.unresolved)
        is_sampled = not sampling.commits_left(session, self._samples, self._sampled)
        self.is_finished = not was_cut and is_sampled and self._cover.is_finished

    def explain(self, budget: Budget) -> None:
        log.info("Step 3 of 4: explaining")
        self._session.options = replace(self._session.options, budget=budget)
        explain_confirmed(self._session, self._analyses.asked().changes, self.targets)

    def share_stored(self, commit: Commit) -> float:
        return len(self._session.measurer.stored(commit, self.targets)) / len(self.targets)

    def is_complete_at(self, position: int) -> bool:
        """Each case has a result there, or the commit can't reach it."""
        stored = self._session.measurer.stored(self._commits[position], self.targets)
        return len(stored.keys() | self._cover.unreached_at(position)) == len(self.targets)

    def warn(self) -> None:
        """Else "no change" would pass for a finding."""
        session, env_name = self._session, self._session.env_name
        if not self.targets:
            log.warning("The budget ran out before %s", env_name)
            return
        stored = [session.measurer.stored(commit, self.targets) for commit in self._commits]
        results = [result for cases in reversed(stored) for result in cases.values()]
        if results and all(result.state is not State.MEASURED for result in results):
            log.warning("No selected case gave a value in %s: %s", env_name, results[0].reason.partition("\n")[0])
        reached = len(stored[0].keys() & stored[-1].keys())
        if reached < len(self.targets):
            covered = f"{reached} of {len(self.targets)} cases at both ends of the range"
            log.warning("The budget covered %s in %s: walk again, or choose cases with -b", covered, env_name)
