"""A first call's cost, such as a compilation, is a finding of its own. It has no part in the verdict."""

from collections.abc import Sequence

from mlperf_track.model.comparisons import Comparison
from mlperf_track.report.text import TEXT_WIDTH, counted, shorten

# One call a round is a rough figure, so only a large and steady difference is worth a line.
NOTABLE_RATIO = 1.25
NOTABLE_SECONDS = 0.02
MOST_LINES = 5


def first_call_lines(results: Sequence[Comparison]) -> list[str]:
    notable = [(result, times) for result in results if (times := result.first_call) and _is_notable(result, *times)]
    notable.sort(key=lambda entry: -abs(entry[1][1] - entry[1][0]))
    lines = [
        f"First call of {shorten(result.case.label, TEXT_WIDTH)}: {before:.3g} s → {after:.3g} s"
        for result, (before, after) in notable[:MOST_LINES]
    ]
    if rest := notable[MOST_LINES:]:
        lines.append(f"The first call differs in {counted(len(rest), 'more benchmark')}.")
    return lines


def _is_notable(result: Comparison, before: float, after: float) -> bool:
    """Beyond what every call gained or lost, and the same way in every round."""
    steady_change = (result.after or 0) - (result.before or 0)
    expected = before + steady_change
    rounds = [each.first_call for each in result.rounds if each.first_call]
    directions = {head - base > steady_change for base, head in rounds}
    is_large = abs(after - expected) > NOTABLE_SECONDS and max(after, expected) > NOTABLE_RATIO * min(after, expected)
    return is_large and len(rounds) > 1 and len(directions) == 1
