"""`--fail-on`, for the commands that judge a range by its two ends."""

import functools
from typing import Any

import click

from mlperf_track.cli import options as shared
from mlperf_track.model.comparisons import Verdict
from mlperf_track.model.errors import TrackError

GATES = (Verdict.SLOWER, Verdict.FAILED, Verdict.INCONCLUSIVE)


def gate_options(command: shared.Command) -> shared.Command:
    """Turn --fail-on and --fail-on-regression into the argument `fail_on`, a set of verdicts."""

    @click.option(
        "--fail-on",
        multiple=True,
        metavar="slower,failed",
        help="Exit 1 on any of slower, failed and inconclusive. `failed` counts only where the head fails.",
    )
    @shared.fail_option
    @functools.wraps(command)
    def with_gate(fail_on: tuple[str, ...], fail_on_regression: bool, **options: Any) -> Any:
        verdicts = {_verdict(word.strip()) for text in fail_on for word in text.split(",")}
        return command(fail_on=verdicts | {Verdict.SLOWER} if fail_on_regression else verdicts, **options)

    return with_gate


def exit_on(fail_on: set[Verdict], *, slower: bool, failed: bool, inconclusive: bool) -> None:
    found = {Verdict.SLOWER: slower, Verdict.FAILED: failed, Verdict.INCONCLUSIVE: inconclusive}
    if any(found[verdict] for verdict in fail_on):
        shared.exit_for_regression()


def _verdict(word: str) -> Verdict:
    if word.lower() not in GATES:
        raise TrackError(f"--fail-on takes slower, failed and inconclusive, joined by commas, not {word!r}")
    return Verdict(word.lower())
