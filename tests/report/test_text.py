import pytest

from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.units import Direction
from mlperf_track.report import text


@pytest.mark.parametrize(
    ("ratio", "shown"), [(1.123, "×1.12"), (0.5, "÷2.00"), (2.5, "×2.50"), (1 / 40, "÷40.0"), (1234, "×1,234")]
)
def test_ratios(ratio, shown):
    assert text.format_ratio(ratio) == shown


def test_memory_shows_the_change_of_its_value():
    assert text.format_speedup(0.5, "bytes", Direction.LOWER_IS_BETTER) == "×2.00"
    assert text.format_interval((0.4, 0.5), "bytes", Direction.LOWER_IS_BETTER) == "×2.00 to ×2.50"


def test_markdown_keeps_names_readable_and_markup_inert():
    assert text.escape_markdown("suite.time_a(1)") == "suite.time_a(1)"
    assert text.escape_markdown("_a_|<b>\n[c](d)") == r"\_a\_\|&lt;b&gt; \[c\](d)"


def test_only_web_addresses_become_links():
    commit = Commit("a" * 40, 0)
    assert text.markdown_commit(commit, "https://example.org/") == f"[aaaaaaaa](https://example.org/{commit.hash})"
    assert text.markdown_commit(commit, "javascript:") == "aaaaaaaa"


@pytest.mark.parametrize(("count", "length"), [(0, 0), (5, 50), (1000, 90)])
def test_the_longest_rendering_under_the_limit_is_chosen(count, length):
    assert len(text.fit_to_limit(lambda shown: "x" * 10 * shown, count, limit=100)) == length
