"""The main job: sample a history, bisect where levels differ, confirm, and publish."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from mlperf_track.analysis.changes import analyse
from mlperf_track.explain.commands import explain_confirmed
from mlperf_track.measure.session import Options, Session, open_sessions
from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Case, Commit, Selection, State
from mlperf_track.model.findings import Bisection
from mlperf_track.model.series import Walk
from mlperf_track.project import Project
from mlperf_track.report.site.publish import publish_site
from mlperf_track.search import coverage, suspects
from mlperf_track.search.narrowing import Span, narrow
from mlperf_track.search.spacing import longest_gap

log = logging.getLogger(__name__)

SAMPLING_SHARE = 0.5  # of a budget. Samples without time to follow them up name no commit
_Suspect = tuple[Case, int, int]  # and the positions of its span's ends


def walk(
    project: Project,
    commit_range: str | None,
    selection: Selection,
    options: Options,
    samples: int,
    explain: bool = True,
) -> Walk:
    commits = coverage.commits_in(project.repository, commit_range)
    if commit_range:
        commits = coverage.with_baseline(project.repository, commits)
        commit_range = f"{commits[-1].hash} " + " ".join(f"^{p}" for p in project.repository.parents(commits[0].hash))
    found = Bisection()
    measured = complete = set(range(len(commits)))
    with open_sessions(project, options) as sessions:
        for done, session in enumerate(sessions):
            if done and not options.budget.left:
                log.warning("The budget ran out before %s", session.environment.testbed.env_name)
                break
            session.options = replace(options, budget=options.budget.share(1 / (len(sessions) - done)))
            session.require_installation()
            targets = coverage.discover_targets(session, commits, selection)
            coverage.sample(session, commits, targets, samples, session.options.budget.share(SAMPLING_SHARE))
            _warn_of_no_value(session, commits, targets)
            _warn_of_cases_left(session, commits, targets)
            found += _follow_suspects(session, commits, targets, selection)
            if explain and options.scheduler is None:  # profiles come from this machine, not from the workers
                explain_confirmed(
                    session, analyse(project, commit_range, selection, session.threshold).changes, targets
                )
            stored = {position: len(session.stored(commits[position], targets)) for position in measured}
            measured = {position for position in measured if stored[position]}
            complete = {position for position in complete if stored[position] == len(targets)}

    whole = analyse(project, threshold=options.threshold)
    site = publish_site(project, whole, project.config.html_dir)
    narrowed = commit_range or project.releases or selection != Selection()
    analysis = analyse(project, commit_range, selection, options.threshold) if narrowed else whole
    start, length = longest_gap(complete, len(commits))
    unresolved = list(dict.fromkeys(found.unresolved))  # overlapping suspects can end in the same range
    return Walk(analysis, len(commits), len(measured), commits[start : start + length], unresolved, site)


def _warn_of_no_value(session: Session, commits: Sequence[Commit], targets: Sequence[Target]) -> None:
    """Else "no change" would pass for a finding."""
    reasons = []
    for commit in reversed(commits):
        for result in session.stored(commit, targets).values():
            if result.state is State.MEASURED:
                return
            reasons.append(result.reason.partition("\n")[0])
    if reasons:
        log.warning("No selected case gave a value in %s: %s", session.environment.testbed.env_name, reasons[0])


def _warn_of_cases_left(session: Session, commits: Sequence[Commit], targets: Sequence[Target]) -> None:
    reached = len(session.stored(commits[0], targets).keys() & session.stored(commits[-1], targets).keys())
    if reached < len(targets):
        log.warning(
            "The budget covered %d of %d cases at both ends of the range in %s: walk again, or choose cases with -b",
            reached,
            len(targets),
            session.environment.testbed.env_name,
        )


def _follow_suspects(
    session: Session, commits: Sequence[Commit], targets: Sequence[Target], selection: Selection
) -> Bisection:
    """Each pass stores values and verdicts, which can bring out new suspects."""
    wanted = session.unmuted(targets)
    found = Bisection()
    followed: dict[_Suspect, bool] = {}  # whether only as a hunch
    while True:
        analysis = analyse(session.project, selection=selection, threshold=session.threshold)
        spans: dict[_Suspect, Span] = {
            (span.target.case, *span.ends): span
            for span in (
                *suspects.from_neighbours(session, commits, wanted),
                *suspects.from_detector(session, analysis, commits, wanted),
            )
        }
        # A hunch is followed again once the detector backs it, since a reported change needs a verdict.
        new = {key: span for key, span in spans.items() if key not in followed or (followed[key] and not span.hunch)}
        if not new:
            return found
        followed |= {key: span.hunch for key, span in new.items()}
        log.info("Following up %d suspected changes in %d ranges", len(new), len({span.ends for span in new.values()}))
        result = narrow(session, commits, new.values())
        for culprit in result.culprits:
            position = commits.index(culprit.commit)
            followed[culprit.evidence.case, position - 1, position] = False
        coverage.record_culprits(session, result.culprits, targets)
        found += result
