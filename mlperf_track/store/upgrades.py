"""Records of format 1 as format 2 has them. Their verdicts and figures stay as they are."""

import re
from typing import Any

from mlperf_track.model.comparisons import Stop, Verdict

_SENTENCES = {
    Stop.OUT_OF_TIME: re.compile("the budget ran out"),
    Stop.OUT_OF_ROUNDS: re.compile(r"still unclear after \d+ pairs of processes"),
    Stop.NO_SIGN: re.compile("no sign of a change, so the search moved on"),
    Stop.TIMED_OUT: re.compile(r"(?:base|head) timed out after (?P<timeout>\S+) s"),
    Stop.IDENTICAL_FILES: re.compile("both commits install the same files"),
}


def upgrade_comparison(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has a pair of levels for each round, and a sentence for each `Stop`."""
    unusable = old.get("unusable")
    new = old | {
        "rounds": [{"base": base, "head": head} for base, head in old.get("rounds", ())],
        "head_failed": old.get("verdict") == Verdict.FAILED and (not unusable or old.get("head") in unusable),
    }
    for stop, sentence in _SENTENCES.items():
        if match := sentence.fullmatch(old.get("reason", "")):
            return new | {"stop": stop, "reason": "", "timeout": float(match.groupdict().get("timeout", 0))}
    return new


def upgrade_explanation(old: dict[str, Any]) -> dict[str, Any]:
    evidence = old.get("evidence")
    return old | {"evidence": upgrade_comparison(evidence)} if isinstance(evidence, dict) else old


def tells_of_timeout(reason: str) -> bool:
    """For a reason that was stored without the flag."""
    return reason.startswith("timed out")
