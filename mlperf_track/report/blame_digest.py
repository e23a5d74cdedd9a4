"""What a report of `blame` says, whatever its format. All text here is plain and unescaped."""

from collections.abc import Iterator

from mlperf_track.model.blame import Blame, Cause, Statement
from mlperf_track.model.comparisons import Comparison, Stop, Verdict
from mlperf_track.model.units import SECONDS, format_value
from mlperf_track.report.explanations_digest import format_seconds
from mlperf_track.report.reasons import reason_of
from mlperf_track.report.text import format_factor, format_ratio, shorten

CODE_WIDTH = 60


def in_order(found: Blame) -> list[Cause]:
    """Slowdowns before gains and the largest first, but imports after all others."""

    def rank(cause: Cause) -> tuple[bool, bool, bool, float]:
        result = cause.narrowest
        size = abs((result.after or 0) - (result.before or 0))
        return cause.statement.is_import, result.verdict is not Verdict.SLOWER, result.unit != SECONDS, -size

    return sorted(found.causes, key=rank)


def code_of(statement: Statement) -> str:
    return shorten(" ".join(statement.code.split()), CODE_WIDTH)


def size(result: Comparison) -> str:
    """Such as `58.0 ms → 413 ms, 7.12× slower (6.80 to 7.45)`: people report a script's times, not its ops/s."""
    if result.before is None or result.after is None:
        return reason_of(result) or result.verdict.value
    if result.stop is Stop.TIMED_OUT:
        return f"{result.verdict.value}: {reason_of(result)}"
    levels = " → ".join(_value(value, result.unit) for value in (result.before, result.after))
    if result.stop is Stop.TOO_SHORT or not (result.speedup and result.interval):
        return ", ".join(filter(None, [levels, reason_of(result)]))
    if not result.verdict.differs:
        return f"{levels} ({' to '.join(format_ratio(1 / end) for end in reversed(result.interval))})"
    is_worse = result.verdict is Verdict.SLOWER
    words = ("slower", "faster") if result.unit == SECONDS else ("larger", "smaller")
    low, high = sorted(1 / end if is_worse else end for end in result.interval)
    interval = f"{format_factor(low) if low >= 1 else f'{low:.2f}'} to {format_factor(high)}"
    return f"{levels}, {format_factor(result.speedup)}× {words[not is_worse]} ({interval})"


def release_of(cause: Cause) -> str:
    if cause.release is None or cause.previous_release is None:
        return f"{cause.package} {cause.release or cause.previous_release} {'added' if cause.release else 'removed'}"
    return f"{cause.package} {cause.release}, after {cause.previous_release}"


def statement_line(statement: Statement, result: Comparison) -> str:
    return f"Statement: line {statement.line}, {code_of(statement)}: {size(result)}"


def release_line(cause: Cause) -> str:
    return f"Release: line {cause.statement.line} changed in {release_of(cause)}: {size(cause.evidence)}"


def commit_line(cause: Cause) -> str:
    assert cause.culprit is not None
    commit = cause.culprit.commit
    return f"Commit: line {cause.statement.line} changed in {commit.hash[:10]} {commit.subject}"


def headline(found: Blame) -> str:
    between = f"between {found.good} and {found.bad}"
    if found.verdict == "no change":
        return f"No change {between}."
    if found.verdict == "inconclusive":
        return f"Inconclusive {between}."
    only_imports = all(cause.statement.is_import for cause in found.causes)
    has_others = any(not statement.is_import for statement in found.ends)
    is_open = any(not each.statement.is_import for each in found.unresolved)
    return f"Only an import changed {between}." if only_imports and has_others and not is_open else f"Found, {between}."


def other_statements(found: Blame) -> list[tuple[Statement, Comparison]]:
    """Those that no cause speaks of. Beside a cause, the very short ones are of no interest."""
    named = {cause.statement for cause in found.causes}
    named |= {statement for statement, result in found.ends.items() if named and result.stop is Stop.TOO_SHORT}
    ends = sorted(found.ends.items(), key=lambda pair: pair[0].line)
    return [(statement, result) for statement, result in ends if statement not in named]


def outcome(result: Comparison) -> str:
    """Of a statement that was not followed to a cause."""
    if result.stop is Stop.TOO_SHORT:
        return "too short to judge"
    if result.stop is Stop.NO_SIGN:
        return f"{size(result)}, no sign of a change"
    is_same = result.verdict is Verdict.SAME
    return f"{size(result)}, the same within {100 * result.threshold:g}%" if is_same else size(result)


def remarks(found: Blame) -> Iterator[str]:
    yield from found.notes
    for each in found.unresolved:
        yield f"Left open: line {each.statement.line}, between {each.good} and {each.bad}: {each.reason}."
    for release, reason in found.skipped.items():
        yield f"Skipped {release}: {reason}."


def _value(value: float, unit: str) -> str:
    return format_seconds(value) if unit == SECONDS else format_value(value, unit)
